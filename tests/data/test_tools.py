"""`query_data` and `change_data` as each kind of agent has them, and the download of a result."""

import csv
import json
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from io import BytesIO
from textwrap import indent
from zipfile import ZipFile

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.types import interrupt
from pydantic_ai import Agent
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from chat_scopes import ApprovalRequest, ToolCall, TurnContext, service
from chat_scopes.models import Conversation, Job
from chat_scopes.service import sending, site_data
from chat_scopes.testing import ScriptedModel, call
from chat_scopes.toolsets import data_tools
from tests.docs.manual import blocks
from tests.graphs.test_resuming import loop_of
from tests.site.depot import wiring
from tests.site.depot.models import Client, ColdDock, Dock, Shipment
from tests.unit import conftest as unit
from tests.unit.conftest import tools

chat, configure, project, stranger, user = unit.chat, unit.configure, unit.project, unit.stranger, unit.user

DATA = deepcopy(wiring.DATA)
DATA["shipment"]["CHANGE"] = {"ACCESS": f"{wiring.HERE}.unlocked_shipments_for"}


@pytest.fixture(autouse=True)
def shipment(configure, user):
    configure(data=DATA)
    client = Client.objects.create(name="=Acme", reader="alice")
    booked = datetime(2026, 1, 31, 23, 30, tzinfo=UTC)
    Shipment.objects.create(client=client, note="HIDDEN", reader="bruno")
    return Shipment.objects.create(client=client, price="-1200.50", state="sent", booked=booked, reader="alice")


@pytest.fixture(params=["llm", "agent", "graph", "generator"])
def backend(request, configure, chat):
    async def generator(context):
        """It takes the script's steps as a provider's SDK would give them."""
        given = data_tools(context.kind)
        heard = [await given.instructions(context)]
        for decision in context.decisions:
            if decision.approved:
                yield (result := await given.run(context, decision))
            heard.append(result.output if decision.approved else decision.reason)
        while isinstance(step := chat.model._next_step(heard)[0], ToolCall):
            yield (made := ToolCall(id=str(len(chat.model.requests)), name=step.name, input=step.input))
            yield (outcome := await given.run(context, made))
            if isinstance(outcome, ApprovalRequest):
                return
            heard.append(outcome.output)
        yield step

    if request.param == "llm":
        configure(agent=None, llm="openai-chat:unused", fields=["name"])
    elif request.param == "graph":
        model = ChatOpenAI(model="unused", api_key="key")
        configure(agent=create_agent(model, data_tools("project").for_langgraph(), context_schema=TurnContext))
    else:
        configure(agent=Agent() if request.param == "agent" else generator)
    return request.param


def ask(chat, *steps):
    chat.model = ScriptedModel(*steps, "Done.")
    return tools(chat.ask("Go"))


def heard(chat):
    return str(chat.model.requests[-1][-1])


def query(chat, sql, **arguments):
    return ask(chat, call("query_data", sql=sql, **arguments))[0]


def change(shipment, **values):
    return call("change_data", changes=[{"table": "shipment", "action": "change", "id": shipment.pk, "values": values}])


def download(client, chat, part):
    return client.get(f"/chat/api/conversations/{chat.conversation_id}/results/{part['toolCallId']}/")


def test_an_agent_learns_the_tables_and_queries_after_any_number_of_mistakes(backend, chat, shipment):
    mistakes = [call("query_data", sql="SELECT secret FROM client"), call("query_data", query="SELECT 1")] * 3
    learning = [call("query_data", sql="DESCRIBE"), call("query_data", sql="DESCRIBE label")]
    *failed, tables, label, found = ask(chat, *mistakes, *learning, call("query_data", sql="SELECT * FROM shipment"))
    assert [part["state"] for part in failed] == ["failed"] * 6 and "secret" in str(chat.model.requests[1][-1])
    assert ("A price includes VAT." in str(chat.model.requests[0])) == (backend != "graph")
    assert "A price includes VAT." in tables["output"] and "label" in label["output"] and label["html"] is None
    assert "-1200.50" in heard(chat) and "HIDDEN" not in str(chat.model.requests)
    links = f'href="/host/shipment/{shipment.pk}/"', f'href="/host/client/{shipment.client_id}/"'
    for shown in (*links, ">-1,200.50<", ">On its way<", ">No<", ">Jan. 31, 2026, 5:30 p.m.<"):
        assert shown in found["html"]


