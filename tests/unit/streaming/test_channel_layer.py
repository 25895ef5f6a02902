import asyncio
from queue import SimpleQueue

from channels.layers import get_channel_layer

from chat_scopes.runtime.background import BackgroundLoop
from chat_scopes.streaming.channel_layer import ChannelLayer
from chat_scopes.streaming.news import Changed
from tests.support.waiting import PATIENCE, eventually


def test_the_hosts_consumers_can_receive_on_the_stock_layer_while_we_do(settings, redis):
    config = {"BACKEND": "channels_redis.core.RedisChannelLayer", "CONFIG": {"hosts": [redis.url]}}
    settings.CHANNEL_LAYERS = {"default": config}
    loop, heard = BackgroundLoop(), SimpleQueue()
    listener, sender = ChannelLayer(loop.call, heard.put), ChannelLayer(loop.call, heard.put)

    async def consumer():
        layer = get_channel_layer()
        channel = await layer.new_channel()
        await layer.send(channel, {"type": "hello"})
        try:
            return await asyncio.wait_for(layer.receive(channel), PATIENCE)
        finally:
            await layer.close_pools()

    try:
        listener.subscribe("topic")
        eventually(lambda: sender.send([("topic", Changed(conversation="topic", version=1))]) or not heard.empty())
        assert asyncio.run(consumer()) == {"type": "hello"}
    finally:
        loop.stop()
