"""Sums up in a few hundred bytes what a reader holds of a streaming answer, and finds the events that it lacks.

A reader that polls may ask another process each time. Processes cut an answer into different events and render its
HTML at different moments, so a count of events would mean nothing to the next one. Digests of the content do.
"""

import json
import zlib
from typing import Any, NamedTuple

from django.utils.crypto import salted_hmac

from chat_scopes.streaming.events import ActivityChanged, Event, PartSet, TextAdded
from chat_scopes.streaming.live_answer import LiveAnswer
from chat_scopes.values.shapes import JoinedStream, RenderPatch

DIGEST = 8  # characters
# An answer changes near its end. So a trace has the digests of a text without this many of its last characters.
STEPS_BACK = (0, 8, 32, 128, 512, 2048, 8192, 32768)
BETWEEN_BLOCKS = "\0"  # No HTML holds it.
NO_TEXT: Any = {"text": "", "blocks": [], "upto": 0}


class Trace(NamedTuple):
    """Stands for a text, and tells roughly how much of its start another text shares."""

    length: int = 0
    digests: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, steps: int = len(STEPS_BACK)) -> "Trace":
        return cls(len(text), tuple(_digests(text, len(text), steps).values()))

    def shared_with(self, text: str) -> int:
        theirs = _digests(text, self.length, len(self.digests))
        return max((end for end, digest in theirs.items() if digest in self.digests and end <= len(text)), default=0)


class HeldText(NamedTuple):
    text: Trace = Trace()
    html: Trace = Trace()
    upto: int = 0

    @classmethod
    def of(cls, part: Any) -> "HeldText":
        return cls(Trace.of(part["text"], steps=1), Trace.of(BETWEEN_BLOCKS.join(part["blocks"])), part["upto"])

    def begins(self, part: Any) -> bool:
        return self.text.shared_with(part["text"]) == self.text.length

    def grow_to(self, part: Any) -> "tuple[JoinedStream, HeldText]":
        """What to append to reach a part that this text `begins`, and what is held then."""
        content, grown = part["text"][self.text.length :], HeldText.of(part)
        if part["upto"] <= self.upto:  # The reader's HTML is as far as this process's, or further.
            return {"content": content, "render": None}, self._replace(text=grown.text)
        html = BETWEEN_BLOCKS.join(part["blocks"])
        shared = self.html.shared_with(html)
        *whole_blocks, kept = html[:shared].split(BETWEEN_BLOCKS)
        patch: RenderPatch = {
            "start": len(whole_blocks),
            "keep": len(kept.encode("utf-16-le")) // 2,
            "blocks": html[shared:].split(BETWEEN_BLOCKS),
            "upto": part["upto"],
        }
        return {"content": content, "render": patch}, grown


class HeldAnswer(NamedTuple):
    """One text part is open: it is followed in detail, with the text that it is `joined` to. The others go whole."""

    seq: int
    activity: str
    outline: Trace
    open_index: int
    text: HeldText
    joined: HeldText

    @classmethod
    def of(cls, live: LiveAnswer, open_from: int = 0) -> "HeldAnswer":
        """What a reader holds who has been sent a snapshot."""
        parts, index = live.snapshot(), live.open_text(open_from)
        part = parts[index] if index >= 0 else NO_TEXT
        texts = HeldText.of(part), HeldText.of(part.get("joined", NO_TEXT))
        return cls(live.seq, live.activity, Trace.of(_outline(parts, index)), index, *texts)

    def catch_up(self, live: LiveAnswer) -> "tuple[list[Event], HeldAnswer]":
        """The events that bring the reader to this process's copy of the answer, and what it holds after them."""
        if live.seq < self.seq:
            return [], self
        parts: list[Any] = live.snapshot()
        held = HeldAnswer.of(live, self.open_index)
        unchanged = self.outline.shared_with(_outline(parts, self.open_index)) // DIGEST
        events: list[Event] = []
        for index, part in enumerate(parts):
            if start := self._start_of(index, part):
                own, text = start[0].grow_to(part)
                together, joined = start[1].grow_to(part.get("joined", NO_TEXT))
                joins = together if any(together.values()) else None
                if any(own.values()) or joins:
                    events.append(
                        TextAdded(**live.ids, index=index, text=own["content"], render=own["render"], joined=joins)
                    )
                if index == held.open_index:
                    held = held._replace(text=text, joined=joined)
            elif index >= unchanged or index in (self.open_index, held.open_index):
                events.append(PartSet(**live.ids, index=index, part=part))
        if live.activity != self.activity:
            events.append(ActivityChanged(**live.ids, activity=live.activity or None))
        return events, held

    def _start_of(self, index: int, part: Any) -> tuple[HeldText, HeldText] | None:
        """What the reader has of a text part and of its joined text, if they can be appended to."""
        if index >= self.outline.length // DIGEST:
            return (HeldText(), HeldText()) if part.get("text") else None
        if index == self.open_index and self.text.begins(part) and self.joined.begins(part.get("joined", NO_TEXT)):
            return self.text, self.joined
        return None


def _outline(parts: list[Any], open_index: int) -> str:
    """A checksum of each part. HTML is left out, since it differs between processes, and so is the open text."""
    contents = ["" if index == open_index else part.get("text", part) for index, part in enumerate(parts)]
    return "".join(f"{zlib.crc32(json.dumps(content, sort_keys=True).encode()):0{DIGEST}x}" for content in contents)


def _digests(text: str, length: int, steps: int) -> dict[int, str]:
    """By where each start of the text ends. They are keyed, so that a cursor tells its holder nothing."""
    digests, start, mac = {}, 0, salted_hmac(__name__, "", algorithm="sha256")
    for end in (length - back for back in reversed(STEPS_BACK[:steps]) if back < length):
        mac.update(text[start:end].encode())
        digests[end], start = mac.hexdigest()[:DIGEST], end
    return digests