def test_an_agent_changes_only_what_is_approved(backend, chat, shipment):
    refused, waiting = ask(chat, change(shipment, state="flying"), change(shipment, state="lost"))
    assert (refused["state"], waiting["state"]) == ("failed", "awaiting_approval")
    assert ">On its way<" in waiting["html"] and ">Lost<" in waiting["html"] and "Undo" not in waiting["html"]
    chat.decide(False, "It is only late")
    assert "It is only late" in heard(chat) and Shipment.objects.get(pk=shipment.pk).state == "sent"
    assert "Nothing was saved." in tools(chat.messages[1])[1]["html"]

    ask(chat, change(shipment, state="lost"))
    assert chat.decide(True).text == "Done." and "saved" in heard(chat)
    assert Shipment.objects.get(pk=shipment.pk).state == "lost" and "Undo" in tools(chat.messages[-2])[0]["html"]


@pytest.mark.parametrize("approved", [(True, True, True), (False, True, False), (True, False, True)])
def test_the_calls_of_one_tool_node_each_get_their_own_decision(chat, configure, shipment, approved):
    async def write(state):
        return {"messages": [await ChatOpenAI(model="unused", api_key="key").ainvoke(state["messages"])]}

    def mail() -> str:
        """Needs approval."""
        return f"mailed: {interrupt('Sure?')}"

    configure(agent=loop_of(write, mail, *data_tools("project").for_langgraph()).compile())
    parts = ask(chat, [call("mail"), change(shipment, state="lost"), change(shipment, note="new")])
    decisions = dict(zip(["Sure?", "lost", "new"], approved, strict=True))
    in_order = [each for part in parts for word, each in decisions.items() if word in str(part["input"])]
    assert [chat.decide(each).status for each in in_order] == ["awaiting_approval", "awaiting_approval", "complete"]
    assert [part["state"] for part in tools(chat.messages[1])] == ["done" if each else "denied" for each in in_order]
    shipment.refresh_from_db()
    assert (shipment.state == "lost", shipment.note == "new") == approved[1:]
    assert f"mailed: {approved[0]}" in str(chat.model.requests[-1])


