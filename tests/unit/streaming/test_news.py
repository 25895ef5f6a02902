import json
from uuid import uuid4

import pytest

from chat_scopes.store.leases import Checkpoint
from chat_scopes.streaming import news
from chat_scopes.streaming.channel_layer import GROUP
from chat_scopes.streaming.live_answer import LiveAnswer

ANSWER = {"conversation": "c", "workflow": "w", "message_id": 7}
SOURCE = {"type": "source", "url": "https://example.com", "title": "", "provenance": "page"}
SAMPLES = [
    news.Changed(conversation="c", version=3),
    news.Batch(**ANSWER, seq=1, edits=[news.Edit(index=0, text="é"), news.Edit(index=1, part=SOURCE)]),
    news.SnapshotWanted(**ANSWER),
    news.Snapshot(**ANSWER, seq=2, parts=[SOURCE]),
    news.StopWanted(workflow="w"),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.type)
def test_news_arrives_whole_whatever_a_later_release_adds(sample):
    envelope = json.loads(news.encode(sample))
    for fields in (envelope, envelope["news"], *envelope["news"].get("edits", ())):
        fields["added_later"] = [1]
    assert news.decode(news.encode(sample)) == news.decode(json.dumps(envelope)) == sample


@pytest.mark.parametrize(
    "text",
    [
        '{"version": 2, "news": {"type": "added_later"}}',
        '{"version": 3, "news": {"type": "stop_wanted", "workflow": "w"}}',
        '{"version": 2, "news": {"type": "changed"}}',
        '["Changed", 3]',
        "{",
        None,
    ],
)
def test_news_that_cannot_be_read_is_ignored(text):
    assert news.decode(text) is None


def test_the_first_release_does_not_hear_news_that_it_would_fail_on():
    assert GROUP.format(topic="stops") != "chat_scopes.stops"


@pytest.mark.parametrize("by", ["batch", "checkpoint"])
def test_a_live_part_of_an_unknown_type_leaves_no_gap(by):
    answer = LiveAnswer(uuid4(), uuid4(), 7)
    parts = [{"type": "hologram"}, {"type": "text", "text": "Hi"}, SOURCE]
    if by == "batch":
        edits = [news.Edit(index=0, part=parts[0]), news.Edit(index=1, text="Hi"), news.Edit(index=2, part=SOURCE)]
        answer.add(news.Batch(**ANSWER, seq=1, edits=edits))
    else:
        answer.repair(Checkpoint(1, parts))
    assert [(type(event).__name__, event.index) for event in answer.events_after(0)] == [
        ("TextAdded", 0),
        ("PartSet", 1),
    ]
    assert [part["type"] for part in answer.snapshot()] == ["text", "source"]
