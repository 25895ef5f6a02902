"""Attaching files, keeping them with what is typed, and showing them in prompts and answers."""

import base64

import pytest
from playwright.sync_api import expect

from tests.browser.test_daily import cut, editor
from tests.browser.test_feel import audit
from tests.support.pictures import png
from tests.support.script import Call, Fail
from tests.support.transcript import parts_of
from tests.support.waiting import eventually

# Makes the event that the browser would for a drop or a paste. `texts` are the clipboard's other types.
TRANSFER = """(target, [type, name, texts]) => {
  const data = new DataTransfer();
  data.items.add(new File([`content of ${name}`], name));
  for (const text of texts) data.setData(text, "copied");
  const options = { bubbles: true, cancelable: true, composed: true, dataTransfer: data, clipboardData: data };
  return target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, options) : new DragEvent(type, options));
}"""


def pick(chat, files, box=".composer"):
    with chat.page.expect_file_chooser() as chooser:
        chat.page.locator(box).get_by_role("button", name="Attach files").click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])


def expect_attached(chat, *names, box=".composer"):
    expect(chat.page.locator(f"{box} .file bdi")).to_have_text(list(names))
    expect(chat.page.locator(f"{box} .spinner")).to_have_count(0)


def attach(chat, name):
    pick(chat, {name: f"content of {name}".encode()})
    expect_attached(chat, name)


def sent(chat, alice):
    """Each prompt's text and the names of its files."""
    prompts = [message for message in alice.settled(chat.conversation) if message["role"] == "user"]
    return [
        (
            "".join(part["text"] for part in parts_of(prompt, "text")),
            [part["name"] for part in parts_of(prompt, "file")],
        )
        for prompt in prompts
    ]


def test_files_come_by_button_drop_and_paste_and_go_with_the_prompt(chat, alice, provider):
    pick(chat, {"shot.png": png(), "<img src=x>.log": b"serial 4711", "wrong.txt": b"wrong"})
    chat.scroller.evaluate(TRANSFER, ["dragenter", "dropped.txt", []])
    expect(chat.page.locator("[data-drop]")).to_have_attribute("data-drop", "Drop files to attach them")
    chat.scroller.evaluate(TRANSFER, ["drop", "dropped.txt", []])
    expect(chat.page.locator("[data-drop]")).to_have_count(0)
    chat.field.evaluate(TRANSFER, ["paste", "pasted.txt", []])
    assert chat.field.evaluate(TRANSFER, ["paste", "picture of cells.png", ["text/plain", "text/html"]])
    names = ["shot.png", "<img src=x>.log", "dropped.txt", "pasted.txt"]
    expect_attached(chat, *names[:2], "wrong.txt", *names[2:])
    expect(chat.page.locator(".tray img")).to_have_js_property("naturalWidth", 300)

    with chat.page.expect_response(lambda response: response.request.method == "DELETE") as deletion:
        chat.button("Remove wrong.txt").press("Enter")
    assert deletion.value.status == 204
    expect_attached(chat, *names)

    chat.ask(prompt := provider.script("Seen."))
    expect_attached(chat)
    assert sent(chat, alice) == [(prompt, names)]
    assert "serial 4711" in str(provider.requests(prompt))
    expect(chat.page.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 300)
    with chat.page.expect_download() as download:
        chat.page.get_by_role("link", name="dropped.txt").click()
    assert download.value.path().read_text() == "content of dropped.txt"


def test_a_refusal_names_the_file_and_the_cause_and_keeps_the_draft(visit, proxy):
    chat = visit(viewport={"width": 360, "height": 740}, color_scheme="dark")
    chat.field.fill("My draft")
    pick(chat, {"empty.txt": b"", "good.png": png(), "big.log": b"a" * (2**20 + 1), "half.png": png()[:80]})
    expect(chat.page.locator(".tray .notice")).to_have_text(
        [
            "“empty.txt” is empty. Check that it was saved, and attach it again.",
            "“big.log” was not attached. A file can have at most 1 MB.",
            "“half.png” is damaged or incomplete. Save it again.",
        ]
    )
    expect_attached(chat, "good.png")
    expect(chat.field).to_have_value("My draft")
    assert proxy.count("POST .*/files/") == 3
    audit(chat)
    chat.field.press("Enter")
    chat.wait_for("complete")
    expect(chat.page.locator(".tray .notice")).to_have_count(0)
    audit(chat)


