"""The channel layer makes other processes prompt. Nothing else depends on it."""

from contextlib import suppress

import pytest

from tests.site.settings import INSTALLED_APPS
from tests.support.script import Call, spoken, words
from tests.support.services import Redis
from tests.support.site import Site
from tests.support.transcript import essence
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def redis():
    with Redis() as own:
        yield own


@pytest.fixture(scope="module")
def site(tmp_path_factory, provider, redis):
    with Site(tmp_path_factory.mktemp("layer"), provider, redis=redis) as site:
        yield site


@pytest.fixture(scope="module")
def servers(site):
    return [server.start() for server in [site.server(wait=False), site.server(wait=False)]]


def layer(backend, **config):
    return {"CHANNEL_LAYERS": {"default": {"BACKEND": backend, "CONFIG": config}}}


def two_tabs(person, server):
    near = person.tab()
    near.ask("x")
    return near, person.tab(server).load(near.conversation)


def listeners(redis, conversation):
    with redis.client() as client:
        return sum(
            count for name in client.pubsub_channels(f"*{conversation}*") for _, count in client.pubsub_numsub(name)
        )


def crosses_the_layer(site, near, far, provider):
    """Whether streamed text reaches the far tab while nothing can be saved, so that no poll can have brought it."""
    first, second = provider.gate(), provider.gate()
    near.say(provider.script("Saved", first, " and unsaved", second))
    for tab in (near, far):
        tab.expect("connected")
        tab.wait(lambda tab=tab: tab.text == "Saved")
    with site.write_lock():
        first.open()
        near.wait_for_text("unsaved")
        with suppress(TimeoutError):
            far.wait(lambda: "unsaved" in far.text, timeout=5)
        crossed = "unsaved" in far.text
    second.open()
    assert near.ending() == far.ending() == "completed"
    return crossed


def test_a_process_subscribes_once_and_only_while_it_has_a_tab(site, servers, redis, join, provider):
    person = join(servers[0])
    near, far = two_tabs(person, servers[1])
    more = [person.tab(servers[1]).load(near.conversation) for _ in range(3)]
    eventually(lambda: listeners(redis, near.conversation) == 2)
    eventually(lambda: crosses_the_layer(site, near, far, provider))
    for tab in (far, *more):
        tab.close()
    eventually(lambda: listeners(redis, near.conversation) == 1)


def publishes(redis):
    with redis.client() as client:
        return client.info("commandstats").get("cmdstat_publish", {"calls": 0})["calls"]


def test_text_is_not_published_while_no_other_process_follows_it(servers, redis, join, provider):
    near, gate = join(servers[0]).tab(), provider.gate()
    near.say(provider.script(gate, *words(30, 0.06))).expect("connected")
    eventually(lambda: listeners(redis, near.conversation) == 1)
    before = publishes(redis)
    gate.open()
    assert near.ending() == "completed"
    # The turn's end and its title are published; its 30 batches are not.
    assert eventually(lambda: publishes(redis) - before) < 10


def test_a_process_that_asks_late_is_sent_the_text_so_far_and_the_rest(site, servers, redis, join, provider):
    """The far server never polls the database, so it depends on the layer for what it has missed."""
    apps = [*INSTALLED_APPS, "tests.drill.sabotage.Sabotage"]
    with site.server(settings={"INSTALLED_APPS": apps, "DRILL_WITHOUT": "repair"}) as late:
        near, far = two_tabs(join(servers[0]), late)
        eventually(lambda: listeners(redis, near.conversation) == 2)
        site.pause_between_writes(late)
        near.say(provider.script("Early", gate := provider.gate(), " and late", provider.gate())).wait_for_text("Early")
        late.resume()
        far.wait_for_text("Early")
        gate.open()
        far.wait_for_text("Early and late")
        assert near.stop().ending() == far.ending() == "stopped"


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("pause", "resume")])
def test_everything_works_while_redis_is_down_and_the_layer_recovers(site, servers, redis, join, provider, fault, cure):
    person, gate = join(servers[0]), provider.gate()
    near, far = two_tabs(person, servers[1])
    near.say(provider.script("Before", gate, " and after."))
    far.wait_for_text("Before")
    getattr(redis, fault)()
    try:
        gate.open()
        assert (far.ending(), far.text) == (near.ending(), "Before and after.")
        near.say(provider.script("Endless", provider.gate())).wait_for_text("Endless")
        late = person.tab(servers[1]).load(near.conversation)
        late.wait_for_text("Endless")
        assert [tab.ending() for tab in (late.stop(), near, far)] == ["stopped"] * 3
    finally:
        getattr(redis, cure)()
    eventually(lambda: listeners(redis, near.conversation) == 2)
    eventually(lambda: crosses_the_layer(site, near, far, provider))
    assert essence(far.messages) == person.stored(near.conversation)


def test_dropped_and_repeated_frames_are_repaired(site, servers, join, provider):
    steps = [*words(40, 0.02), Call("record", text="x"), *words(40, 0.02, start=40)]
    with site.server(settings=layer("tests.site.layers.UnreliableLayer")) as lossy:
        person = join(lossy)
        near, far = two_tabs(person, servers[1])
        for _ in range(2):
            near.say(provider.script(*steps))
            assert (far.ending(), far.text) == (near.ending(), spoken(steps))
        assert essence(far.messages) == person.stored(near.conversation)


def test_a_socket_outlives_the_stock_layers_read_timeout_and_group_expiry(site, join, provider):
    stock = layer("channels_redis.core.RedisChannelLayer", group_expiry=4)
    # A process must rejoin before a group expires.
    stock["SHORTER_TIMERS"] = {"chat_scopes.streaming.channel_layer.REJOIN_SECONDS": 0.5}
    one, two = site.server(settings=stock, wait=False), site.server(settings=stock, wait=False)
    with one, two:
        near, far = two_tabs(join(one), two)
        with pytest.raises(TimeoutError):
            far.expect("connected", timeout=6)  # redis-py gives up on a silent connection after five seconds.
        eventually(lambda: crosses_the_layer(site, near, far, provider))
