"""Tells the agent what became of its changes, where its call's result does not: after an undo, a crash or a Stop."""

from dataclasses import replace

from chat_scopes.models import Job, Message, Turn
from chat_scopes.store import batch_states
from chat_scopes.values.memory import Memory

OUTCOMES = {
    "undone": "The user has undone these changes of yours, so the data is as it was before them",
    "saved": "Your call was interrupted, but all of these changes were saved",
}
NOT_SAVED = "Your call was interrupted, and none of these changes was saved"


def with_reminders(memory: Memory, turn: Turn) -> tuple[Memory, list[str]]:
    """Put each reminder before the first prompt that was answered after its event, so that history stays the same.

    Also returns those that no earlier prompt has, for a turn that has no prompt of its own.
    """
    due = [(job.undone_after or job.message_id or 0, _reminder(job)) for job in batch_states.unknown_to_the_agent(turn)]
    if due and memory.summary:  # The summary was made of the prompts that had these.
        last = Message.objects.filter(conversation=turn.conversation_id, position=memory.summarised_through)
        due = [(after, text) for after, text in due if not last.filter(pk__gt=after).exists()]
    exchanges = list(memory.exchanges)
    for index, exchange in enumerate(exchanges):
        if exchange.prompt and (texts := [text for after, text in due if after < exchange.answer_id]):
            exchanges[index] = replace(exchange, prompt="\n\n".join([*texts, exchange.prompt]))
            due = [(after, text) for after, text in due if after >= exchange.answer_id]
    untold = [text for _after, text in due]
    return replace(memory, exchanges=exchanges, prompt=memory.prompt and "\n\n".join([*untold, memory.prompt])), untold


def _reminder(job: Job) -> str:
    changes = [
        " ".join(str(each) for each in (change["action"], change["table"], change["id"]) if each is not None)
        + (f" ({', '.join(field['name'] for field in change['fields'])})" if change["action"] == "change" else "")
        for change in job.batch["shown"]
    ]
    return f"[{OUTCOMES.get(job.change_state, NOT_SAVED)}: {'; '.join(changes)}.]"
