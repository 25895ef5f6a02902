"""What the model is told of a conversation: the latest summary, and the exchanges since."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain
from typing import Any

from chat_scopes.values.context import HistoryEntry
from chat_scopes.values.file_contents import Attachment
from chat_scopes.values.joining import merged
from chat_scopes.values.shapes import Part, ToolPart, text_of
from chat_scopes.values.text import as_text, tokens_in

SUMMARY_LEAD = "Summary of our conversation so far:"
CONTINUE = (
    "Your last answer was cut off. Write the rest of it. If it ends in mid-text, begin by repeating its last five "
    "words exactly, so that the two parts can be joined, and do not open a code block again. Do not repeat a tool "
    "call that succeeded. One that was interrupted may or may not have taken effect."
)
EXCERPT_LEAD = (
    "[No summary could be made, so the older messages are left out, but for this excerpt. If the user asks about "
    "something that is missing, say that you can no longer see it.]"
)
LEFT_OUT = "[A message is left out here, because the model's provider did not accept it.]"


@dataclass(frozen=True, kw_only=True)
class State:
    """A backend's own record of one turn, such as the model's messages. It never leaves the server.

    Only the backend that knows `format` can read `data`, which is any JSON value.
    """

    format: str
    data: Any
    tokens: int = 0
    # How many of the answer's parts existed when this was recorded. An unfinished answer may have more.
    parts: int = 0
    # Whether the agent, if it went on from here, might run a tool call again that it has already started.
    repeats_calls: bool = False
    # Whether the agent has finished steps, such as a graph's nodes, that a new start would repeat.
    has_steps: bool = False

    def dumps(self) -> str:
        return json.dumps(vars(self))

    @classmethod
    def loads(cls, stored: str) -> "State | None":
        """Return None if there is no record, or it cannot be read."""
        try:
            return cls(**json.loads(stored))
        except (TypeError, ValueError):
            return None


@dataclass(frozen=True, kw_only=True)
class Exchange:
    """One answer and its prompt. The prompt is empty if the answer follows an approval or continues another.

    A note is an exchange with no parts, whose `answer_id` and `position` are its own.
    """

    prompt: str
    parts: list[Part]
    answer_id: int
    position: int
    trigger: str
    turn_status: str
    stored_state: str
    message_count: int
    # The provider refused this exchange, and would refuse any request that holds it.
    refused: bool = False
    left_out: bool = False  # Its turn had only an excerpt in place of a summary.
    steered: bool = False  # Its turn gave way to the next prompt, and may not have said what it had found.
    files: tuple[Attachment, ...] = ()  # The prompt's.
    # The user's answer to each question that this answer asked, or None, by the backend's id for the question.
    questions: Mapping[str, str | None] = field(default_factory=dict)

    @cached_property
    def state(self) -> State | None:
        return State.loads(self.stored_state)

    @property
    def calls(self) -> list[ToolPart]:
        return [part for part in self.parts if part["type"] == "tool"]

    @cached_property
    def tokens(self) -> int:
        visible = tokens_in(self.prompt) + tokens_in(_answer_text([self]))
        answers = sum(tokens_in(answer or "") for answer in self.questions.values())
        return max(self.state.tokens if self.state else 0, visible) + sum(file.tokens for file in self.files) + answers


@dataclass(frozen=True, kw_only=True)
class Memory:
    """The current branch up to a new answer. `prompt` is the user's text that this answer is for."""

    summary: str = ""
    summarised_through: int | None = None  # The position of the last message that the summary stands for.
    summarised_state: str = ""  # The last state that was stored for one of those messages.
    exchanges: list[Exchange]
    prompt: str
    # The zone of the branch's last prompt, or empty.
    time_zone: str = ""
    files: tuple[Attachment, ...] = ()  # Those of `prompt`.
    summarised_files: tuple[Attachment, ...] = ()  # Those of the prompts that the summary stands for.
    # What the host's page sent with that prompt.
    page: dict[str, Any] = field(default_factory=dict)
    # The provider refused the last two prompts, so the cause may be in the history.
    keeps_being_refused: bool = False
    # `summary` is an excerpt that serves this turn only. It must not become part of a stored summary.
    is_makeshift: bool = False

    @property
    def tokens(self) -> int:
        own = tokens_in(self.summary) + tokens_in(self.prompt) + sum(file.tokens for file in self.files)
        return own + sum(exchange.tokens for exchange in self.exchanges)

    @property
    def last_files(self) -> tuple[Attachment, ...]:
        """The files of the prompt that is being answered, also when an earlier turn began that answer."""
        return self.files if self.prompt or not self.exchanges else self.by_prompt()[-1][0].files

    def entries(self) -> tuple[HistoryEntry, ...]:
        entries = [HistoryEntry(role="user", text=f"{SUMMARY_LEAD}\n\n{self.summary}")] if self.summary else []
        for group in self.by_prompt():
            entries.append(HistoryEntry(role="user", text=group[0].prompt, files=group[0].files))
            entries.append(HistoryEntry(role="assistant", text=_answer_text(group)))
        return tuple(entry for entry in entries if entry.text.strip())

    def last_state(self, format: str) -> State | None:
        """The branch's latest state in this format, also if its turn has been summarised."""
        states = (exchange.state for exchange in reversed(self.exchanges))
        found = chain(states, map(State.loads, [self.summarised_state]))
        return next((state for state in found if state and state.format == format), None)

    def by_prompt(self) -> list[list[Exchange]]:
        """The exchanges in groups: one with a prompt, then those that carried its answer on."""
        groups: list[list[Exchange]] = []
        for exchange in self.exchanges:
            if exchange.prompt or not groups:
                groups.append([])
            groups[-1].append(exchange)
        return groups

    def answer_so_far(self) -> list[Part]:
        """For a turn with no prompt of its own: the parts that earlier turns have written for the last one."""
        return [] if self.prompt or not self.exchanges else answer_parts(self.by_prompt()[-1])

    def without_refused(self) -> "Memory":
        """Leave out each earlier prompt that the provider refused, with its answer. Sent again, it would block all."""
        groups = self.by_prompt()
        current = groups.pop() if groups and not self.prompt else []
        kept: list[Exchange] = []
        for group in groups:
            if accepted := _accepted(group):
                kept += accepted
                continue
            # A prompt just before it that was never answered went out in the same request, and may be the cause.
            while kept and kept[-1].prompt and not kept[-1].parts:
                kept.pop()
            kept += _calls_only(group)
        return replace(self, exchanges=[*kept, *current])


