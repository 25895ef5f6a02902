"""Pydantic AI's own adapters for the two protocols, as a bare ASGI application: no framework, no login, no storage."""

from typing import Any

from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter

from benchmarks.apps import agents


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body, more = b"", True
    while more:
        event = await receive()
        body, more = body + event.get("body", b""), event.get("more_body", False)
    protocol = AGUIAdapter if scope["path"].endswith("/ag-ui/") else VercelAIAdapter
    adapter = protocol(agent=agents.function, run_input=protocol.build_run_input(body))
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]})
    async for text in adapter.encode_stream(adapter.run_stream()):
        await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
    await send({"type": "http.response.body"})
