"""A request as the rig received it, in terms that are the same for every provider."""

from dataclasses import dataclass
from email.message import Message


@dataclass
class Item:
    """One piece of the history.

    `kind` is system, user, assistant, thinking, call, result, hosted_call or hosted_result. `text` holds the words or a
    tool's result. Items of one assistant message share their `message` number.
    """

    kind: str
    text: str = ""
    id: str | None = None
    name: str = ""
    arguments: dict | None = None
    signature: str | None = None
    message: int = 0


@dataclass
class Request:
    body: dict
    headers: Message
    model: str
    streamed: bool
    items: list[Item]
    tools: list[str]

    def of(self, *kinds):
        return [item for item in self.items if item.kind in kinds]

    @property
    def system(self):
        return "\n\n".join(item.text for item in self.of("system"))

    @property
    def texts(self):
        """What the user and the assistant said, as (role, text) for each block."""
        return [(item.kind, item.text) for item in self.of("user", "assistant")]

    @property
    def prompts(self):
        return [item.text for item in self.of("user")]

    @property
    def answers(self):
        return [item.text for item in self.of("assistant")]

    @property
    def calls(self):
        return [(item.name, item.arguments) for item in self.of("call")]

    @property
    def results(self):
        return [item.text for item in self.of("result")]
