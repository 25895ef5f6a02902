"""What the routes of several resources share."""

from uuid import UUID

from chat_scopes.values.shapes import Shape

CONVERSATION = "conversations/<uuid:conversation_id>/"
SCOPE = "<slug:kind>/scopes/<path:scope_id>/"


class Paging(Shape):
    before: str | None = None


class Search(Paging):
    q: str = ""


class Started(Shape):
    workflow_id: UUID | None
