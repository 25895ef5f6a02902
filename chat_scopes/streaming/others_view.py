"""A streaming answer's events for all readers but its actor. They share these, so each is encoded once."""

from dataclasses import replace
from typing import Any

from chat_scopes.streaming.events import PartSet, TextAdded
from chat_scopes.values import privacy


class OthersView:
    def __init__(self) -> None:
        self._left_out: set[int] = set()  # The indexes of the parts that others do not get.

    def note(self, index: int, part: Any) -> None:
        if privacy.part_for_others(part) is None:
            self._left_out.add(index)

    def of(self, event: PartSet | TextAdded) -> PartSet | TextAdded | None:
        return event if isinstance(event, TextAdded) and not self._left_out else event.encoded(self._copy)

    def _copy(self, event: Any) -> Any:
        index = event.index - sum(gap < event.index for gap in self._left_out)
        if isinstance(event, TextAdded):
            return replace(event, index=index)
        part = privacy.part_for_others(event.part)
        return part and replace(event, index=index, part=part)
