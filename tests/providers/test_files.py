"""Images and PDFs in each provider's own form, and providers that will not take them."""

import base64
import json
from io import BytesIO

import pytest
from PIL import Image

from chat_scopes import File
from chat_scopes.models import Turn
from tests.files import conftest as files
from tests.files.conftest import notices
from tests.providers.conftest import failure
from tests.providers.rig import Fail
from tests.support.documents import image, pdf

disk = files.disk

SHOT, INVOICE = File(name="shot.webp", data=image("WEBP")), File(name="invoice.pdf", data=pdf("Total 4711"))
one_protocol = pytest.mark.parametrize("rig", ["openai-chat"], indirect=True)


def media(request):
    """The images and documents of a request as (media type, bytes), read from the blocks that each API documents."""
    found = []
    for message in request.body.get("messages") or request.body.get("input") or request.body["contents"]:
        blocks = message.get("content") or message.get("parts")
        for block in blocks if isinstance(blocks, list) else ():
            match block:
                case (
                    {"type": "image_url", "image_url": {"url": url}}
                    | {"type": "file", "file": {"file_data": url, "filename": _}}
                    | {"type": "input_image", "image_url": url}
                    | {"type": "input_file", "file_data": url, "filename": _}
                ):
                    found.append(url.removeprefix("data:").split(";base64,"))
                case {"type": "image" | "document", "source": {"type": "base64", "media_type": type, "data": data}}:
                    assert (block["type"] == "image") == type.startswith("image/")
                    found.append((type, data))
                case {"inlineData": {"data": data} as inline}:
                    found.append((inline.get("mimeType") or inline["mime_type"], data))
    return [(type, base64.urlsafe_b64decode(data)) for type, data in found]


def types(request):
    return [type for type, _ in media(request)]


def test_an_image_and_a_pdf_go_in_the_providers_form_and_stay_out_of_the_history(rig, chat):
    rig.script("Seen.", "Still.")
    chat.ask("", files=[SHOT, INVOICE])
    chat.ask("again")
    for request in rig.requests:
        (image_type, picture), document = media(request)
        assert (image_type, Image.open(BytesIO(picture)).size) == ("image/png", (40, 20))
        assert document == ("application/pdf", INVOICE.data)
        assert 'name="shot.webp"' in request.prompts[0] and "read_attachment" not in request.tools
    assert notices(chat.messages[0]) == [None, None]
    assert not any(start in turn.history for turn in Turn.objects.all() for start in ("iVBOR", "JVBER", "4711"))


def test_a_model_that_refuses_them_gets_text_and_is_not_asked_again(rig, chat):
    rig.script(*[Fail("invalid", message="Invalid content type.")] * 2, "Blind.", "Later.", "Seen.")
    assert chat.ask("look", files=[SHOT, INVOICE]).text == "Blind."
    assert notices(chat.messages[0]) == ["not_seen", "bare_text"]
    chat.ask("more")
    assert list(map(types, rig.requests)) == [["image/png", "application/pdf"], ["image/png"], [], []]
    assert "you cannot see it" in rig.requests[-1].prompts[0] and "Total 4711" in rig.requests[-1].prompts[0]
    chat.ask("another", files=[SHOT])
    assert types(rig.requests[-1]) == ["image/png"] and notices(chat.messages[-2]) == [None]


@one_protocol
def test_a_local_server_may_refuse_an_image_with_any_status_and_a_retry_tries_again(rig, chat):
    rig.script(Fail("server", message="image input is not supported"), "Blind.", "Seen.", "Still.")
    chat.ask("look", files=[SHOT])
    assert notices(chat.messages[0]) == ["not_seen"]
    chat.retry()
    chat.ask("more")
    assert notices(chat.messages[0]) == [None] and types(rig.requests[-1]) == ["image/png"]


@one_protocol
def test_an_outage_costs_no_image(rig, chat):
    rig.script(Fail("overloaded"), "Seen.")
    failure(chat, "look", files=[SHOT])
    chat.ask("again")
    assert list(map(types, rig.requests)) == [["image/png"]] * 2


@one_protocol
def test_a_profile_that_takes_only_text_is_sent_only_text(rig, chat):
    profile = {"supports_image_input": False, "supports_document_input": False}
    chat.model = type(chat.model)("local", provider=chat.model.provider, profile=profile)
    rig.script("Blind.")
    chat.ask("look", files=[SHOT, INVOICE, File(name="scan.pdf", data=pdf(""))])
    content = rig.requests[0].body["messages"][-1]["content"]
    assert isinstance(content, str) and "Total 4711" in content and "may be a scan" in content
    assert notices(chat.messages[0]) == ["not_seen", "bare_text", "no_text"]


@one_protocol
def test_a_small_model_without_tools_gets_the_start_that_fits(rig, chat):
    rig.script(Fail("too_long"), Fail("too_long"), Fail("invalid", message="does not support tools"), "Read.")
    assert chat.ask("read", files=[File(name="app.log", data="a line of a log\n" * 10_000)]).text == "Read."
    sizes = [len(json.dumps(request.prompts)) // 10_000 for request in rig.requests]
    assert sizes == [17, 5, 1, 1] and notices(chat.messages[0]) == ["shortened"]
    assert ["read_attachment" in request.tools for request in rig.requests] == [False, True, True, False]
