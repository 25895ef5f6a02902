"""Odd frames over a real socket: each is refused or answered, and the socket lives on."""

import json
import random
import uuid

import pytest

from tests.docs.manual import first_column

# Few frames each, since a socket reads `scopeId` only until it is bound.
SOCKETS, FRAMES_EACH = 40, 6
ANSWERS = {"message": "message", "load_conversation": "history_complete", "force_unlock": "unlocked", "ping": "pong"}
REFUSALS = {"invalid_message", "scope_required", "access_denied", "too_large", "rate_limited"}
KEYS = ["type", *["scopeId"] * 3, "conversationId", "content", "reason", "clientId", "scope_id", "", "\ud800"]
ODD = [
    *(None, True, False, 0, -1, 1.5, 2**31, 2**63, -(2**63) - 1, 10**400, float("nan"), float("inf")),
    *("", " ", "\0", "\ud800", "a\udfffb", "\u202e", "😀" * 70, "١٢", "1e3", "0x1", "1_0", " 1", "9" * 5000),
    *("'; --", "%s", "{0}", "<b>", "x" * 65, "x" * 300, "x" * 100_001, str(uuid.UUID(int=0)), "f" * 32),
    *([], {}, [[]], ["\ud800"], {"\0": "\ud800"}, {"type": "ping"}, *ANSWERS),
]
RAW = ["", "null", "[]", "1", '"ping"', "{", "\ufeff{}", "[" * 50_000, '{"a":' * 5000, '{"scopeId":' + "9" * 5000 + "}"]


def odd_frame(chance, scope, conversation):
    frame = {"type": chance.choice(list(ANSWERS)), "scopeId": scope, "content": "Hello"}
    if chance.random() < 0.6:
        frame["conversationId"] = conversation
    for key in chance.sample(KEYS, chance.choice([1, 1, 2, 3])):
        if chance.random() < 0.2:
            frame.pop(key, None)
        else:
            frame[key] = chance.choice(ODD)
    text = json.dumps(frame)
    at = int(chance.random() * len(text))
    damaged = [text[:at], text[:at] + chance.choice('"\\{}[],:\0é') + text[at + 1 :], text.encode(), chance.choice(RAW)]
    return chance.choice(damaged) if chance.random() < 0.25 else text


def replies_to(socket, frame):
    """Frames are handled in order, so the refusal of a marked one closes the replies to the one before it."""
    socket.send(frame)
    socket.send(json.dumps({"type": "unknown", "clientId": "the mark"}))
    replies = []
    while (reply := json.loads(socket.recv(30))).get("clientId") != "the mark":
        replies.append(reply)
    return replies


@pytest.mark.parametrize("kind", ["project", "notebook", "topic"])
def test_every_frame_is_refused_or_answered(alice, kind):
    chance, outcomes, known = random.Random(kind), set(), first_column("protocol.md", "Server frames")
    first = alice.tab(kind=kind)
    first.ask("Hello")
    for _ in range(SOCKETS):
        tab = alice.tab(kind=kind)
        for _ in range(FRAMES_EACH):
            frame = odd_frame(chance, tab.scope, first.conversation)
            replies = replies_to(tab.socket, frame)
            story = f"{frame[:300]!r} got {str(replies)[:1000]}"
            refusals = [reply["status"] for reply in replies if reply["type"] == "error" and not reply["workflowId"]]
            assert all(reply["type"] in known for reply in replies), story
            if refusals:
                assert len(refusals) == 1 and refusals[0] in REFUSALS, story
            else:
                assert ANSWERS[json.loads(frame)["type"]] in [reply["type"] for reply in replies], story
            outcomes.update(refusals or [json.loads(frame)["type"]])
        tab.close()
    assert outcomes >= {*ANSWERS, "invalid_message", "access_denied"}
