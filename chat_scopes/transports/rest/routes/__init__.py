"""The routes, by resource. Each hands its values to the service and holds no rule."""

from chat_scopes.transports.frontends import routes as frontends
from chat_scopes.transports.rest.operations import Operations
from chat_scopes.transports.rest.routes import (
    conversations,
    messages,
    scheduled_tasks,
    scopes,
    session,
    team,
    transfers,
    turns,
)

# Order matters: an object's key may hold slashes, so `scopes`, whose route ends in a key, would match the others too.
operations = Operations(
    operation
    for module in (frontends, session, conversations, messages, turns, scheduled_tasks, team, transfers, scopes)
    for operation in module.operations
)
