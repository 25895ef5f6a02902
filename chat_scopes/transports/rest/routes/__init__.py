"""The routes, by resource. Each hands its values to the service and holds no rule."""

from chat_scopes.transports.frontends import routes as frontends
from chat_scopes.transports.rest.endpoint import Operations
from chat_scopes.transports.rest.routes import conversations, messages, scopes, session, tasks, transfers, turns

# An object's key may hold slashes, so a route that ends in one would match the longer ones too, and comes after them.
operations = Operations(
    operation
    for module in (frontends, session, conversations, messages, turns, tasks, transfers, scopes)
    for operation in module.operations
)
