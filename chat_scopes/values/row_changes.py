"""Changes to the site's rows: as a model asks for them, as a user sees them, and as they are kept with their call."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict

# The key under which an approval's metadata holds a `ChangeBatch`.
BATCH_KEY = "chat_scopes.batch"

Action = Literal["change", "add", "delete"]
# "saving" is only for rows in another database than the chat's. A crash between the two commits leaves it so.
ChangeState = Literal["proposed", "saving", "saved", "not_saved", "undone"]


@with_config(extra="forbid")
class RowChange(TypedDict):
    table: str
    action: Action
    id: NotRequired[Annotated[int | str | None, Field(description="The row's primary key. Leave it out to add a row.")]]
    values: NotRequired[Annotated[dict[str, Any] | None, Field(description="Only the fields that change, by name.")]]


class ShownField(TypedDict):
    """The values are in the site's words. An empty one is null."""

    name: str
    label: str
    before: str | None
    after: str | None


class DeletedRows(TypedDict):
    """The rows of one model that go with a deletion. `titles` names the first few that the user may see."""

    label: str
    count: int
    titles: list[str]


class ShownChange(TypedDict):
    """An added row has no `id` until it is saved. From then on, `after` is what was really stored."""

    table: str
    action: Action
    id: int | str | None
    title: str
    label: str
    url: str | None
    fields: list[ShownField]
    deletes: list[DeletedRows]


class Step(TypedDict):
    """A change, with a digest of what must still hold for it to be saved: the row's values, and what goes with it."""

    change: RowChange
    digest: str


class ChangeBatch(TypedDict):
    """The changes of one call. Only `shown` and `undoable` reach a client."""

    steps: list[Step]
    time_zone: str
    shown: list[ShownChange]
    # The other rows whose names `shown` has: their keys, by their model's label.
    named_rows: dict[str, list[int | str]]
    undoable: bool
    undo_steps: list[Step]
