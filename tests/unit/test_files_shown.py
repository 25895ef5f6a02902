"""Files in the test client, the admin and an export."""

import json

import pytest

from chat_scopes import File, Refused, service
from chat_scopes.models import Conversation
from chat_scopes.service import export
from chat_scopes.testing import ChatClient, ScriptedModel, call
from tests.support.pictures import png
from tests.unit.test_admin import LIST, staff  # noqa: F401

NAME = "<b>*a*&.log"


@pytest.fixture
def files(configure, settings, tmp_path, chat):
    """A prompt with a log that is too long and an image, and an answer that gives a file. Returns their parts."""
    settings.MEDIA_ROOT = tmp_path
    configure(attachments=True, CONTEXT_TOKENS=8000)
    chat.model = ScriptedModel(call("give", name="totals.csv", data="YSxi"), "Done.")
    chat.ask(files=[File(name=NAME, data=b"serial 4711\n" * 9000), File(name="shot.png", data=png())])
    return [part for message in chat.messages for part in message.parts if part["type"] == "file"]


def test_the_test_client_attaches_and_downloads_as_its_user(chat, files, stranger, project):
    assert [part["name"] for part in files] == [NAME, "shot.png", "totals.csv"]
    assert "serial 4711" in str(chat.model.requests[0])
    assert chat.download(files[2]) == b"a,b"
    with pytest.raises(Refused):
        ChatClient(stranger, project).download(files[2])
    with pytest.raises(Refused, match=r"empty\.txt"):
        chat.ask("Read it", files=[File(name="empty.txt", data=b"")])
    assert len(chat.messages) == 2


def test_staff_see_the_files_and_open_them_only_through_their_conversation(chat, files, staff, tmp_path):  # noqa: F811
    page = f"{LIST}{Conversation.objects.get().pk}/"
    log, shot, totals = (f"{page}files/{part['id']}/" for part in files)
    assert staff("change_conversation").get(log).status_code == 403

    client = staff("view_conversation")
    html = client.get(f"{page}change/").content.decode()
    assert all(f'href="{address}"' in html for address in (log, shot, totals)) and f'src="{shot}?thumbnail"' in html
    assert "“&lt;b&gt;*a*&amp;.log” is long" in html and NAME not in html
    response = client.get(totals)
    assert (response.getvalue(), response["Content-Disposition"]) == (b"a,b", 'attachment; filename="totals.csv"')
    assert client.get(f"{shot}?thumbnail").getvalue().startswith(b"RIFF")
    assert client.get(f"{log}?thumbnail").status_code == 404

    unsent = service.upload(chat.user, "draft.txt", b"not sent", scope=chat.scope)
    assert client.get(f"{page}files/{unsent.id}/").status_code == 404
    assert client.get(f"{LIST}0/files/{files[0]['id']}/").status_code == 404


def test_an_export_lists_each_file_with_what_the_model_missed(chat, files):
    markdown, data = ("".join(export.export(chat.user, chat.conversation_id, to).pieces) for to in ("markdown", "json"))
    name = r"\<b\>\*a\*\&.log"
    assert f"## You\n\n- File: {name} (105.5 KB). “{name}” is long, so the model was given only" in markdown
    assert "- File: shot.png (" in markdown and "- File: totals.csv (3 bytes)\n" in markdown
    assert "```text" not in markdown
    assert [part for each in json.loads(data)["messages"] for part in each["parts"] if part["type"] == "file"] == files
