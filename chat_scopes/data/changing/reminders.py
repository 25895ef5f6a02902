"""Tells the agent what became of its changes, where its call's result does not: after an undo, a crash or a Stop."""

from dataclasses import replace

from chat_scopes.models import Job, Message, Turn
from chat_scopes.store import batch_states
from chat_scopes.values.memory import Exchange, Memory

OUTCOMES = {
    "undone": "The user has undone these changes of yours, so the data is as it was before them",
    "saved": "Your call was interrupted, but all of these changes were saved",
    "saving": "Your call was interrupted. Read the rows to find out whether these changes were saved",
}
NOT_SAVED = "Your call was interrupted, and none of these changes was saved"


def with_reminders(memory: Memory, turn: Turn) -> tuple[Memory, list[str]]:
    """Add each reminder as a note before the first prompt that was answered after its event, so history stays the same.

    A turn that has no prompt of its own also gets those that no earlier prompt follows.
    """
    due = [(job.undone_after or job.message_id or 0, job) for job in batch_states.unknown_to_the_agent(turn)]
    if due and memory.summary:  # The summary was made of the exchanges that had these.
        last = Message.objects.filter(conversation=turn.conversation_id, position=memory.summarised_through)
        due = [(after, job) for after, job in due if not last.filter(pk__gt=after).exists()]
    exchanges: list[Exchange] = []
    for exchange in memory.exchanges:
        if exchange.prompt:
            exchanges += [_note(job, exchanges, memory) for after, job in due if after < exchange.answer_id]
            due = [(after, job) for after, job in due if after >= exchange.answer_id]
        exchanges.append(exchange)
    if memory.prompt:
        exchanges, due = [*exchanges, *(_note(job, exchanges, memory) for _after, job in due)], []
    return replace(memory, exchanges=exchanges), [_reminder(job) for _after, job in due]


def _note(job: Job, earlier: list[Exchange], memory: Memory) -> Exchange:
    """It has no message, so a summary that ends with it is stored as if it ended just before."""
    return Exchange(
        prompt=_reminder(job),
        parts=[],
        answer_id=earlier[-1].answer_id if earlier else job.message_id or 0,
        position=earlier[-1].position if earlier else memory.summarised_through or 0,
        trigger=Turn.Trigger.MESSAGE,
        turn_status=Turn.Status.COMPLETED,
        stored_state="",
        message_count=0,
    )


def _reminder(job: Job) -> str:
    changes = [
        " ".join(str(each) for each in (change["action"], change["table"], change["id"]) if each is not None)
        + (f" ({', '.join(field['name'] for field in change['fields'])})" if change["action"] == "change" else "")
        for change in job.batch["shown"]
    ]
    return f"[{OUTCOMES.get(job.change_state, NOT_SAVED)}: {'; '.join(changes)}.]"
