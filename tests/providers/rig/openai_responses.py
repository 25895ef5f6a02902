"""OpenAI's Responses API."""

import json
from itertools import count

from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.providers.rig import rules
from tests.providers.rig.openai_chat import REFUSAL, openai_error
from tests.providers.rig.protocol import Protocol, halves, new_id, parsed, texts_in
from tests.providers.rig.request import Item, Request
from tests.providers.rig.steps import Hosted

# For each hosted tool: its item's id prefix, the fields that it starts with, and those that it ends with.
HOSTED = {
    "mcp": (
        "mcp",
        {"server_label": "harbour", "name": "search", "arguments": ""},
        {"arguments": json.dumps({"query": Hosted.QUERY}), "output": Hosted.RESULT},
    ),
    "file_search": (
        "fs",
        {"queries": []},
        {"queries": [Hosted.QUERY], "results": [{"file_id": "file_1", "filename": "tides.txt", "text": Hosted.RESULT}]},
    ),
    "web_search": (
        "ws",
        {},
        {"action": {"type": "search", "query": Hosted.QUERY, "sources": [{"type": "url", "url": Hosted.URL}]}},
    ),
}


def reasoning_is_intact(request):
    for item, following in zip(request.items, [*request.items[1:], None], strict=True):
        if item.kind == "thinking":
            if item.signature not in (None, rules.sign(item.id)):
                yield f"the encrypted content of {item.id!r} could not be verified"
            if following is None or following.kind in ("user", "result"):
                yield f"the reasoning item {item.id!r} was provided without its required following item"


def items_of(entry):
    match entry.get("type", "message"):
        case "message":
            return [Item(entry["role"].replace("developer", "system"), text) for text in texts_in(entry["content"])]
        case "reasoning":
            text = "".join(texts_in(entry["summary"]))
            return [Item("thinking", text, entry["id"], signature=entry.get("encrypted_content"))]
        case "function_call":
            return [Item("call", id=entry["call_id"], name=entry["name"], arguments=parsed(entry["arguments"]))]
        case "function_call_output":
            return [Item("result", "".join(texts_in(entry["output"])), entry["call_id"])]
        case type:  # A hosted tool's one item is both its call and, once it has ended, its result.
            ended = entry.get("status", "completed") in ("completed", "failed")
            return [Item(kind, id=entry.get("id"), name=type) for kind in ["hosted_call", "hosted_result"][: 1 + ended]]


