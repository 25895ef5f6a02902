"""What the four protocols share: turning a reply's steps into calls of their methods."""

import json
from uuid import uuid4

from tests.providers.rig.steps import Begin, Call, End, Fail, Hosted, Named, Redacted, Text, Think, Usage
from tests.support.script import Gate


class Ended(Exception):
    """The reply is over, and its remaining steps are not played."""


class Protocol:
    """One reply in one provider's format.

    A subclass has the static methods `model` (build the client), `read` (parse a request) and `error` (a fault's status
    and body), and a method for each kind of step. It builds the whole response as it goes, and calls `event` for each
    change, which does nothing unless the request is streamed.
    """

    default_model: str
    hosted_tools = ()
    rules = ()

    def __init__(self, wire, request):
        self.wire, self.request = wire, request
        self.usage, self.name, self.begun = Usage(), request.model, False

    @classmethod
    def objections(cls, request, earlier):
        """Why the provider would refuse this request. `earlier` holds the replies that it gave before."""
        return [objection for rule in cls.rules for objection in rule(request)]

    def play(self, step):
        match step:
            case Usage():
                self.usage = step
            case Named():
                self.name = step.model
            case Gate():
                step.hold(self.wire.connection)
            case Fail():
                self.fail(step)
                raise Ended
            case End("cut"):
                raise ConnectionAbortedError
            case End("blocked"):
                self.block()
                raise Ended
            case _:
                if not self.begun:
                    self.begun = True
                    self.begin()
                self.write(step)

    def write(self, step):
        match step:
            case Begin():
                pass
            case str():
                self.text(step, new_block=False)
            case Text():
                self.text(step.text, new_block=True)
            case Think():
                self.think(step.text)
            case Redacted():
                self.redact()
            case Call():
                self.call(step)
            case Hosted():
                finish = self.host(step.tool)
                self.play(step.during or Begin())
                finish()
            case End():
                self.end(step.how)
                raise Ended
            case _:
                raise TypeError(f"{step!r} is not a step.")

    def fail(self, step):
        status, body = self.error(step, self.request.model)
        if self.begun and self.request.streamed:
            self.stream_error(body)
        else:
            self.wire.document(status, body, self.error_headers(step))

    def error_headers(self, step):
        return {} if step.retry_after is None else {"Retry-After": f"{step.retry_after:g}"}

    def stream_error(self, body):
        self.event(body)

    def block(self):
        self.play(Fail("policy"))

    def event(self, data, name=None):
        if self.request.streamed:
            self.wire.event(data if isinstance(data, str) else json.dumps(data), name)

    def document(self, data):
        if not self.request.streamed:
            self.wire.document(200, data, {})


def new_id(prefix):
    return f"{prefix}_{uuid4().hex[:12]}"


def halves(arguments):
    """A call's arguments as JSON in two pieces, since providers stream them."""
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return None


def texts_in(content):
    """The text blocks of content that is a string or a list of blocks."""
    return [content] if isinstance(content, str) else [block["text"] for block in content or [] if "text" in block]
