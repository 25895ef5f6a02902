"""The committed schemas are the generated ones, and a real server's traffic fits them."""

import json
from datetime import date, timedelta
from io import StringIO
from urllib.parse import urlencode

import pytest
from django.core.management import call_command
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.docs.manual import document, first_column
from tests.support.events import Events
from tests.support.person import Person
from tests.support.script import Call, Fail, Think
from tests.support.site import Site
from tests.support.transcript import parts_of

OPENAPI, FRAMES = document("openapi.json"), document("frames.schema.json")
CONVERSATION, TASK = "/conversations/{conversationId}/", "/tasks/{taskId}/"


@pytest.fixture(scope="module")
def server(tmp_path_factory, provider):
    """Unlike the usual site, it lets people share, approve and take over."""
    members = "tests.site.workshop.access.members_of"
    team = {"SHARE_WITH": members, "HAND_OVER_TO": members, "TOOLS": {"echo": {"APPROVERS": members}}}
    chat = {"SCOPES": {"project": team}}
    with Site(tmp_path_factory.mktemp("site"), provider, chat=chat) as site:
        yield site.server()


def closed(schema):
    """The published schemas allow keys of later releases. Today's traffic may have none that they leave out."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **inner} if "properties" in schema else inner


def validate(value, schema, within):
    named = closed({key: within[key] for key in ("$defs", "components") if key in within})
    Draft202012Validator(schema | named, format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)


class Client:
    """Knows the API from the OpenAPI document alone, and checks each exchange against it."""

    def __init__(self, person, **values):
        self.person, self.values, self.succeeded = person, values, set()

    def __call__(self, method, path, body=None, expect=None, **query):
        operation = OPENAPI["paths"][path][method.lower()]
        given = self.values | query
        for parameter in operation["parameters"]:
            if parameter["in"] == "query" and (parameter["required"] or parameter["name"] in query):
                validate(given[parameter["name"]], parameter["schema"], OPENAPI)
        assert query.keys() <= {parameter["name"] for parameter in operation["parameters"]}
        assert (body is not None) == ("requestBody" in operation)
        if body and not expect:
            validate(body, operation["requestBody"]["content"]["application/json"]["schema"], OPENAPI)
        url = f"{OPENAPI['servers'][0]['url']}{path.format(**self.values)}?{urlencode(query)}"
        reply = self.person.request(method, url, body)
        assert reply.status == (expect or int(min(operation["responses"]))), reply
        described = operation["responses"].get(str(reply.status)) or operation["responses"]["4XX"]
        if not expect:
            self.succeeded.add(operation["operationId"])
        assert bool(reply.body) == ("content" in described)
        if reply.body and (schema := described["content"][reply.headers.get_content_type()].get("schema")):
            validate(reply.json, schema, OPENAPI)
            listed = reply.json if isinstance(reply.json, list) else reply.json.get("results")
            assert listed != [], "an empty list checks nothing"
            return reply.json
        return None


@pytest.mark.parametrize(("name", "committed"), [("openapi", OPENAPI), ("frames", FRAMES)])
def test_the_committed_schema_is_the_generated_one(name, committed):
    call_command("chat_scopes_schema", name, stdout=(printed := StringIO()))
    assert json.loads(printed.getvalue()) == committed, f"Save `manage.py chat_scopes_schema {name}` in docs/."


def test_the_schemas_are_well_formed():
    OpenAPIV31SpecValidator(OPENAPI).validate()
    Draft202012Validator.check_schema(FRAMES)


def test_every_type_of_frame_fits_the_schema(alice, provider):
    tab, sent = alice.tab(), []
    send = tab.socket.send
    tab.socket.send = lambda text: (sent.append(json.loads(text)), send(text))
    gate, tool_gate = provider.gate(), provider.gate()
    steps = ["Hel", gate, Think("Hm."), "lo **you**", Call("cite", url="https://example.com/"), None]

    tab.say(provider.script(*steps, Call("record", text="x", gate=tool_gate)), clientId="first")
    tab.wait_for_text("Hel")
    gate.open()
    tab.wait(lambda: len(parts_of(tab.answer, "tool")) == 2 and tab.of_type("info"))
    tab.stop(reason="enough").expect("unlocked")
    assert tab.say(provider.script(Call("publish", text="x"))).ending() == "awaiting_approval"
    assert tab.say(provider.script(Fail())).ending() == "turn_failed"
    tab.refused("message", content="x" * 100_001, clientId="long")
    tab.load(tab.conversation)
    alice.api("DELETE", f"conversations/{tab.conversation}/")
    tab.expect("chat_closed")

    for name, heading, traffic in (
        ("ClientFrame", "Client frames", sent),
        ("ServerFrame", "Server frames", tab.frames),
    ):
        assert {frame["type"] for frame in traffic} == set(first_column("protocol.md", heading))
        for frame in traffic:
            validate(frame, {"$ref": f"#/$defs/{name}"}, FRAMES)
    assert any("render" in frame for frame in tab.of_type("stream"))


def talk_over_http(api, person):
    scope, hello = "/{kind}/scopes/{scopeId}/", {"id": "1", "role": "user"}
    api.values |= {"chatId": "chat", "threadId": "thread"}
    api("POST", scope + "ai-sdk/", {"id": "chat", "messages": [hello | {"parts": [{"type": "text", "text": "Hi"}]}]})
    api("POST", scope + "ag-ui/", {"threadId": "thread", "runId": "1", "messages": [hello | {"content": "Hi"}]})
    for path in ("ai-sdk/{chatId}/stop/", "ag-ui/{threadId}/stop/"):
        api("POST", scope + path)
    api("GET", scope + "ai-sdk/{chatId}/")
    api("GET", scope + "ai-sdk/{chatId}/stream", expect=204)
    sent = api("POST", scope + "messages/", {"content": "Hi"})
    with Events(person, f"conversations/{sent['conversationId']}/events/?after={sent['after']}") as stream:
        for frame in stream.until("workflow_complete"):
            validate(frame, {"$ref": "#/$defs/ServerFrame"}, FRAMES)
    polled = OPENAPI["paths"]["/conversations/{conversationId}/poll/"]["get"]["responses"]["200"]["content"]
    page = person.get(f"conversations/{sent['conversationId']}/poll/?after={sent['after']}")
    validate(page, polled["application/json"]["schema"], OPENAPI)
    api.succeeded |= {"resumeAiSdk", "followConversation", "pollConversation"}


def upload_and_download(api, alice):
    upload = OPENAPI["paths"]["/{kind}/scopes/{scopeId}/files/"]["post"]
    file = alice.upload("a.txt", b"a", "topic").json
    validate(file, upload["responses"]["201"]["content"]["application/json"]["schema"], OPENAPI)
    api.succeeded.add(upload["operationId"])
    api.values["fileId"] = file["id"]
    api("GET", "/files/{fileId}/")
    api("DELETE", "/files/{fileId}/")


def share(api, alice, provider):
    with Person(alice.server) as colleague:
        colleague.grant(key=alice.scopes["project"])
        (person,) = api("GET", "/{kind}/scopes/{scopeId}/people/", q="user")["results"]
        colleague.scopes["project"] = alice.scopes["project"]
        assert colleague.tab().say(provider.script(Call("echo", value="x"))).ending() == "awaiting_approval"
    api("GET", "/approvals/")
    for paused in (True, False):
        api("PUT", CONVERSATION + "agent/", {"paused": paused})
        api("GET", CONVERSATION)
    api.values["personId"] = person["id"]
    api("PUT", CONVERSATION + "members/{personId}/", {"role": "reader"})
    api("GET", CONVERSATION + "members/")
    api("DELETE", CONVERSATION + "members/{personId}/")


def test_every_operation_fits_the_document(alice, provider):
    tab, far_off = alice.tab(), date.today() + timedelta(days=180)
    steps = [
        "Look",
        Call("cite", url="https://example.com/"),
        None,
        Call("schedule_task", prompt="Hi", cron=f"0 0 1 {far_off.month} *"),
    ]
    assert tab.say(provider.script(*steps), clientId="first").ending() == "awaiting_approval"
    call, prompt = parts_of(tab.answer, "tool")[-1], tab.messages[0]
    api = Client(alice, kind="project", scopeId=tab.scope, conversationId=tab.conversation, messageId=prompt["id"])

    def turn(*request):
        started = api("POST", *request)
        assert tab.ending() == "completed"
        assert tab.frames[-1]["workflowId"] == started["workflowId"]

    api.values["toolCallId"] = call["toolCallId"]
    turn(CONVERSATION + "approvals/{toolCallId}/", {"approved": True})
    api("POST", CONVERSATION + "approvals/{toolCallId}/", {"approved": True}, expect=409)
    api("POST", CONVERSATION + "changes/{toolCallId}/undo/", expect=409)
    api("GET", CONVERSATION + "results/{toolCallId}/", expect=404)
    api.succeeded |= {"undo", "downloadResult"}  # This site has no `DATA`, and neither success has any JSON to check.
    api.values["taskId"] = api("GET", CONVERSATION + "tasks/")["results"][0]["id"]
    turn(TASK + "run/")
    turn(CONVERSATION + "retry/", {"model": None})
    tab.say(provider.script(Fail())).ending()
    turn(CONVERSATION + "continue/")
    assert tab.say(provider.script(Call("ask_user", question="Which?"))).ending() == "awaiting_answer"
    api.values["toolCallId"] = parts_of(tab.answer, "tool")[-1]["toolCallId"]
    turn(CONVERSATION + "answers/{toolCallId}/", {"answer": "This one"})
    api.values["messageId"] = tab.answer["id"]
    api("PUT", CONVERSATION + "messages/{messageId}/feedback/", {"rating": "up"})
    api("DELETE", CONVERSATION + "messages/{messageId}/feedback/")
    api.values["messageId"] = prompt["id"]
    api("PATCH", TASK, {"runAt": "2999-01-01T09:00", "timeZone": "Europe/Paris"})
    api("PATCH", TASK, {"cron": "often"}, expect=400)
    api("GET", CONVERSATION + "schedule/", cron="0 9 * * *", timeZone="New York")
    api("GET", "/tasks/")
    api("PATCH", CONVERSATION, {"title": "Renamed"})
    api("GET", "/sent/", clientId="first")
    api("GET", "/{kind}/scopes/", q="project")
    api("GET", "/{kind}/scopes/{scopeId}/conversations/", q="renamed")
    api("GET", "/conversations/", q="renamed")
    api("POST", CONVERSATION + "read/")
    for path in ("/session/", "/{kind}/scopes/{scopeId}/", CONVERSATION, TASK, TASK + "runs/"):
        api("GET", path)
    for path in ("messages/", "activity/", "export/"):
        api("GET", CONVERSATION + path)
    api("GET", CONVERSATION + "export/", format="json")
    api("POST", CONVERSATION + "messages/{messageId}/edit/", {"content": "x" * 100_001}, expect=413)
    turn(CONVERSATION + "messages/{messageId}/edit/", {"content": "Another"})
    api("POST", CONVERSATION + "messages/{messageId}/select/")
    tab.say(provider.script(provider.gate())).say("Queued")
    tab.wait(lambda: any(message["status"] == "queued" for message in tab.messages))
    api.values["messageId"] = tab.messages[-1]["id"]
    api("DELETE", CONVERSATION + "messages/{messageId}/")
    api("DELETE", TASK)
    assert api("POST", CONVERSATION + "stop/", {"reason": "Enough"}) == {"stopped": True}
    tab.say(provider.script(provider.gate())).say("Instead", clientId="instead")
    tab.wait(lambda: any(message["clientId"] == "instead" for message in tab.messages))
    api("POST", CONVERSATION + "steer/", {})
    talk_over_http(api, alice)
    upload_and_download(api, alice)
    share(api, alice, provider)
    api("POST", CONVERSATION + "clear/")
    api("DELETE", CONVERSATION)
    api("GET", CONVERSATION, expect=404)
    alice.lever("logout")
    api("GET", "/session/", expect=403)

    assert api.succeeded == {
        operation["operationId"] for path in OPENAPI["paths"].values() for operation in path.values()
    }
