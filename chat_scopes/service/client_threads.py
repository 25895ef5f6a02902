"""Conversations for clients that make up their own ids for chats and messages, as the AI SDK's and AG-UI's do.

Such a client sends its whole copy of the chat, and may send it twice. Each call here takes only the newest prompt or
the responses from it, stores what is new, and returns the reply that the client should be shown.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from typing import Any
from uuid import UUID

from django.db import IntegrityError
from django.db.models import Q
from django.utils.translation import gettext as _

from chat_scopes.conf import conf
from chat_scopes.models import Conversation, Message
from chat_scopes.policy import roles, scopes
from chat_scopes.policy.users import CheckedUser
from chat_scopes.runtime import pacing
from chat_scopes.service import access, branching, decisions, file_transfers, paging, prompts, sending, stopping
from chat_scopes.service.access import ScopeRef
from chat_scopes.store import client_prompts, replies, turns
from chat_scopes.store.files import attachments, ids_in
from chat_scopes.store.replies import History, Reply
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.file_contents import Attachment, File
from chat_scopes.values.text import storable

# How stored messages are named to such clients. The prefix keeps these ids apart from those that a client makes up.
ID_PREFIX = "chat-scopes-"
STORED_ID = re.compile(ID_PREFIX + r"([0-9]{1,18})")


@dataclass(frozen=True, kw_only=True)
class Prompt:
    id: str
    text: str
    files: Sequence[File | str] = ()  # Each is new content, or the id of an upload.
    time_zone: str | None = None
    context: dict[str, Any] | None = None
    run_id: str = ""  # The client's name for this request, if it has one.
    repeat: bool = False  # Whether answering it again may run finished tool calls again.


@dataclass(frozen=True, kw_only=True)
class Response:
    """What the user said to a waiting call: `approved` and perhaps a `reason`, or the `answer` to a question."""

    tool_call_id: str
    approved: bool | None = None
    reason: str = ""
    answer: str | None = None


class Thread:
    """The chat that a user calls `name`. It has no `conversation` until its first prompt is stored."""

    def __init__(self, user: CheckedUser, kind: str, scope_id: str, name: str) -> None:
        self._user, self._name = user, name
        self.user_id = user.user.pk
        self._about = ScopeRef.named(kind, scope_id)
        self.conversation = self._find()
        self._key = self._key_in((self.conversation and self.conversation.first_kind) or kind)

    def readable(self) -> "Thread":
        """Return the thread if the user has access to its scope. Only `stop` does without this."""
        scopes.reach(self._user.user, self._about.kind, self._about.key)
        return self

    def client_id(self, prompt_id: str) -> str:
        """The `clientId` under which a prompt of this thread is stored. A client's own is unique only in its chat."""
        return _digest(self._key, prompt_id)

    def history(self, before: str | None = None) -> History:
        """The latest page of the current branch, or the one `before` a cursor. It is paid for before it is read."""
        if self.conversation is None:
            return History([], None)
        page = replies.span(self.conversation, paging.number(before))
        if reads := pacing.reads_in(page):
            pacing.REQUESTS.wait(self.user_id, reads)
        return replies.history(self.conversation, page)

    def running(self) -> Reply | None:
        turn = turns.live(self.conversation) if self.conversation else None
        return replies.of_turn(self.conversation, turn.uuid) if self.conversation and turn else None

    def stop(self, reason: str) -> bool:
        if self.conversation is None:
            self.readable()
            return False
        return stopping.force_unlock(self._user, self.conversation.uuid, reason=reason)

    def send(self, prompt: Prompt) -> Reply:
        """Store a prompt, unless it is stored."""
        if stored := self._stored(prompt):
            return replies.to_prompt(stored.conversation, stored.pk)
        with self._uploaded(prompt) as file_ids:
            try:
                posted = self._post(prompt, file_ids)
            except IntegrityError:  # Another request has just created the conversation.
                self.conversation = self._find()
                posted = self._post(prompt, file_ids)
        self.conversation = posted.conversation
        return replies.to_prompt(posted.conversation, posted.receipt.message.id)

    def edit(self, prompt: Prompt) -> Reply:
        """Like `send`, but a stored prompt with other text or files gets a new version."""
        stored = self._stored(prompt)
        if stored is None or (_is_same(stored, prompt) and client_prompts.is_last(stored)):
            return self.send(prompt)
        return self._branch_off(stored, prompt)

    def regenerate(self, prompt: Prompt, replacing: str | None = None) -> Reply:
        """Answer a prompt again. `replacing` is the id of the reply that the client wants to be rid of.

        The request is taken for a repeat if an answer is being written, or if a newer reply has replaced that one.
        """
        stored = self._stored(prompt)
        if stored is None:  # The request that should have stored it was refused, or never arrived.
            return self.send(prompt)
        if not (_is_same(stored, prompt) and client_prompts.is_last(stored)):
            return self._branch_off(stored, prompt)
        replaced = STORED_ID.fullmatch(replacing or "")
        if turns.live(stored.conversation) or (replaced and client_prompts.is_replaced(stored, int(replaced[1]))):
            return replies.to_prompt(stored.conversation, stored.pk)
        workflow_id = branching.retry(
            self._user, stored.conversation.uuid, repeat=prompt.repeat, run_key=self._run_key(prompt)
        )
        return replies.of_turn(stored.conversation, workflow_id)

    def run(self, prompt: Prompt, *, regenerate: bool) -> Reply:
        """For a client that does not say which it wants: edit if the text is new, retry a failure, or else send.

        A run that has been done already only gets its reply.
        """
        try:
            return self.earlier_run(prompt) or (self.regenerate(prompt) if regenerate else self._edit_or_send(prompt))
        except (IntegrityError, Refused):  # A copy of this request may have got there first.
            self.conversation = self._find()
            if reply := self.earlier_run(prompt):
                return reply
            raise

    def earlier_run(self, prompt: Prompt) -> Reply | None:
        """The reply of the run with this prompt's `run_id`, if there was one. Refuses a new prompt under an old id."""
        if not (self.conversation and prompt.run_id):
            return None
        added = client_prompts.added_by_run(self.conversation, self._run_key(prompt))
        if added is None:
            return None
        stored = self._stored(prompt)
        if stored is None or not _is_same(added if added.role == "user" else stored, prompt):
            raise Refused("conflict", _("This runId was used for another message."), field="runId")
        if added.role == "user":
            return replies.to_prompt(self.conversation, added.pk)
        return replies.of_turn(self.conversation, added.workflow_id)

    def respond(self, responses: list[Response]) -> Reply:
        """Pass on the responses that are not stored yet. Returns the reply that made the calls."""
        if self.conversation is None:
            raise denied()
        calls = [client_prompts.tool_call(self.conversation, response.tool_call_id) for response in responses]
        for call, response in zip(calls, responses, strict=True):
            if response.answer is not None:
                if call.state != "done":
                    decisions.answer(self._user, self.conversation.uuid, call.uuid, response.answer)
            elif call.approved != response.approved and (response.approved or call.state != "denied"):
                approved = bool(response.approved)
                decisions.decide(self._user, self.conversation.uuid, call.uuid, approved, reason=response.reason)
        return replies.of_turn(self.conversation, calls[-1].turn.uuid)

    def has_stored(self, prompt: Prompt) -> bool:
        return self._stored(prompt) is not None

    def _edit_or_send(self, prompt: Prompt) -> Reply:
        stored = self._stored(prompt)
        if stored and not _is_same(stored, prompt):
            return self._branch_off(stored, prompt)
        reply = self.send(prompt)
        if stored and reply.answers and reply.answers[-1].error and client_prompts.is_last(stored):
            return self.regenerate(prompt)
        return reply

    def _run_key(self, prompt: Prompt) -> str | None:
        return _digest(self._key, "run", prompt.run_id) if prompt.run_id else None

    def _key_in(self, kind: str) -> str:
        return _digest(str(self.user_id), kind, self._about.key, self._name)

    def _find(self) -> Conversation | None:
        own = roles.conversations_of(self._user.user).filter(kind=self._about.kind)
        # A conversation that was moved from another kind keeps the key that it got there.
        moved_from = own.filter(scope_key=self._about.key).exclude(first_kind="").values_list("first_kind", flat=True)
        named = Q(thread_key__in=[self._key_in(kind) for kind in (self._about.kind, *moved_from.distinct())])
        with suppress(ValueError):
            named |= Q(uuid=UUID(self._name), scope_key=self._about.key)
        found = own.filter(named).first()
        return access.read_by(self._user.user, found, found.role) if found else None

    @contextmanager
    def _uploaded(self, prompt: Prompt) -> Iterator[list[str]]:
        """The ids of the prompt's files. New ones that the block does not send are deleted again."""
        if len(prompt.files) > conf().MAX_FILES_PER_MESSAGE:
            raise file_transfers.too_many()
        file_ids, new_ids = [], []
        try:
            for file in prompt.files:
                if isinstance(file, File):
                    new_ids.append(file_transfers.receive(self._user, self._about, file.name, BytesIO(file.data)).id)
                file_ids.append(new_ids[-1] if isinstance(file, File) else file)
            yield file_ids
        finally:
            for file_id in new_ids:
                with suppress(Refused):  # It was sent.
                    file_transfers.discard(self._user, file_id)

    def _post(self, prompt: Prompt, file_ids: list[str]) -> sending.Posted:
        return sending.post(
            self._user,
            prompt.text,
            None if self.conversation else self._about,
            self.conversation.uuid if self.conversation else None,
            self.client_id(prompt.id),
            prompt.time_zone,
            context=prompt.context,
            files=file_ids,
            thread_key=self._key,
            run_key=self._run_key(prompt),
        )

    def _stored(self, prompt: Prompt) -> Message | None:
        """The current version of the prompt with this id. A client keeps the id when it edits a prompt."""
        if self.conversation is None:
            return None
        if ours := STORED_ID.fullmatch(prompt.id):
            return client_prompts.current_version(self.conversation, pk=int(ours[1]))
        key = prompts.client_fields(self._user.user, self.client_id(prompt.id))["client_key"]
        return client_prompts.current_version(self.conversation, client_key=key)

    def _branch_off(self, stored: Message, prompt: Prompt) -> Reply:
        with self._uploaded(prompt) as file_ids:
            workflow_id = branching.edit(
                self._user,
                stored.conversation.uuid,
                stored.pk,
                prompt.text,
                files=file_ids,
                run_key=self._run_key(prompt),
            )
        assert workflow_id  # Only an edit with a clientId may be a repeat, which starts no turn.
        return replies.of_turn(stored.conversation, workflow_id)


def nothing_to_do() -> Refused:
    sentence = _("The newest message holds neither a prompt nor a response to a waiting call.")
    return Refused("invalid_message", sentence, field="messages")


def _is_same(stored: Message, prompt: Prompt) -> bool:
    ids = ids_in(stored.parts)
    if stored.text.strip() != storable(prompt.text).strip() or len(ids) != len(prompt.files):
        return False
    held = attachments(stored.conversation_id, ids)
    return all(_is_same_file(held[key], sent) for key, sent in zip(ids, prompt.files, strict=True))


def _is_same_file(held: Attachment, sent: File | str) -> bool:
    """A file that is sent again as content has no id."""
    return held.size == len(sent.data) and held.read() == sent.data if isinstance(sent, File) else held.id == sent


def _digest(*names: str) -> str:
    return sha256(json.dumps(names).encode()).hexdigest()
