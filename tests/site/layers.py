import random

from channels_redis.pubsub import RedisPubSubChannelLayer


class UnreliableLayer(RedisPubSubChannelLayer):
    """Drops half of what it is given, and sends some of the rest twice."""

    chance = random.Random(1)

    async def group_send(self, group, message):
        for _ in range(self.chance.choice([0, 0, 1, 2])):
            await self.__getattr__("group_send")(group, message)
