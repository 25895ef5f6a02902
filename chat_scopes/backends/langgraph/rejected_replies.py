"""Tells which of its models' replies a graph has rejected. LangChain does not say, so this reads its state."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage

from chat_scopes.backends.langgraph.answer import Passage
from chat_scopes.backends.langgraph.structure import Structure, is_within, namespace_of


@dataclass(eq=False)
class _Watched:
    passage: Passage
    is_new: bool = True  # No step has ended since it began.
    in_messages_of: str | None = None  # The namespace whose messages last held it.

    @property
    def task(self) -> str:
        return self.passage.task or ""


@dataclass(frozen=True)
class _Step:
    replies: set[str]
    first_id: str | None


class Review:
    """Watches each passage until the graph rejects or accepts it. Methods return the passages that were rejected."""

    def __init__(self, structure: Structure, rejected_ids: list[str]) -> None:
        # An agent that was sent back to its model keeps the rejected reply among its messages.
        self.rejected_ids = list(rejected_ids)
        self._structure = structure
        self._watched: list[_Watched] = []
        self._last_steps: dict[str, _Step] = {}

    def watch(self, passage: Passage, in_messages_of: str | None = None) -> None:
        self._watched.append(_Watched(passage, in_messages_of is None, in_messages_of))

    def held_in(self, namespace: str) -> list[Passage]:
        return [each.passage for each in self._ended() if each.passage.is_held and is_within(each.task, namespace)]

    def asking_again(self, task: str) -> list[Passage]:
        """A new request replaces one of its task that failed. In an agent it also replaces one that called no tool."""
        rejected = []
        for each in self._ended():
            message = each.passage.message
            if message is None:
                rejected += [each] if each.task == task else []
            elif self._is_same_agent(each.task, task) and not (message.tool_calls or each.passage.cut_short):
                rejected.append(each)
                self.rejected_ids += [message.id] if message.id and each.task != task else []
        return self._forget(rejected)

    def stepped(self, namespace: str, values: dict[str, Any], own: list[BaseMessage]) -> list[Passage]:
        """`own` are those of the graph's messages that belong to this turn.

        A reply is rejected if it has left the messages, or if it is nowhere in the state and another has come instead.
        """
        replies = {message.text.strip() for message in own if isinstance(message, AIMessage)}
        kept = {message.text.strip() for message in own}
        watched = [each for each in self._ended() if is_within(namespace_of(each.task), namespace)]
        if any(each.passage.text not in kept for each in watched):
            kept.update(_texts_in({key: value for key, value in values.items() if key != "messages"}))
        step = _Step(replies, _first_id(values.get("messages", ())))
        before, self._last_steps[namespace] = self._last_steps.get(namespace, step), step
        node_added_reply = any(replies - before.replies)
        new_reply_was_kept = any(each.is_new and each.passage.text and each.passage.text in kept for each in watched)
        was_trimmed = step.first_id != before.first_id
        rejected, settled = [], []
        for each in watched:
            passage, was_in_messages = each.passage, each.in_messages_of == namespace
            broke_off = passage.message is None
            was_removed = was_in_messages and not was_trimmed
            was_replaced = not was_in_messages and (node_added_reply or new_reply_was_kept)
            if not broke_off and passage.text in kept:
                each.is_new, each.in_messages_of = False, namespace if passage.text in replies else None
            elif broke_off or passage.is_held or was_removed or was_replaced:
                rejected.append(each)
            else:
                settled.append(each)
        self._forget(settled)
        return self._forget(rejected)

    def task_wrote_nothing(self, task: str) -> list[Passage]:
        """A task ended without changing the state. Its complete replies stay shown; broken ones are rejected."""
        own = [each for each in self._ended() if each.task == task]
        return [passage for passage in self._forget(own) if passage.message is None]

    def tool_started(self) -> None:
        """Accept the text that came with a tool call, whatever the graph later does to its messages."""
        self._forget([each for each in self._ended() if not each.passage.is_held and _has_calls(each.passage)])

    def graph_failed(self, finished: set[str]) -> list[Passage]:
        """Reject held replies, and the complete replies of tasks that raised. Text that broke off stays shown."""
        whole = [each for each in self._ended() if each.passage.message is not None]
        raised = [each for each in whole if each.is_new and each.task.rpartition(":")[2] not in finished]
        return self._forget([each for each in whole if each.passage.is_held or each in raised])

    def graph_went_on(self) -> list[Passage]:
        """Reject the replies that broke off, since the graph has handled their errors or is about to ask again."""
        return self._forget([each for each in self._ended() if each.passage.message is None])

    def _is_same_agent(self, first: str, second: str) -> bool:
        return namespace_of(first) == namespace_of(second) and all(
            map(self._structure.is_agents_model, (first, second))
        )

    def _ended(self) -> list[_Watched]:
        return [each for each in self._watched if each.passage.has_ended]

    def _forget(self, gone: list[_Watched]) -> list[Passage]:
        self._watched = [each for each in self._watched if each not in gone]
        return [each.passage for each in gone]


def _has_calls(passage: Passage) -> bool:
    return passage.message is not None and bool(passage.message.tool_calls)


def _first_id(messages: Any) -> str | None:
    """The oldest message's id. It changes when history is trimmed, but not when a guard removes a reply."""
    return next((getattr(each, "id", None) for each in messages if not isinstance(each, SystemMessage)), None)


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, BaseMessage):
        yield value.text.strip()
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
