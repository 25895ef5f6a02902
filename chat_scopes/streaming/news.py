"""The messages that travel on the bus, and their form between processes."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter


@dataclass(frozen=True, kw_only=True)
class Changed:
    """The stored conversation has reached this version."""

    type: Literal["changed"] = "changed"
    conversation: str
    version: int


@dataclass(frozen=True, kw_only=True)
class PartEdit:
    """Append `text` to the answer's part at this index, or set that `part`, which may be a text part too."""

    index: int
    text: str = ""
    part: dict[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class AboutAnswer:
    conversation: str
    workflow: str
    message_id: int


@dataclass(frozen=True, kw_only=True)
class Batch(AboutAnswer):
    """What was added to a streaming answer. `seq` counts an answer's batches from 1."""

    type: Literal["batch"] = "batch"
    seq: int
    edits: list[PartEdit]
    activity: str = ""


@dataclass(frozen=True, kw_only=True)
class SnapshotWanted(AboutAnswer):
    """Asks the process that writes an answer for a `Snapshot`."""

    type: Literal["snapshot_wanted"] = "snapshot_wanted"


@dataclass(frozen=True, kw_only=True)
class Snapshot(AboutAnswer):
    """A streaming answer as of batch `seq`, for a process that lacks the earlier batches."""

    type: Literal["snapshot"] = "snapshot"
    seq: int
    parts: list[dict[str, Any]]
    activity: str = ""


@dataclass(frozen=True, kw_only=True)
class StopWanted:
    type: Literal["stop_wanted"] = "stop_wanted"
    workflow: str
    steering: bool = False  # Stop only once no tool call is under way.


News = Changed | Batch | SnapshotWanted | Snapshot | StopWanted

_adapter: TypeAdapter[News] = TypeAdapter(Annotated[News, Field(discriminator="type")])


def encode(news: News) -> str:
    return json.dumps(_adapter.dump_python(news))


def decode(text: str) -> News:
    return _adapter.validate_python(json.loads(text))
