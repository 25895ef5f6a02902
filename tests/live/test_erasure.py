"""After an erasure, no table and no stored file holds anything that the user wrote or was told. On each database."""

from uuid import uuid4

from tests.live.test_tasks import schedule
from tests.support.script import Call, Emit, Think

TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema IN ('public', '{database}')"
# Run in a process of its own, since these servers take no uploads.
UPLOAD_AND_EXPORT = """
from django.core.management import call_command
from chat_scopes import service
user = User.objects.get(username="{name}")
scope = Notebook.objects.get(members=user)
sent, unsent = (service.upload(user, f"{marker}-{{n}}.txt", b"{marker} in a file", scope=scope) for n in "12")
service.wait(user, service.send(user, "{prompt}", scope=scope, files=[sent.id]).conversation_id)
call_command("chat_scopes_export_user", "{name}", "{archive}")
"""


def places_with(site, marker):
    """The tables of every app, and the files below the site's folder, in which the marker appears."""
    listing = TABLES.format(database=site.database_name) if site.database else "SELECT tbl_name FROM sqlite_master"
    tables = {name for (name,) in site.execute(listing)}
    found = {name for name in tables if marker in str(site.execute(f"SELECT * FROM {name}")).lower()}
    files = (path for path in site.folder.rglob("*") if path.is_file() and ".sqlite3" not in path.name)
    return found | {"a file" for path in files if marker.encode() in path.name.encode() + path.read_bytes()}


def test_no_marker_is_left_and_the_bill_and_other_people_are_untouched(pair, carla, join, provider, tmp_path):
    site, marker, other = pair.site, f"marker{uuid4().hex}", join(pair.near)
    kept = other.tab()
    kept.ask(f"kept{uuid4().hex}")

    tab, _ = schedule(carla, provider, f"{marker} task")
    steps = [Think(f"{marker} thought"), Call("echo", value=f"{marker} argument"), f"{marker} answer"]
    tab.ask(f"{marker} prompt {provider.script(*steps)}", context={"selection": f"{marker} context"})
    route = f"conversations/{tab.conversation}/"
    feedback = {"rating": "down", "comment": f"{marker} comment"}
    assert carla.api("PUT", f"{route}messages/{tab.answer['id']}/feedback/", feedback).status == 204
    assert carla.api("PATCH", route, {"title": f"{marker} title"}).status == 200
    assert carla.post(tab.conversation, "retry").status == 202 and tab.ending() == "completed"
    tab.say(provider.script(Call("publish", text=f"{marker} denied"))).ending()
    denial = {"approved": False, "reason": f"{marker} reason"}
    carla.post(tab.conversation, f"approvals/{tab.answer['parts'][0]['toolCallId']}", denial)
    assert tab.ending() == "completed"
    prompt = provider.script(Emit("File", name=f"{marker}.txt", data=f"{marker} given"))
    code = UPLOAD_AND_EXPORT.format(name=carla.name, marker=marker, prompt=prompt, archive=tmp_path / "export.zip")
    printed = site.manage("shell", "--command", code, chat={"SCOPES": {"notebook": {"ATTACHMENTS": True}}})
    assert "Conversations: 2. Files: 3." in printed
    running = carla.tab(pair.far).say(provider.script(f"{marker} draft", provider.gate()))
    running.wait_for_text("draft")
    running.say(f"{marker} queued").sync()

    tables = ("conversation", "message", "answerrating", "turn", "job", "task", "storedfile")
    holders = {f"chat_scopes_{name}" for name in tables}
    assert places_with(site, marker) == holders | {"a file"}
    (user_id,) = site.execute(f"SELECT id FROM auth_user WHERE username = '{carla.name}'")[0]
    bill = "SELECT id, account, input_tokens, output_tokens, cost FROM chat_scopes_usage"
    before = set(site.execute(f"{bill} WHERE user_id = {user_id}"))
    site.manage("chat_scopes_erase_user", carla.name, "--noinput")

    assert places_with(site, marker) == set()
    assert before and before <= set(site.execute(f"{bill} WHERE user_id IS NULL"))
    assert not site.execute(f"{bill} WHERE user_id = {user_id}")
    running.expect("chat_closed")
    assert len(other.stored(kept.conversation)) == 2
