"""What a turn stores of its graph's state, and how a branch's turns add up to the state for the next one.

Each turn stores only the messages that it added, so a conversation's storage grows in step with its length.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any
from uuid import uuid4

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolMessage,
    get_buffer_string,
    message_to_dict,
    messages_from_dict,
)
from langchain_core.messages.utils import count_tokens_approximately

from chat_scopes.backends.base import Request
from chat_scopes.backends.inline_reasoning import opens_tag, without_reasoning
from chat_scopes.backends.langgraph import faults
from chat_scopes.backends.langgraph.attachments import from_user, without_images
from chat_scopes.backends.langgraph.checkpoints import CannotResume, Dumped, Rewrite, is_whole
from chat_scopes.backends.langgraph.model_replies import counts_reasoning_apart, has_reasoning
from chat_scopes.backends.langgraph.progress import INTERRUPTED, Position
from chat_scopes.values.memory import CONTINUE, SUMMARY_LEAD, Exchange, Memory, State, describe_call
from chat_scopes.values.shapes import WAITING
from chat_scopes.values.text import jsonable

logger = logging.getLogger("chat_scopes")

FORMAT = "langgraph/1"
NOT_RUN = "This call was not carried out: the user wrote a new message instead of approving or answering it."
PROMPT_ID = "prompt-"  # How the id of a user's own message begins.


@dataclass(frozen=True, kw_only=True)
class Record:
    messages: list[BaseMessage]
    # The graph trimmed or changed older messages, so `messages` is the whole list.
    replaces_earlier: bool = False
    # The replies and results of a step that has not finished, which the graph's state does not have yet.
    unmerged: list[BaseMessage] = field(default_factory=list)
    values: Dumped = ""  # The state's other keys.
    position: Position | None = None  # Only while the graph has not finished.
    repeats_calls: bool = False
    has_open_part: bool = False  # The answer's last part is a text that is in none of these messages.
    cut_text: str = ""  # What was shown of the last reply, if that was cut short.

    def dump(self, file_tokens: int) -> State:
        """The text of the prompt's files is in its message, but is counted with the files."""
        messages = without_images(self.messages)
        data = {
            "messages": jsonable([message_to_dict(message) for message in messages]),
            "replaces_earlier": self.replaces_earlier,
            "unmerged": jsonable([message_to_dict(message) for message in self.unmerged]),
            "values": self.values,
            "pause": self.position and asdict(self.position),
            "has_open_part": self.has_open_part,
            "cut_text": jsonable(self.cut_text),
        }
        tokens = count_tokens_approximately([*messages, *self.unmerged]) - file_tokens
        effects = {"repeats_calls": self.repeats_calls, "has_steps": self.position is not None}
        return State(format=FORMAT, data=data, tokens=max(tokens, 0), **effects)

    @classmethod
    def load(cls, state: State | None) -> "Record | None":
        if state and state.format == FORMAT:
            data = state.data
            with suppress(ValueError):  # A later LangChain may not read these messages. The transcript is used then.
                return cls(
                    messages=messages_from_dict(data["messages"]),
                    replaces_earlier=data["replaces_earlier"],
                    unmerged=messages_from_dict(data["unmerged"]),
                    values=data["values"],
                    position=data["pause"] and Position.load(data["pause"]),
                    has_open_part=data.get("has_open_part", False),
                    cut_text=data.get("cut_text", ""),
                )
        return None


@dataclass(frozen=True, kw_only=True)
class StartingPoint:
    """Where a run begins: at a position, or else with the `earlier` messages and the `new` prompt as its input."""

    values: Dumped
    earlier: list[BaseMessage] = field(default_factory=list)
    new: list[BaseMessage] = field(default_factory=list)
    position: Position | None = None
    unmerged: list[BaseMessage] = field(default_factory=list)
    shown: tuple[str, ...] = ()  # Texts that the user has, and that may yet reach the root graph's messages.
    # What to do to the position's messages. `added` is by namespace.
    added: dict[str, list[BaseMessage]] = field(default_factory=dict)
    rewrite: Rewrite | None = None
    is_whole: bool = False  # The graph's messages differ from those of the branch, so the turn must store them all.


def start_of(request: Request) -> StartingPoint:
    memory = request.memory
    if request.decisions or request.answers:
        paused = Record.load(memory.exchanges[-1].state)
        if paused is None or paused.position is None:
            raise CannotResume("The graph cannot resume: the checkpoint of its interrupt cannot be read.")
        shown = tuple(message.text.strip() for message in paused.unmerged)
        return StartingPoint(values=paused.values, position=paused.position, unmerged=paused.unmerged, shown=shown)
    if request.context.continues and (resumed := _after_break(memory)):
        return resumed
    last = memory.last_state(FORMAT)
    values = last.data["values"] if last else ""
    if values and not is_whole(values):
        logger.error("a graph's state is lost, but for its messages: workflow_id=%s", request.context.workflow_id)
        values = ""
    prompt = from_user(request.context.prompt, memory.files, "" if request.context.continues else PROMPT_ID)
    return StartingPoint(values=values, earlier=history(memory), new=[prompt])


