"""Takes a queued prompt back. Each function takes a locked conversation."""

from django.db.models import Max

from chat_scopes.models import Conversation, Message, Task, Turn
from chat_scopes.store import branches, files, turns

# The parent of a withdrawn prompt. No message has this id, so the prompt is on no branch and is no version of another.
NO_BRANCH = 0


def withdraw(conversation: Conversation, prompt: Message) -> None:
    """Erase a queued prompt, and close the gap that it leaves.

    An empty row stays. Its null position tells readers to drop the prompt, with no replay in the middle of an answer,
    and its `client_key` keeps a late repeat from storing the prompt again.
    """
    messages = Message.objects.filter(conversation=conversation)
    _renew_stop(conversation)
    if prompt.siblings and conversation.head_id == prompt.pk:
        _show_other_version(conversation, prompt)
    files.release(prompt)
    messages.filter(pk=prompt.pk).update(
        position=None,
        parent_id=NO_BRANCH,
        siblings=[],
        parts=[],
        text="",
        folded_text="",
        page=None,
        time_zone="",
        task=None,
        version=conversation.version,
    )
    messages.filter(parent_id=prompt.pk).update(parent_id=prompt.parent_id)
    if prompt.siblings:
        branches.link_siblings(conversation, prompt.parent_id)
    if prompt.position is None:
        return
    # One at a time and in order, because positions are unique after each row's update.
    later = list(branches.since(conversation, prompt.position).values_list("pk", flat=True))
    for position, pk in enumerate(later, prompt.position):
        messages.filter(pk=pk).update(position=position, version=conversation.version)
    if conversation.head_id == prompt.pk:
        conversation.head_id = prompt.parent_id
    conversation.length -= 1
    conversation.queued -= 1
    turns.call_off_steering(conversation)


def withdraw_runs(conversation: Conversation, task: Task) -> None:
    """Withdraw the prompts of a task that no turn has taken."""
    # Last first, so that withdrawing one does not change the position or the parent of those still to do.
    for prompt in task.messages.filter(status="queued").order_by("-pk"):
        withdraw(conversation, prompt)


def _show_other_version(conversation: Conversation, prompt: Message) -> None:
    """Without a current message in its place, nobody could reach the prompt's other versions."""
    others = Message.objects.filter(conversation=conversation, parent_id=prompt.parent_id).exclude(pk=prompt.pk)
    if last_shown := others.order_by("left_version", "pk").values_list("pk", flat=True).last():
        branches.select(conversation, last_shown, conversation.length - 1)
        prompt.position = None


def _renew_stop(conversation: Conversation) -> None:
    """Keep a stop that is under way newer than the queue.

    A queued prompt with a later version than the stop counts as sent after it, and is answered. The prompts that only
    move up get a later version too.
    """
    if newest := branches.queued(conversation).aggregate(version=Max("version"))["version"]:
        Turn.objects.filter(live_for=conversation, stop_version__gte=newest).update(stop_version=conversation.version)
