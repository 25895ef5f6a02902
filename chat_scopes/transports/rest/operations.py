"""How a route is declared: as a typed function, which is both served and described in OpenAPI."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, get_type_hints
from uuid import UUID

from chat_scopes.values.shapes import Shape

CONVERSATION = "conversations/<uuid:conversation_id>/"
SCOPE = "<slug:kind>/scopes/<path:scope_id>/"


@dataclass(frozen=True)
class Upload:
    name: str
    content: IO[bytes]


@dataclass(frozen=True)
class Operation:
    """Its function takes `user`, the route's values, and any that it names of `request`, `query`, `body`, `upload`."""

    method: str
    route: str
    status: int
    function: Callable[..., Any]
    large_body: bool = False  # Its clients send a whole chat with its files, so `MAX_REQUEST_BYTES` is the limit.
    paced: bool = False  # It reads many rows, so it counts toward `MAX_READS_PER_SECOND`.

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.function)


class Operations(list[Operation]):
    def route(
        self, method: str, pattern: str, status: int = 200, *, large_body: bool = False, paced: bool = False
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        def register(function: Callable[..., Any]) -> Callable[..., Any]:
            self.append(Operation(method, pattern, status, function, large_body, paced))
            return function

        return register


class Paging(Shape):
    before: str | None = None


class Search(Paging):
    q: str = ""


class Started(Shape):
    workflow_id: UUID | None