def test_send_waits_for_an_upload_and_never_goes_without_it(chat, alice, proxy):
    hold = proxy.hold("POST .*/files/")
    pick(chat, {"slow.txt": b"slow", "next.txt": b"next"})
    hold.wait()
    expect(chat.page.get_by_role("progressbar", name="Uploading next.txt")).to_be_visible()
    chat.button("Remove next.txt").click()
    chat.say("With my file")
    expect(chat.page.locator(".tray")).to_contain_text("will be sent once its files are uploaded")

    cut(chat, proxy)
    expect(chat.page.locator(".tray .notice")).to_contain_text("“slow.txt” was not attached. The server could not")
    proxy.mend()
    expect_attached(chat, "slow.txt")
    expect(chat.field).to_have_value("With my file")

    hold = proxy.hold("POST .*/files/")
    pick(chat, {"last.txt": b"last"})
    hold.wait()
    chat.field.press("Enter")
    hold.release()
    assert sent(chat, alice) == [("With my file", ["slow.txt", "last.txt"])]


def test_a_message_that_waits_for_its_upload_is_sent_whatever_chat_is_open(chat, alice, proxy):
    chat.ask("Hello")
    conversation = chat.conversation
    for count, comes_back in ((4, True), (6, False)):
        hold = proxy.hold("POST .*/files/")
        pick(chat, {"slow.txt": b"slow"})
        hold.wait()
        chat.say(f"Message {count}")
        chat.button("New chat").click()
        expect(chat.title).to_have_text("New chat")
        if comes_back:
            chat.switch_to(conversation)
            expect(chat.page.locator(".tray")).to_contain_text("will be sent once its files are uploaded")
        hold.release()
        eventually(lambda count=count: len(alice.stored(conversation)) == count)
    chat.switch_to(conversation)
    assert sent(chat, alice)[1:] == [("Message 4", ["slow.txt"]), ("Message 6", ["slow.txt"])]
    expect(chat.prompts).to_have_count(3)
    expect(chat.field).to_have_value("")


def test_an_edit_that_waits_for_its_upload_is_sent_whatever_chat_is_open(chat, alice, proxy):
    chat.ask("Hello")
    conversation = chat.conversation
    for text, comes_back in (("First edit", True), ("Second edit", False)):
        hold = proxy.hold("POST .*/files/")
        chat.button("Edit").click()
        editor(chat).fill(text)
        pick(chat, {f"{text}.txt": b"slow"}, box=".editor")
        hold.wait()
        editor(chat).press("Enter")
        chat.button("New chat").click()
        expect(chat.title).to_have_text("New chat")
        if comes_back:
            chat.switch_to(conversation)
            expect(chat.page.locator(".editor")).to_contain_text("will be sent once its files are uploaded")
        hold.release()
        eventually(lambda text=text: text in str(alice.stored(conversation)[0]))
        alice.settled(conversation)
        if comes_back:
            expect(chat.prompts).to_have_text([text])  # Or the next edit would be of the old prompt.
    chat.switch_to(conversation)
    assert sent(chat, alice) == [("Second edit", ["First edit.txt", "Second edit.txt"])]
    expect(chat.prompts).to_contain_text("Second edit")
    expect(editor(chat)).to_have_count(0)
    expect(chat.outgoing).to_have_count(0)


def test_a_starter_takes_the_attached_files_and_a_failed_download_says_so(chat, alice):
    attach(chat, "Größe.txt")
    chat.button("Sum it up").click()
    assert sent(chat, alice) == [("Sum it up", ["Größe.txt"])]

    link, saved = chat.page.get_by_role("link", name="Größe.txt"), []
    chat.page.on("download", lambda download: saved.append(download.suggested_filename))
    chat.page.route("**/export/*", lambda route: route.fulfill(status=502, body="Bad gateway"))
    chat.choose("Export as JSON")
    expect(chat.notices).to_have_text("The download failed. The server could not be reached.")
    chat.button("Dismiss").click()
    chat.page.route("**/api/files/**", lambda route: route.abort(), times=1)
    link.click()
    expect(chat.notices).to_contain_text("The download failed.")
    with chat.page.expect_download():
        link.click()
    expect(chat.notices).to_be_empty()
    assert saved == ["Größe.txt"]