def answer_parts(group: list[Exchange]) -> list[Part]:
    return reduce(merged, (exchange.parts for exchange in group), [])


def describe_call(call: ToolPart) -> str:
    """A tool call in words, for a model that cannot be given the call itself."""
    if call.get("withheld"):
        return f"[Your call of the tool {call['name']} for another member ended as: {call['state']}. It is private.]"
    result = "" if call["output"] is None else f" Result: {as_text(call['output'])}"
    return f"[Your call of the tool {call['name']} with {as_text(call['input'])} ended as: {call['state']}.{result}]"


def _answer_text(group: list[Exchange]) -> str:
    """An answer as plain history has it. That has no tool calls, so those of a steered answer are told in words."""
    calls = [describe_call(call) for exchange in group for call in exchange.calls] if group[-1].steered else []
    return "\n\n".join(filter(None, [*calls, text_of(answer_parts(group))]))


def _accepted(group: list[Exchange]) -> list[Exchange]:
    """The exchanges of a prompt that can be sent again, or none. A refusal holds until a later turn gets an answer."""
    for index, exchange in reversed(list(enumerate(group))):
        if exchange.refused:
            only_continued = exchange.trigger == "continuation" and all(p["type"] != "tool" for p in exchange.parts)
            return _accepted(group[:index]) if only_continued else []
        if exchange.parts:
            break
    return group


def _calls_only(group: list[Exchange]) -> list[Exchange]:
    """The model must still know what it has done. A result may have caused the refusal, so results go too."""
    calls: list[Any] = [{**part, "output": None} for part in answer_parts(group) if part["type"] == "tool"]
    left_out = replace(group[-1], prompt=LEFT_OUT, files=(), parts=calls, stored_state="", trigger="message")
    return [left_out] if calls else []
