import asyncio
from contextlib import closing

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import set_script_prefix
from django.utils import translation
from django.utils.translation import gettext_lazy

from chat_scopes import ToolCall, ToolResult, service
from chat_scopes.checks import check_settings
from chat_scopes.models import Conversation
from chat_scopes.service import following
from chat_scopes.streaming import events
from chat_scopes.testing import ScriptedModel, call
from tests.support.waiting import eventually
from tests.unit.conftest import tools

CARD = "{% load i18n %}<p>{{ input.text }}|{{ output }}|{{ state }}|{% translate 'Done' %}</p>\n"


@pytest.fixture
def card(settings, configure):
    """Give a tool a label and a template with this source."""

    def card(tool, source=CARD):
        loader = ("django.template.loaders.locmem.Loader", {"card.html": source})
        (engine,) = settings.TEMPLATES
        options = {**engine["OPTIONS"], "loaders": [loader, "django.template.loaders.app_directories.Loader"]}
        settings.TEMPLATES = [{**engine, "APP_DIRS": False, "OPTIONS": options}]
        configure(tools={tool: {"LABEL": gettext_lazy("Approve"), "TEMPLATE": "card.html"}})

    return card


def shown(message):
    return [(part["label"], part["html"]) for part in tools(message)]


def test_a_card_follows_its_call_and_its_readers_language(chat, card, admin_client):
    card("publish")
    chat.model = ScriptedModel([call("publish", text="<b>"), call("echo", value=1)], "Done.")
    assert set(shown(chat.ask("hi"))) == {("Approve", "<p>&lt;b&gt;|None|awaiting_approval|Done</p>"), (None, None)}
    chat.decide(True)
    done = "<p>&lt;b&gt;|published &lt;b&gt;|done|%s</p>"
    with translation.override("de"):
        assert (translation.gettext("Approve"), done % translation.gettext("Done")) in shown(chat.messages[1])
        assert translation.gettext("Done") != "Done"
    page = admin_client.get(f"/admin/chat_scopes/conversation/{Conversation.objects.get().pk}/change/")
    assert done % "Done" in page.text


def test_a_template_gets_only_what_the_view_allows(chat, card, configure):
    card("record")
    configure(tool_view=lambda context, name, input, output: ({"text": "hidden"}, None))
    chat.model = ScriptedModel(call("record", text="PRIVATE"), "Done.")
    assert shown(chat.ask("hi")) == [("Approve", "<p>hidden|None|done|Done</p>")]


@pytest.mark.parametrize(
    ("source", "text", "logged"),
    [("{% url 'nowhere' %}", "a", True), ("{% if %}", "a", True), (" \n", "a", False), (CARD, "a" * 99, False)],
)
def test_without_a_usable_card_the_plain_row_is_shown(chat, card, configure, caplog, source, text, logged):
    card("record", source)
    configure(MAX_TOOL_CHARACTERS=50)
    chat.model = ScriptedModel(call("record", text=text), "Done.")
    answer = chat.ask("hi")
    assert (answer.status, shown(answer)) == ("complete", [("Approve", None)])
    assert ("TEMPLATE failed" in caplog.text) == logged
    assert [found.id for found in check_settings()] == (["chat_scopes.E012"] if source == "{% if %}" else [])


def test_each_reader_of_a_streaming_answer_gets_cards_in_their_language_and_prefix(
    threads, user, project, card, configure
):
    async def agent(context):
        yield ToolCall(id="1", name="find", input={"text": "a"})
        await asyncio.to_thread(eventually, lambda: len(running) == 2)
        yield ToolResult(id="1", output="b")

    async def read(conversation, language):
        set_script_prefix(f"/{language}/")  # For this task alone.
        with (
            translation.override(language),
            closing(following.subscribe(conversation.owner_id, conversation)) as subscription,
        ):
            async for event in subscription:
                match event:
                    case events.PartSet(part={"state": "running"} as part):
                        running[language] = part["html"]
                    case events.MessageSet() if tools(event.message):
                        running[language] = tools(event.message)[0]["html"]
                    case events.AnswerStored():
                        break
        return tools(event.message)[0]["html"]

    async def read_both():
        await sync_to_async(service.send)(user, "hi", scope=project)
        conversation = await Conversation.objects.aget()
        return await asyncio.wait_for(asyncio.gather(read(conversation, "en"), read(conversation, "de")), 30)

    running = {}
    card("find", "{% load i18n %}{% get_current_language as code %}{{ state }} {{ code }} {% url 'admin:index' %}")
    configure(agent=agent)
    assert async_to_sync(read_both)() == ["done en /en/admin/", "done de /de/admin/"]
    assert running == {"en": "running en /en/admin/", "de": "running de /de/admin/"}


def test_a_search_finds_what_a_card_shows_in_its_present_state_language_and_template(chat, card):
    def snippets(query):
        return [entry.snippet for entry in service.list_conversations(chat.user, query=query).results]

    chat.model = ScriptedModel(call("publish", text="42"), "Fine.")
    chat.ask("hi")
    card(
        "publish",
        """{% load i18n %}<style>p { color: red }</style><p title="unseen">INV&#8209;<b>00{{ input.text }}</b></p>
        <ul><li>{% if output %}{% translate "Done" %}{% else %}Draft{% endif %}</li><li>R&amp;D</li></ul>""",
    )
    assert snippets("inv-0042") == snippets("draft r&d") == ["INV\u20110042 Draft R&D"]
    assert snippets("color") == snippets("unseen") == snippets("done") == []
    chat.decide(True)
    assert snippets("done") == ["INV\u20110042 Done R&D"] and snippets("draft") == []
    with translation.override("de"):
        assert snippets("erledigt") == ["INV\u20110042 Erledigt R&D"]
    card("publish", "BILL-{{ input.text }}")
    assert snippets("bill-42") == ["BILL-42"] and snippets("inv") == []
    with CaptureQueriesContext(connection) as queries:
        assert snippets("published") == ["published 42 · 42"]
    assert "UPDATE" not in str(queries.captured_queries)