class OpenAIResponses(Protocol):
    default_model = "gpt-6.1-sol"
    hosted_tools = tuple(HOSTED)
    rules = (*rules.COMMON, rules.names_are_plain, rules.ids_are_never_reused, reasoning_is_intact)
    error = staticmethod(openai_error)

    @staticmethod
    def model(name, url, http_client):
        return OpenAIResponsesModel(name, provider=OpenAIProvider(base_url=url, api_key="key", http_client=http_client))

    @staticmethod
    def read(path, headers, body):
        items = [Item("system", body["instructions"])] if body.get("instructions") else []
        items += [item for entry in body["input"] for item in items_of(entry)]
        number = 0
        for item in items:  # The input is a flat list, so the model's items between two of ours count as one message.
            ours = item.kind in ("system", "user", "result")
            item.message = number + ours
            number += 2 * ours
        tools = [tool["name"] for tool in body.get("tools", []) if tool["type"] == "function"]
        return Request(body, headers, body["model"], body.get("stream", False), items, tools)

    def begin(self):
        self.output, self.sequence, self.open_text = [], count(), None
        self.response = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 1_800_000_000,
            "model": self.name,
            "status": "in_progress",
            "output": self.output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }
        self.emit("created", response=self.response)
        self.emit("in_progress", response=self.response)

    def emit(self, type, **fields):
        self.event({"type": f"response.{type}", "sequence_number": next(self.sequence), **fields}, f"response.{type}")

    def update(self, type, **fields):
        self.emit(type, item_id=self.output[-1]["id"], output_index=len(self.output) - 1, **fields)

    def open(self, prefix, **item):
        self.close_text()
        self.output.append({"id": new_id(prefix), "status": "in_progress", **item})
        self.emit("output_item.added", output_index=len(self.output) - 1, item=self.output[-1])
        return self.output[-1]

    def close(self, **fields):
        self.output[-1] |= {"status": "completed", **fields}
        self.emit("output_item.done", output_index=len(self.output) - 1, item=self.output[-1])

    def text(self, text, new_block):
        if new_block or not self.open_text:
            self.open("msg", type="message", role="assistant", content=[])
            self.open_text = {"type": "output_text", "text": "", "annotations": []}
            self.update("content_part.added", content_index=0, part=self.open_text)
        self.open_text["text"] += text
        if text:
            self.update("output_text.delta", content_index=0, delta=text, logprobs=[])

    def close_text(self, status="completed"):
        if part := self.open_text:
            self.open_text = None
            self.update("output_text.done", content_index=0, text=part["text"], logprobs=[])
            self.update("content_part.done", content_index=0, part=part)
            self.close(content=[part], status=status)

    def think(self, text):
        item = self.open("rs", type="reasoning", summary=[])
        summary = [{"type": "summary_text", "text": text}] if text else []
        for part in summary:
            self.update("reasoning_summary_part.added", summary_index=0, part=part | {"text": ""})
            self.update("reasoning_summary_text.delta", summary_index=0, delta=text)
            self.update("reasoning_summary_text.done", summary_index=0, text=text)
            self.update("reasoning_summary_part.done", summary_index=0, part=part)
        self.close(summary=summary, encrypted_content=rules.sign(item["id"]))

    def redact(self):
        self.think("")

    def call(self, call):
        self.open("fc", type="function_call", call_id=call.id or "", name=call.name, arguments="")
        pieces = halves(call.arguments)
        for piece in pieces:
            self.update("function_call_arguments.delta", delta=piece)
        self.update("function_call_arguments.done", name=call.name, arguments="".join(pieces))
        self.close(arguments="".join(pieces))

    def host(self, tool):
        prefix, first, last = HOSTED[tool]
        self.open(prefix, type=f"{tool}_call", **first)
        self.update(f"{tool}_call.in_progress")
        if tool == "mcp":
            self.update("mcp_call_arguments.delta", delta=last["arguments"])
            self.update("mcp_call_arguments.done", arguments=last["arguments"])

        def finish():
            self.update(f"{tool}_call.completed")
            self.close(**last)

        return finish

    def refuse(self):
        self.open("msg", type="message", role="assistant", content=[])
        self.update("refusal.delta", content_index=0, delta=REFUSAL)
        self.update("refusal.done", content_index=0, refusal=REFUSAL)
        self.close(content=[{"type": "refusal", "refusal": REFUSAL}])

    def end(self, how):
        if how == "no_reason":
            if self.open_text:
                self.output[-1]["content"] = [self.open_text]
            self.document(self.response | {"status": None})
            return
        if how == "refused":
            self.refuse()
        reason = {"stop": None, "refused": None, "length": "max_output_tokens", "filtered": "content_filter"}[how]
        status = "incomplete" if reason else "completed"
        self.close_text(status)
        usage = {
            "input_tokens": self.usage.input_tokens,
            "input_tokens_details": {"cached_tokens": self.usage.cache_read},
            "output_tokens": self.usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.usage.input_tokens + self.usage.output_tokens,
        }
        self.response |= {"status": status, "incomplete_details": reason and {"reason": reason}, "usage": usage}
        self.emit(status, response=self.response)
        self.document(self.response)

    def stream_error(self, body):
        error = {"code": body["error"]["code"] or "server_error", "message": body["error"]["message"]}
        self.emit("failed", response=self.response | {"status": "failed", "error": error})
