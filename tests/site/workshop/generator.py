"""An agent with no framework: a generator over a provider's own SDK."""

import chat_scopes
from tests.site.workshop.sdk import client


async def answer(context):
    messages = [{"role": entry.role, "content": entry.text} for entry in context.history if entry.text.strip()]
    messages.append({"role": "user", "content": context.prompt})
    async with await client.chat.completions.create(model="generator", messages=messages, stream=True) as stream:
        async for chunk in stream:
            delta = chunk.choices[0].delta
            if event := getattr(delta, "event", None):
                yield getattr(chat_scopes, event["name"])(**event["fields"])
            elif delta.content:
                yield delta.content
