"""A bare Channels consumer that only forwards deltas: no login, no store, no rendering."""

from typing import Any

from channels.generic.websocket import AsyncJsonWebsocketConsumer

from benchmarks.answers import Answer


class Forwarder(AsyncJsonWebsocketConsumer):
    async def receive_json(self, content: Any, **kwargs: Any) -> None:
        async for text in Answer.to(content["content"]).stream():
            await self.send_json({"type": "stream", "content": text})
        await self.send_json({"type": "workflow_complete", "status": "completed"})


application = Forwarder.as_asgi()
