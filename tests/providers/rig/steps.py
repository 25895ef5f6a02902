"""What a scripted reply is made of, whatever the provider.

A reply is one step or a list of them. Besides the classes here, a string is a text delta, and `rig.gate()` holds the
reply until the test opens it. A reply with no `End` or `Fail` ends normally, so `[]` is an empty reply.
"""

from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from pydantic_ai.native_tools import FileSearchTool, MCPServerTool, WebSearchTool


@dataclass
class Text:
    """Starts a new text block, which may be blank. Strings that follow add to it."""

    text: str


@dataclass
class Think:
    """A block of reasoning, signed where the protocol has signatures."""

    text: str


class Redacted:
    """Reasoning that is sent only in encrypted form. Chat completions send nothing for it."""


class Call:
    """A call of one of the agent's tools. Its id is unique unless one is given, and `id=None` leaves it out."""

    def __init__(self, name, /, id=..., **arguments):
        self.name, self.arguments = name, arguments
        self.id = f"call_{uuid4().hex[:12]}" if id is ... else id


@dataclass
class Hosted:
    """A tool that the provider runs itself. The step `during`, such as a gate, comes between its call and result."""

    tool: Literal["mcp", "file_search", "web_search"]
    during: object = None

    QUERY = "tide tables"
    RESULT = "High water is at 06:10."
    URL, TITLE = "https://example.com/tides", "Tide table"

    @property
    def native_tool(self):
        """What the agent must have among its native tools, or Pydantic AI reads the reply differently."""
        return {
            "mcp": MCPServerTool(id="harbour", url="https://example.com/mcp"),
            "file_search": FileSearchTool(file_store_ids=["tides"]),
            "web_search": WebSearchTool(),
        }[self.tool]


@dataclass
class Usage:
    """The reply's token counts. Put it first: Anthropic and Gemini send the input count before any text."""

    input_tokens: int = 11
    output_tokens: int = 5
    # Both are part of `input_tokens`. Only Anthropic reports writes.
    cache_read: int = 0
    cache_write: int = 0


@dataclass
class Named:
    """The model's name in the response, in place of the name that was asked for. Put it first."""

    model: str


class Begin:
    """Opens the stream, so that what follows happens inside it although no content was sent."""


@dataclass
class End:
    """How the reply ends.

    stop       normally
    length     at the output limit
    filtered   a content filter stopped the answer
    refused    the model declined, which OpenAI reports apart from its filter
    blocked    the prompt was blocked, and there is no answer; use it alone
    no_reason  the response closes properly but gives no finish reason
    cut        the connection drops
    """

    how: Literal["stop", "length", "filtered", "refused", "blocked", "no_reason", "cut"]


@dataclass
class Fail:
    """An HTTP error, or an error event if the stream has begun. `retry_after` is in seconds."""

    fault: Literal[
        "rate_limit",
        "quota",
        "server",
        "overloaded",
        "bad_key",
        "forbidden",
        "no_model",
        "too_long",
        "too_large",
        "policy",
        "invalid",
    ]
    retry_after: float | None = None
    message: str | None = None
