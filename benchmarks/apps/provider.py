"""The fake model behind the OpenAI chat protocol, as an ASGI application."""

import json
from typing import Any

from benchmarks.answers import Answer

ENVELOPE = {"id": "fake", "created": 1, "model": "fake"}
USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


def chunk(delta: dict[str, str], finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return f"data: {json.dumps({**ENVELOPE, 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n".encode()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    body, more = b"", True
    while more:
        event = await receive()
        body, more = body + event.get("body", b""), event.get("more_body")
    request = json.loads(body)
    media = b"text/event-stream" if request.get("stream") else b"application/json"
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", media)]})
    if request.get("stream"):
        async for text in Answer.to(request["messages"][-1]["content"]).stream():
            await send({"type": "http.response.body", "body": chunk({"content": text}), "more_body": True})
        last = chunk({}, "stop") + b"data: [DONE]\n\n"
    else:
        choice = {"index": 0, "message": {"role": "assistant", "content": "A title"}, "finish_reason": "stop"}
        last = json.dumps({**ENVELOPE, "object": "chat.completion", "choices": [choice], "usage": USAGE}).encode()
    await send({"type": "http.response.body", "body": last})
