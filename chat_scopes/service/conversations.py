"""Reading and managing one conversation."""

from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from chat_scopes.models import Conversation, HandOver, Job, Member, Message
from chat_scopes.policy import model_choices, users
from chat_scopes.policy.scopes import get_kind, reach
from chat_scopes.rendering import page_with_html
from chat_scopes.rendering.cards import page_with_cards, tools_of
from chat_scopes.runtime import process
from chat_scopes.service import access, taking_over
from chat_scopes.service.access import ConversationId
from chat_scopes.service.paging import number, page_by_id
from chat_scopes.service.starting import check_idle, check_only_own_leave
from chat_scopes.service.stopping import stop
from chat_scopes.store import branches, deletion, locking, members, transcript
from chat_scopes.values.errors import Refused, denied
from chat_scopes.values.shapes import ChatMessage, ConversationDetail, JobInfo, Page
from chat_scopes.values.text import storable
from chat_scopes.values.titles import MAX_TITLE

ACTIVITY_PAGE = 100


def describe(user: Any, conversation_id: ConversationId) -> ConversationDetail:
    reader = users.checked(user)
    return _detail(reader.user, access.readable(reader, conversation_id))


def replay(user: Any, conversation_id: ConversationId, *, before: str | None = None) -> Page[ChatMessage]:
    """The latest page of the current branch, oldest first. Pass a page's `next` as `before` to go back."""
    reader = users.checked(user)
    conversation = access.readable(reader, conversation_id)
    page = transcript.page(conversation, number(before))
    with process.current().limiter.rendering(reader.user.pk):
        page = page_with_html(page)
    return page_with_cards(page, tools_of(conversation.kind))


def activity(user: Any, conversation_id: ConversationId, *, before: str | None = None) -> Page[JobInfo]:
    conversation = access.readable(user, conversation_id)
    jobs = Job.objects.filter(conversation=conversation).select_related("turn").defer("turn__history", "turn__draft")
    return page_by_id(jobs, before, ACTIVITY_PAGE, partial(transcript.job_info, conversation.reader))


def rename(user: Any, conversation_id: ConversationId, title: str) -> ConversationDetail:
    owner = users.checked(user)
    owned = access.readable(owner, conversation_id, role="owner")
    title = " ".join(storable(title).split())
    if not 0 < len(title) <= MAX_TITLE:
        raise Refused(
            "invalid_message", _("A title has 1 to %(count)d characters.") % {"count": MAX_TITLE}, field="title"
        )
    with locking.changing(owned.pk) as conversation:
        conversation.title, conversation.title_is_custom = title, True
    conversation.owner, conversation.reader = owned.owner, owned.reader
    return _detail(owner.user, conversation)


def select(user: Any, conversation_id: ConversationId, message_id: int) -> None:
    """Make this version of a prompt or an answer the current one."""
    found = access.readable(user, conversation_id, role="writer")
    with locking.changing(found.pk) as conversation:
        conversation.reader = found.reader
        messages = Message.objects.filter(conversation=conversation).only("position", "parent_id")
        message = messages.filter(pk=message_id).first()
        if message is None:
            raise denied()
        check_idle(conversation)
        if message.position is not None:
            return
        current = messages.filter(parent_id=message.parent_id, position__isnull=False).first()
        if current is None or current.position is None:
            raise Refused("conflict", _("That message is no version of one on the current branch."))
        check_only_own_leave(conversation, current.position)
        branches.select(conversation, message.pk, current.position)


def clear(user: Any, conversation_id: ConversationId) -> None:
    """Empty the conversation, the model's history included. Its id, its tasks and a title that the user set stay."""
    owned = access.readable(user, conversation_id, role="owner")
    stop(owned, "cleared")
    with locking.changing(owned.pk) as conversation:
        deletion.empty([conversation.pk])
        conversation.head_id, conversation.length, conversation.queued = None, 0, 0
        conversation.epoch += 1
        conversation.unread = conversation.has_live_turn = conversation.may_have_notes = False
        Member.objects.filter(conversation=conversation).update(unread=False)
        if conversation.agent_paused:
            HandOver.objects.filter(conversation=conversation).update(reason="")
        conversation.title = conversation.title if conversation.title_is_custom else ""


def delete(user: Any, conversation_id: ConversationId) -> None:
    owned = access.owned(user, conversation_id)
    stop(owned, "deleted")
    deletion.remove(Conversation.objects.filter(pk=owned.pk))


def _chosen_model(user: Any, conversation: Conversation) -> str | None:
    """The user's last choice, if it is still offered to them."""
    kind = conversation.kind
    if not (get_kind(kind).settings.MODELS and (name := members.chosen_model(conversation, user.pk))):
        return None
    return name if name in model_choices.offered(kind, reach(user, kind, conversation.scope_key), user) else None


def _detail(user: Any, conversation: Conversation) -> ConversationDetail:
    kind = get_kind(conversation.kind)
    paused = taking_over.states(user, [conversation.pk] if conversation.agent_paused else [])
    return ConversationDetail(
        **dict(transcript.info(conversation)),
        **paused.get(conversation.pk, {}),
        kind=kind.name,
        scope_id=kind.scope_id(conversation.scope_key),
        role=conversation.reader.role,
        model=_chosen_model(user, conversation),
        shared=conversation.member_count > 0,
        shareable=bool(kind.settings.SHARE_WITH),
    )
