"""A reader that asks several processes in turn, each with its own copy of an answer and its own delay."""

import json
import random
from itertools import count
from types import SimpleNamespace
from uuid import uuid4

import pytest

from chat_scopes.store.leases import Checkpoint
from chat_scopes.streaming import live_answer
from chat_scopes.streaming.held_answer import HeldAnswer
from chat_scopes.streaming.live_answer import LiveAnswer
from chat_scopes.transports import frames
from tests.support.transcript import Transcript

WORDS = ["word ", "**bold", "** ", "😀 ", "\n\n", "\n- item", "\n```\n", "| a | b |\n", "|-|-|\n", "<b> ", "1."]
IDS = uuid4(), uuid4(), 1


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each look at it is 0.1 seconds later, so that HTML is due at some calls and not at others."""
    monkeypatch.setattr(live_answer, "time", SimpleNamespace(monotonic=count(step=0.1).__next__))


class Reader(Transcript):
    def __init__(self):
        super().__init__()
        self.conversation, self.turn = map(str, IDS[:2])
        self.held[1] = {"status": "streaming", "parts": [], "activity": None}
        self.parts, self.holds, self.received = self.held[1]["parts"], HeldAnswer.of(LiveAnswer(*IDS)), 0

    def ask(self, live):
        events, self.holds = self.holds.catch_up(live)
        assert len(json.dumps(self.holds)) < 600
        for text in (text for event in events for text in frames.encode(event)):
            self.received += len(text)
            self.apply(json.loads(text))
        return events


def history(rng):
    """The checkpoints of an answer with text, sources, calls that change, and text that is taken back."""
    parts, text_at = [], None
    for seq in range(1, 80):
        parts, chance = list(parts), rng.random()
        calls = [index for index, part in enumerate(parts) if part["type"] == "tool"]
        if chance < 0.06:
            text_at = None
            call = {"toolCallId": "c", "jobId": "j", "name": "n", "state": "running", "input": {}, "output": None}
            blank = dict.fromkeys(("failure", "approved", "label", "html"))
            parts.append({"type": "tool", "attempts": 1, "truncated": False} | call | blank)
        elif chance < 0.12 and calls:
            index = rng.choice(calls)
            parts[index] = parts[index] | {"state": "done", "output": seq}
        elif chance < 0.18:
            parts.append({"type": "source", "url": f"https://a.example/{seq}", "title": "A", "provenance": "page"})
        elif text_at is None:
            lead = {"lead": "It broke off in **the"} if not parts and rng.random() < 0.5 else {}
            text_at, parts = len(parts), [*parts, {"type": "text", "text": "So ", **lead}]
        else:
            text = parts[text_at]["text"]
            parts[text_at] = parts[text_at] | {"text": text[:-9] if chance < 0.22 else text + rng.choice(WORDS)}
        yield Checkpoint(seq, parts, rng.choice(["", "", "thinking"]))


def without_html(parts):
    return [part.get("text", part) for part in parts]


@pytest.mark.parametrize("seed", range(25))
def test_the_reader_has_the_newest_text_that_it_was_told_and_html_that_some_process_made(seed):
    rng, reader, checkpoints, made = random.Random(seed), Reader(), [], {("", ())}
    processes = [LiveAnswer(*IDS) for _ in range(3)]
    for checkpoint in history(rng):
        checkpoints.append(checkpoint)
        if rng.random() < 0.1:
            processes[0] = LiveAnswer(*IDS)
        live, newest = rng.choice(processes), reader.holds.seq
        live.repair(rng.choice(checkpoints[-4:]))
        live.render()
        made |= {(index, tuple(text["blocks"])) for index, text in texts(live.snapshot())}
        reader.ask(live)
        told = checkpoints[max(newest, live.seq) - 1]
        assert without_html(reader.parts) == without_html(told.parts)
        assert reader.held[1]["activity"] == (told.activity or None)
        assert {(index, tuple(text["blocks"])) for index, text in texts(reader.parts) if text.get("blocks")} <= made
        if live.seq >= newest:
            assert joined(reader.parts) == joined(live.snapshot())
        assert reader.ask(live) == []


def texts(parts):
    own = [(index, part) for index, part in enumerate(parts) if part["type"] == "text"]
    return own + [(-1, part["joined"]) for _, part in own if "joined" in part]


def joined(parts):
    return "".join(part["joined"]["text"] for part in parts if "joined" in part)


@pytest.mark.parametrize("piece", ["one long paragraph ", "- an item of a list\n", "A **short** paragraph.\n\n"])
def test_bytes_are_linear_in_the_answer(piece):
    reader, processes, received = Reader(), [LiveAnswer(*IDS), LiveAnswer(*IDS)], []
    for seq in range(1, 121):
        processes[seq % 2].repair(Checkpoint(seq, [{"type": "text", "text": piece * 5 * seq}]))
        reader.ask(processes[seq % 2])
        received.append(reader.received)
    assert reader.parts[0]["upto"] > len(piece) * 500
    assert received[-1] < 2.2 * received[59]
