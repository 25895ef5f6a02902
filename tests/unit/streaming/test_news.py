import pytest

from chat_scopes.streaming import news

ANSWER = {"conversation": "c", "workflow": "w", "message_id": 7}
SOURCE = {"type": "source", "url": "https://example.com", "title": "", "provenance": "page"}
SAMPLES = [
    news.Changed(conversation="c", version=3),
    news.Batch(**ANSWER, seq=1, edits=[news.PartEdit(index=0, text="é"), news.PartEdit(index=1, part=SOURCE)]),
    news.SnapshotWanted(**ANSWER),
    news.Snapshot(**ANSWER, seq=2, parts=[SOURCE]),
    news.StopWanted(workflow="w"),
]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.type)
def test_news_arrives_whole(sample):
    assert news.decode(news.encode(sample)) == sample
