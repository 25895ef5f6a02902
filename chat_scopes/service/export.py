"""A conversation's current branch as a file, in pieces, with only what a client may see."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from chat_scopes.models import Conversation
from chat_scopes.policy import scopes, users
from chat_scopes.service import access
from chat_scopes.service.access import ConversationId
from chat_scopes.store import transcript
from chat_scopes.values.file_contents import notice_of
from chat_scopes.values.joining import merged, open_fence
from chat_scopes.values.shapes import ChatMessage, ChatScopeInfo, FilePart, Part

ROWS = 100
# File systems allow 255, which leaves room for the suffix and a browser's " (1)".
NAME_BYTES = 240
# The last two are the zero-width non-joiner and joiner, which are part of spelling in Persian and Sinhala.
NAME_PUNCTUATION = "_,()'&+-\u200c\u200d"
# The states of messages and of tool calls.
STATES = {
    "queued": gettext_lazy("queued"),
    "streaming": gettext_lazy("streaming"),
    "running": gettext_lazy("running"),
    "awaiting_approval": gettext_lazy("awaiting approval"),
    "awaiting_answer": gettext_lazy("awaiting an answer"),
    "done": gettext_lazy("done"),
    "denied": gettext_lazy("denied"),
    "stopped": gettext_lazy("stopped"),
    "failed": gettext_lazy("failed"),
    "interrupted": gettext_lazy("interrupted"),
}


@dataclass(frozen=True, kw_only=True)
class Export:
    filename: str
    content_type: str
    pieces: Iterator[str]


def export(user: Any, conversation_id: ConversationId, format: Literal["markdown", "json"]) -> Export:
    reader = users.checked(user)
    conversation = access.find(reader, conversation_id)
    scope = scopes.reach(reader.user, conversation.kind, conversation.scope_key)
    about = scopes.get_kind(conversation.kind).describe(scope, reader.user)
    name = _file_name(conversation.title) or _file_name(about.title) or "conversation"
    if format == "json":
        return Export(filename=f"{name}.json", content_type="application/json", pieces=_json(conversation, about))
    pieces = _markdown(conversation, about)
    return Export(filename=f"{name}.md", content_type="text/markdown; charset=utf-8", pieces=pieces)


def _file_name(title: str) -> str:
    """Keep letters, digits and the marks that many scripts write their vowels with."""
    kept = (char if unicodedata.category(char)[0] in "LMN" or char in NAME_PUNCTUATION else " " for char in title)
    name = " ".join("".join(kept).split())
    return name.encode()[:NAME_BYTES].decode(errors="ignore").strip("- ")


def _json(conversation: Conversation, about: ChatScopeInfo) -> Iterator[str]:
    scope = json.dumps({"kind": conversation.kind, "id": about.id, "title": about.title}, ensure_ascii=False)
    yield f'{{"conversation": {transcript.info(conversation).model_dump_json()}, "scope": {scope}, "messages": ['
    for index, page in enumerate(transcript.pages(conversation, ROWS)):
        yield (",\n" if index else "\n") + ",\n".join(message.model_dump_json() for message in page)
    yield "\n]}\n"


def _markdown(conversation: Conversation, about: ChatScopeInfo) -> Iterator[str]:
    title = conversation.title or _("Conversation")
    yield f"# {_literal(title)}\n\n"
    yield _("About: %(object)s") % {"object": _literal(about.title)} + "\n"
    last: list[ChatMessage] = []  # A page's last message, which the next page may continue.
    for page in transcript.pages(conversation, ROWS):
        *whole, final = _joined([*last, *page])
        last = [final]
        if whole:
            yield "".join(map(_section, whole))
    yield from map(_section, last)


def _joined(messages: list[ChatMessage]) -> list[ChatMessage]:
    """An answer and its continuations become one message."""
    whole: list[ChatMessage] = []
    for message in messages:
        if message.continues and whole and whole[-1].role == "assistant":
            message = message.model_copy(update={"parts": merged(whole.pop().parts, message.parts)})
        whole.append(message)
    return whole


def _section(message: ChatMessage) -> str:
    who = _("Assistant") if message.author is None else _("You") if message.own else _literal(message.author.name)
    note = "" if message.status == "complete" else f" ({_state(message.status)})"
    body = _prompt(message) if message.role == "user" else [_part(part) for part in message.parts]
    if message.error:
        body.append(f"> {_literal(message.error.translated)}")
    return f"\n## {who}{note}\n\n" + "\n\n".join(body) + "\n"


def _prompt(prompt: ChatMessage) -> list[str]:
    files = [_file(part) for part in prompt.parts if part["type"] == "file"]
    # What a person typed is plain text in the chat, so it must not turn into Markdown here.
    return [*files, _fenced(prompt.text, "text")] if prompt.text.strip() else files


def _file(file: FilePart) -> str:
    label, notice = _("File"), notice_of(file)
    line = f"{label}: {file['name']} ({filesizeformat(file['size'])})"
    return "- " + _literal(f"{line}. {notice}" if notice else line)


def _part(part: Part) -> str:
    if part["type"] == "text":
        return part["text"].strip() + _closing_fence(part["text"])
    if part["type"] == "file":
        return _file(part)
    if part["type"] == "source":
        label = _("Source")
        return f"- {label}: [{_literal(part['title'] or part['url'])}](<{part['url']}>)"
    details = json.dumps({"input": part["input"], "output": part["output"]}, indent=2, ensure_ascii=False)
    state = _("approved, but not run") if part["state"] == "denied" and part["approved"] else _state(part["state"])
    label = _("Tool")
    return f"**{label}** {_literal(part['name'])}: {_literal(state)}\n\n{_fenced(details, 'json')}"


def _state(name: str) -> str:
    return str(STATES.get(name, name))


def _closing_fence(text: str) -> str:
    """An answer that was stopped inside a code block must not swallow the rest of the file."""
    fence = open_fence(text)
    return f"\n{fence}" if fence else ""


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _literal(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#&!|~])", r"\\\1", " ".join(text.split()))