def _after_break(memory: Memory) -> StartingPoint | None:
    """Go on from the latest position of the unfinished reply. A model that broke off is asked for the rest."""
    exchanges = memory.by_prompt()[-1] if memory.exchanges else []
    exchange = next((each for each in reversed(exchanges) if each.state), None)
    record = Record.load(exchange.state) if exchange else None
    if not (exchange and record and record.position):
        return None
    position, added = record.position, {}
    text = record.cut_text or "".join(part["text"] for part in _unrecorded(exchange, record) if part["type"] == "text")
    if text.strip() and position.writing_in is not None:
        added[position.writing_in] = [AIMessage(text, id=str(uuid4())), from_user(CONTINUE)]
    written = [part["text"] for each in exchanges for part in each.parts if part["type"] == "text"]
    return StartingPoint(
        values=record.values,
        position=replace(position, waiting=[]),
        unmerged=record.unmerged,
        shown=tuple(each.strip() for each in [*written, *(message.text for message in record.unmerged)]),
        added=added,
        is_whole=True,
    )


def answer_in(message: BaseMessage) -> str:
    """A reply's text, without the reasoning that some models write into it."""
    opened = opens_tag(message.response_metadata.get("model_name", ""))
    is_cut = False
    if isinstance(message, AIMessage) and opened is not False:
        opened = False if has_reasoning(message) else opened
        is_cut = bool(opened and faults.cut_short(message) and not counts_reasoning_apart(message))
    return without_reasoning(str(message.text), opened, whole=not is_cut)


def retell(exchange: Exchange) -> str:
    messages = _messages(exchange, Record.load(exchange.state), resumed=False)
    return get_buffer_string(list(messages), human_prefix="User", ai_prefix="Assistant")


def history(memory: Memory) -> list[BaseMessage]:
    messages: list[BaseMessage] = [from_user(f"{SUMMARY_LEAD}\n\n{memory.summary}")] if memory.summary else []
    following: list[Exchange | None] = [*memory.exchanges[1:], None]
    for exchange, after in zip(memory.exchanges, following, strict=False):
        record = Record.load(exchange.state)
        is_decided = after is not None and after.trigger == "approval"
        resumed = after is not None and is_decided and after.state is not None
        if record and record.replaces_earlier:
            messages = []
        messages += map(_without_reasoning, _messages(exchange, record, resumed=resumed))
        if exchange.turn_status in WAITING and not is_decided:
            messages = repaired(messages, NOT_RUN)
        elif exchange.turn_status not in ("completed", *WAITING):
            messages = repaired(messages, INTERRUPTED)
    return repaired(messages, INTERRUPTED)


def _messages(exchange: Exchange, record: Record | None, *, resumed: bool) -> Iterator[BaseMessage]:
    """The record's messages, then what only the transcript has. A turn that `resumed` took over the unmerged ones."""
    if record:
        yield from record.messages
        yield from () if resumed else record.unmerged
    elif exchange.prompt or exchange.trigger == "continuation":
        yield from_user(exchange.prompt or CONTINUE, exchange.files, PROMPT_ID if exchange.prompt else "")
    for part in _unrecorded(exchange, record):
        if part["type"] == "text":
            yield AIMessage(part["text"], id=str(uuid4()))
        elif part["type"] == "tool" and not record:
            yield from_user(describe_call(part))
    if record and exchange.steered:  # A node that calls a tool by itself had yet to do anything with the result.
        replies = [each for each in (*record.messages, *record.unmerged) if isinstance(each, AIMessage)]
        recorded = {call["name"] for reply in replies for call in reply.tool_calls}
        yield from (from_user(describe_call(call)) for call in exchange.calls if call["name"] not in recorded)


def _unrecorded(exchange: Exchange, record: Record | None) -> list[Any]:
    """The answer's parts that came after its record."""
    return exchange.parts[max(exchange.state.parts - record.has_open_part, 0) if record and exchange.state else 0 :]


def _without_reasoning(message: BaseMessage) -> BaseMessage:
    is_plain = isinstance(message, AIMessage) and isinstance(message.content, str)
    return message.model_copy(update={"content": answer_in(message)}) if is_plain else message


def repaired(messages: list[BaseMessage], missing_result: str) -> list[BaseMessage]:
    """A history that a strict provider accepts: no empty reply, and one result straight after each call."""
    result: list[BaseMessage] = []
    open_calls: dict[Any, int] = {}  # Where each call's result goes.
    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in open_calls:
                result[open_calls.pop(message.tool_call_id)] = message
        elif not isinstance(message, AIMessage):
            result.append(message)
        elif calls := [*message.tool_calls, *message.invalid_tool_calls]:
            result.append(message)
            for call in calls:
                open_calls[call["id"]] = len(result)
                result.append(ToolMessage(missing_result, tool_call_id=call["id"] or "", status="error"))
        elif message.text.strip():
            result.append(message)
    return result
