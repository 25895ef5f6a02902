"""A model server on the OpenAI chat protocol that plays scripts and is as strict about history as real ones."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from http.server import ThreadingHTTPServer

from tests.support.playback import Playback
from tests.support.script import Fail, Gate, responses

TAG = re.compile(r"script-[0-9a-f]{12}")


@dataclass
class Script:
    first: list
    again: list | None
    afterwards: list | None
    plays: int = 0
    requests: list = field(default_factory=list)
    models: set = field(default_factory=set)

    def response(self, number):
        self.plays += number == 0
        rounds = responses(self.again if self.plays > 1 and self.again is not None else self.first)
        return rounds[number] if number < len(rounds) else ["done"]


def content(message):
    value = message.get("content") or ""
    return value if isinstance(value, str) else "\n\n".join(part.get("text", "") for part in value)


def fault_in(messages):
    """Why a strict provider would turn this history down, if it would."""
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "tool result that answers no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "tool call with no result"
        elif calls := message.get("tool_calls"):
            unanswered = [call["id"] for call in calls]
            if len(set(unanswered)) < len(unanswered):
                return "two calls with one id"
            if not all(is_json_object(call["function"]["arguments"]) for call in calls):
                return "tool arguments that are not a JSON object"
        elif not content(message).strip():
            return f"blank {message['role']} message"
    if unanswered:
        return "tool call with no result"
    return "nothing to answer" if messages[-1]["role"] == "assistant" else None


def is_json_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class Provider(ThreadingHTTPServer):
    request_queue_size = 512
    title = "A scripted title"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Playback)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.gates, self.rejected = {}, {}, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.open_gates()
        self.shutdown()
        self.server_close()

    def gate(self):
        gate = Gate()
        self.gates[gate.name] = gate
        return gate

    def open_gates(self):
        for gate in list(self.gates.values()):
            gate.open()

    def script(self, *steps, again=None, afterwards=None, title=None):
        """Return a prompt that makes the model play `steps`. It may be part of a longer message.

        `again` replaces them when the prompt is asked a second time (a retry, a task's next run). `afterwards`
        answers later prompts of the conversation that have no script, such as a continuation; the default is "ok".
        `title` is the steps of the title request.
        """
        tag = f"script-{uuid.uuid4().hex[:12]}"
        self.scripts[tag] = Script(list(steps), again, afterwards)
        self.scripts[f"title of {tag}"] = title
        return tag

    def requests(self, prompt):
        """The `messages` of every turn request that had this scripted prompt anywhere in it, oldest first."""
        return self.scripts[TAG.search(prompt)[0]].requests

    def models(self, prompt):
        """The names of the models that those requests were for."""
        return self.scripts[TAG.search(prompt)[0]].models

    def plays(self, prompt):
        """How many turns have set out to answer this scripted prompt."""
        return self.scripts[TAG.search(prompt)[0]].plays

    def steps_for(self, request):
        messages = request["messages"]
        if fault := fault_in(messages):
            self.rejected.append((fault, messages))
            return [Fail(400, fault)]
        prompts = [(index, content(message)) for index, message in enumerate(messages) if message["role"] == "user"]
        tags = [(index, tag) for index, text in prompts for tag in TAG.findall(text) if tag in self.scripts]
        if request["model"] == "agent" and not request.get("tools"):  # A title or a summary.
            return (tags and self.scripts[f"title of {tags[0][1]}"]) or [self.title]
        for tag in {tag for _, tag in tags}:
            self.scripts[tag].requests.append(messages)
            self.scripts[tag].models.add(request["model"])
        if not tags:
            return ["ok"]
        index, tag = tags[-1]
        if index != prompts[-1][0]:
            return self.scripts[tag].afterwards or ["ok"]
        return self.scripts[tag].response(sum(message["role"] == "assistant" for message in messages[index:]))