def test_files_stay_with_a_draft_and_a_held_queued_or_edited_prompt(chat, alice, provider, proxy):
    gate = provider.gate()
    chat.say(first := provider.script("Working", gate))
    gate.wait_for_arrival()
    conversation, hold = chat.conversation, proxy.hold("POST .*/files/")
    pick(chat, {"a.txt": b"a"})
    hold.wait()
    chat.button("New chat").click()
    expect(chat.title).to_have_text("New chat")
    hold.release()
    eventually(lambda: "a.txt" in chat.page.evaluate("JSON.stringify(sessionStorage)"))
    expect_attached(chat)
    chat.go(f"/chat/conversations/{conversation}")
    expect_attached(chat, "a.txt")

    cut(chat, proxy)
    chat.button("Send").click()
    expect(chat.outgoing).to_contain_text("a.txt")
    chat.outgoing.get_by_role("button", name="Edit").click()
    expect_attached(chat, "a.txt")
    chat.button("Send").click()
    proxy.mend()
    queued = chat.page.locator("[data-status=queued]")
    queued.get_by_role("button", name="Edit").click()
    expect(queued).to_have_count(0)
    expect_attached(chat, "a.txt")
    chat.button("Send").click()
    expect(queued).to_contain_text("a.txt")
    gate.open()
    assert sent(chat, alice) == [(first, []), ("", ["a.txt"])]

    chat.button("Edit").nth(1).click()
    editor(chat).evaluate(TRANSFER, ["drop", "b.txt", []])
    expect_attached(chat, "a.txt", "b.txt", box=".editor")
    chat.button("Remove a.txt").click()
    editor(chat).fill("Edited")
    chat.page.reload()
    expect_attached(chat, "b.txt", box=".editor")
    expect_attached(chat)
    editor(chat).press("Enter")
    expect(editor(chat)).to_have_count(0)
    assert sent(chat, alice) == [(first, []), ("Edited", ["b.txt"])]


def test_a_prompt_whose_file_has_expired_is_kept_until_its_scope_is_lost(chat, alice):
    with chat.page.expect_response("**/files/") as upload:
        attach(chat, "old.txt")
    assert upload.value.request.headers["content-type"] == "application/octet-stream"  # A form would stall daphne.
    assert alice.api("DELETE", f"files/{upload.value.json()['id']}/").status == 204
    chat.say("A long question")
    expect(chat.outgoing).to_contain_text("no longer available")
    chat.page.reload()
    chat.button("Restore text").click()
    expect(chat.field).to_have_value("A long question")
    expect_attached(chat, "old.txt")

    alice.revoke()
    chat.field.press("Enter")
    expect(chat.screen).to_contain_text("you do not have access")
    assert "old.txt" not in chat.everything() + chat.page.evaluate("JSON.stringify(sessionStorage)")


def test_an_answers_image_has_its_place_before_it_loads(chat, provider, proxy):
    hold = proxy.hold("GET .*/api/files/")
    chart = Call("give", name="chart.png", data=base64.b64encode(png(1200, 600)).decode())
    chat.ask(provider.script(chart, Call("give", name="totals.csv", data="YSxi"), "Here they are."))
    image = chat.answer.get_by_role("img", name="chart.png")
    hold.wait()
    expect(image).to_have_attribute("loading", "lazy")
    before = image.bounding_box(), chat.prose.bounding_box()
    hold.release()
    expect(image).to_have_js_property("naturalWidth", 1200)
    assert (image.bounding_box(), chat.prose.bounding_box()) == before
    assert before[0]["width"] == pytest.approx(2 * before[0]["height"], abs=1)
    with chat.page.expect_download() as download:
        chat.answer.get_by_role("link", name="totals.csv").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("totals.csv", "a,b")


def test_the_user_is_told_what_the_model_did_not_get(chat, provider):
    pick(chat, {"shot.png": png(), "long.log": b"line of a long log\n" * 50_000})
    chat.say(provider.script(Fail(400, "This model does not support image input."), again=["I read the log."]))
    expect(chat.page.locator("article.user .note")).to_have_text(
        ["The model could not see “shot.png”.", "“long.log” is long, so the model was given only its start."]
    )


def test_a_kind_without_attachments_offers_none(visit, alice):
    chat = visit(f"/chat/?kind=notebook&scope={alice.scopes['notebook']}")
    chat.ask("Hello")
    expect(chat.button("Attach files")).to_have_count(0)
    assert chat.field.evaluate(TRANSFER, ["paste", "picture of cells.png", ["text/plain", "text/html"]])
    for target, way in ((chat.field, "paste"), (chat.scroller, "drop")):
        assert not target.evaluate(TRANSFER, [way, "a.txt", []])
        expect(chat.notices).to_have_text("Files cannot be attached in this chat.")
        chat.button("Dismiss").click()