@pytest.mark.parametrize("sample", ["graph", "generator"])
def test_the_manuals_samples_change_a_row(sample, chat, configure, shipment, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    graph, loop = blocks("data.md", "python", "In a graph or a generator")
    step = change(shipment, state="lost")
    names = {**globals(), "id": "1", "name": step.name, "arguments": step.input}
    exec(graph.replace('"ticket"', '"project"'), names)
    exec("async def generator(context):\n" + indent(loop.replace("...", "if context.decisions: return"), "  "), names)
    configure(agent=names[sample])
    assert ask(chat, step)[0]["state"] == "awaiting_approval"
    chat.decide(True)
    assert Shipment.objects.get(pk=shipment.pk).state == "lost" and tools(chat.messages[1])[0]["state"] == "done"


def test_arguments_that_are_not_json_do_not_end_the_turn(chat):
    async def stream(messages, info):
        yield {0: DeltaToolCall("query_data", '{"sql": "SELECT')} if len(messages) < 9 else "Sorry."

    chat.model = FunctionModel(stream_function=stream)
    assert chat.ask("Go").text == "Sorry."


def test_only_what_the_settings_name_is_offered(chat, configure):
    configure(data={"shipment": {"CHANGE": None}})
    assert [tool["name"] for tool in data_tools("project").definitions] == ["query_data"]
    with pytest.raises(LookupError, match="'projekt'"):
        data_tools("projekt")


def test_a_result_is_bounded_and_says_so(chat, configure, shipment, client, user):
    Client.objects.bulk_create(Client(name=f"Client {n}", city="x" * 100, reader="alice") for n in range(449))
    for sql, chart, rows in [("SELECT 1 FROM client", None, 100), ("SELECT 'a', 1 FROM client", "line", 400)]:
        output = query(chat, sql, chart=chart)["output"]
        assert len(output["rows"]) == rows and output["more"] and f"Only the first {rows} rows" in heard(chat)
    configure(MAX_TOOL_CHARACTERS=3000)
    wide = query(chat, "SELECT id, city || city || city AS long FROM client WHERE city <> ''", chart="bar")
    assert len(json.dumps(wide["output"], ensure_ascii=False)) <= 3000 and not wide["truncated"]
    assert len(wide["output"]["columns"][0]["links"]) == len(wide["output"]["rows"]) > 5
    assert all(note in heard(chat) for note in ("Only the first", "Long texts are cut", "No chart is shown"))
    assert "There are more." in wide["html"] and "… [+100]" in wide["html"]

    client.force_login(user)
    rows = list(csv.reader(download(client, chat, wide).text.splitlines()))
    assert len(rows) == 450 and rows[1][1] == "x" * 300


def test_a_link_does_not_tell_of_a_row_that_the_user_cannot_see(chat, shipment):
    Client.objects.update(reader="bruno")
    assert "links" not in query(chat, "SELECT client_id FROM shipment")["output"]["columns"][0]


def test_an_inherited_key_links_to_its_own_object_or_else_to_its_parent(chat, configure, monkeypatch):
    def links():
        columns = query(chat, "SELECT * FROM cold")["output"]["columns"]
        return {column["name"]: column.get("links") for column in columns}

    cold = ColdDock.objects.create(name="Ice", reader="alice", spare=Dock.objects.create(name="Dry", reader="alice"))
    rules = "tests.data.test_hosts_models"
    tables = {
        "cold": {"MODEL": "depot.ColdDock", "ACCESS": f"{rules}.cold_docks_for", "FIELDS": ["id", "spare"]},
        "dock": {"MODEL": "depot.Dock", "ACCESS": f"{rules}.docks_for", "FIELDS": ["name"]},
    }
    configure(data=tables)
    monkeypatch.setattr(ColdDock, "get_absolute_url", lambda self: f"/cold/{self.slug}/", raising=False)
    own, parent = {str(cold.pk): "/cold/ice/"}, {str(cold.pk): "/docks/ice/"}
    assert links() == {"dock_ptr_id": own, "id": own, "spare_id": {str(cold.spare_id): "/docks/dry/"}}
    monkeypatch.setattr(ColdDock, "get_absolute_url", lambda self: None)
    assert links()["dock_ptr_id"] == parent


def test_a_download_has_what_its_author_may_see_now(chat, client, user, stranger, project, shipment, monkeypatch):
    part = query(chat, "SELECT name, price, state, booked FROM shipment s LEFT JOIN client c ON c.id = s.client_id")
    assert download(client, chat, part).status_code == 403
    client.force_login(user)
    response = download(client, chat, part)
    assert response.text == "\ufeffname,price,state,booked\r\n'=Acme,-1200.50,On its way,2026-01-31 17:30:00\r\n"
    assert response["Cache-Control"] == "no-store" and response["Content-Disposition"].endswith('"result.csv"')

    Client.objects.update(reader="bruno")
    Shipment.objects.create(client=shipment.client, reader="alice")
    monkeypatch.setattr(site_data, "MAX_DOWNLOADED_ROWS", 1)
    response = download(client, chat, part)
    assert "Acme" not in response.text and "result-first-1-rows.csv" in response["Content-Disposition"]
    assert download(client, chat, query(chat, "SELECT nothing")).status_code == 404
    project.members.set([stranger])
    for person in (user, stranger):
        client.force_login(person)
        assert download(client, chat, part).status_code == 404


def test_tool_view_applies_to_the_table_and_the_download(chat, configure, client, user):
    def view(context, name, input, output):
        return input, output and {**output, "rows": [["***"] for _row in output["rows"]]}

    configure(tool_view=view)
    client.force_login(user)
    part = query(chat, "SELECT price FROM shipment")
    assert ">***<" in part["html"] and download(client, chat, part).text == "\ufeffprice\r\n***\r\n"
    configure(tool_view=lambda context, name, input, output: (input, None))
    part = query(chat, "SELECT price FROM shipment")
    assert part["html"] is None and download(client, chat, part).status_code == 409


def test_a_download_repeats_the_query_that_ran_with_its_zone_and_clock(chat, configure, client, user, monkeypatch):
    def view(context, name, input, output):
        return {"sql": "SELECT 'shown'"}, output if "current_date" in input["sql"] else None

    configure(tool_view=view)
    client.force_login(user)
    monkeypatch.setattr(sending, "post", partial(sending.post, time_zone="Asia/Tokyo"))
    part = query(chat, "SELECT current_date AS day, booked FROM shipment")
    Job.objects.update(ended_at=datetime(2026, 3, 1, 20, tzinfo=UTC))
    assert download(client, chat, part).text == "\ufeffday,booked\r\n2026-03-02,2026-02-01 08:30:00\r\n"
    service.export_user(user, archive := BytesIO())
    assert b"current_date" not in ZipFile(archive).read(f"conversations/{chat.conversation_id}.json")


def test_a_deletion_lists_what_goes_with_it_also_in_the_admin(chat, configure, shipment, admin_client):
    deletable = {"DELETE": {"ACCESS": f"{wiring.HERE}.unlocked_shipments_for"}}
    configure(data={"shipment": deletable, "parcel": {"DELETE": {"ACCESS": f"{wiring.HERE}.parcels_for"}}})
    parcel = shipment.parcels.create()
    (part,) = ask(chat, call("change_data", changes=[{"table": "shipment", "action": "delete", "id": shipment.pk}]))
    assert all(text in part["html"] for text in ("Deleted with it", f">{parcel}<", "This cannot be undone."))
    page = admin_client.get(f"/admin/chat_scopes/conversation/{Conversation.objects.get().pk}/change/").text
    assert part["html"] in page and "lazy/data-card.css" in page
