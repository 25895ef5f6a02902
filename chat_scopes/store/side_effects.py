"""What the last answers of a branch have done, which decides whether they may be dropped or run again."""

from django.db.models import Q

from chat_scopes.models import Conversation, Job
from chat_scopes.store import branches
from chat_scopes.values.memory import State
from chat_scopes.values.shapes import WAITING


def acted_since(conversation: Conversation, position: int) -> bool:
    """Whether an answer from this position on ran a tool, or finished a step of a graph.

    A call that was interrupted or raised counts, since it may have had its effect.
    """
    turns = branches.since(conversation, position).filter(role="assistant").values("turn")
    never_ran = Q(is_question=True) | Q(state__in=WAITING) | Q(failure__in=("denied", "bad_arguments"))
    if Job.objects.filter(conversation=conversation, type="tool", turn__in=turns).exclude(never_ran).exists():
        return True
    state = _last_state(conversation, position)
    return bool(state and state.has_steps)


def would_repeat_calls(conversation: Conversation) -> bool:
    """Whether the agent, if it carried on the last reply, might run one of that reply's tool calls again."""
    prompts = branches.taken(conversation).filter(role="user")
    state = _last_state(conversation, prompts.values_list("position", flat=True).last() or 0)
    return bool(state and state.repeats_calls)


def _last_state(conversation: Conversation, position: int) -> State | None:
    answers = branches.since(conversation, position).filter(role="assistant").exclude(turn__history="")
    return State.loads(answers.values_list("turn__history", flat=True).last() or "")
