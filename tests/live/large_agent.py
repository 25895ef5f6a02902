"""An agent whose turns are too large for MariaDB's default `max_allowed_packet`, and a script that runs them."""

import json
from random import Random

from django.contrib.auth.models import User
from pydantic_ai import Agent, BinaryContent, ToolReturn

from chat_scopes import service
from chat_scopes.models import Turn
from chat_scopes.store import leases
from chat_scopes.store.database import with_connection
from chat_scopes.testing import ScriptedModel, call
from tests.site.workshop.models import Project

model = ScriptedModel(*(call("look", seed=seed) for seed in range(6)), "Seen.", "Still.", call("hoard"), "Never.")
agent = Agent(model)


@agent.tool_plain
def look(seed: int) -> BinaryContent:
    return BinaryContent(Random(seed).randbytes(2_100_000), media_type="image/png")


@agent.tool_plain
def hoard() -> ToolReturn:
    return ToolReturn("Kept.", metadata=['"' * 1000] * 5000)  # It passes the limit only once it is escaped.


def main():
    user, project = User.objects.create(username="hoarder"), Project.objects.create(name="Large")
    project.members.add(user)
    where, answers = {"scope": project}, []
    for prompt in ("Look.", "And now?", "Hoard."):
        where = {"conversation_id": service.send(user, prompt, **where).conversation_id}
        answers.append(service.wait(user, **where, timeout=25).status)
    images = sum(len(getattr(part, "files", ())) for message in model.requests[7] for part in message.parts)
    print(json.dumps([answers, images, beat(Turn.objects.filter(conversation__owner=user, status="completed"))]))


def beat(turns):
    """A heartbeat whose drafts fit a statement each, but not together. Returns the batch that is saved of each."""
    keys = list(turns.values_list("pk", flat=True))
    turns.update(status="running")
    drafts = dict.fromkeys(keys, leases.Checkpoint(1000, ["x" * 9_000_000]))
    pulses = with_connection(lambda: leases.beat(drafts))
    Turn.objects.filter(pk__in=keys).update(status="completed", draft=[])
    return [pulse.saved_seq for pulse in pulses.values()]
