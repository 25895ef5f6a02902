"""Files across two servers, on each database."""

from tests.support.documents import image
from tests.support.transcript import parts_of


def test_a_files_life(carla, pair, provider):
    def stored():
        return set((pair.site.folder / "chat-files").glob("*"))

    before, picture = stored(), image()
    shot, log = (carla.upload(name, data, "topic").json for name, data in (("Größe 🧪.png", picture), ("log", b"a")))
    gate, tab = provider.gate(), carla.tab(kind="topic")
    tab.say(provider.script("Busy", gate), files=[shot["id"]]).wait_for_text("Busy")
    tab.say("", files=[shot["id"], log["id"]]).wait(lambda: tab.messages[-1]["status"] == "queued")
    route = f"conversations/{tab.conversation}/"
    assert carla.api("DELETE", f"{route}messages/{tab.messages[-1]['id']}/").status == 204
    gate.open()
    assert tab.ending() == "completed"
    # This kind's generator reads no image, and the open tab is told so.
    assert parts_of(tab.messages[0], "file") == [{"type": "file", **shot, "notice": "not_seen"}]

    pair.site.manage("chat_scopes_upkeep")
    assert [carla.request("GET", shot["url"], server=each).body for each in (pair.near, pair.far)] == [picture] * 2
    assert [carla.request("DELETE", file["url"]).status for file in (shot, log)] == [409, 204]
    assert len(stored() - before) == 3
    assert carla.api("DELETE", route).status == 204 and stored() == before
