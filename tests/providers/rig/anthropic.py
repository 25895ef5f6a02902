"""Anthropic's Messages API."""

from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from tests.providers.rig import rules
from tests.providers.rig.protocol import Protocol, halves, new_id, texts_in
from tests.providers.rig.request import Item, Request
from tests.providers.rig.steps import End, Hosted

INVALID = "invalid_request_error"
ERRORS = {
    "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit of input tokens per minute."),
    "quota": (400, INVALID, "Your credit balance is too low to access the Anthropic API."),
    "server": (500, "api_error", "Internal server error"),
    "overloaded": (529, "overloaded_error", "Overloaded"),
    "bad_key": (401, "authentication_error", "invalid x-api-key"),
    "forbidden": (403, "permission_error", "Your API key does not have permission to use the specified resource."),
    "no_model": (404, "not_found_error", "model: {model}"),
    "too_long": (400, INVALID, "prompt is too long: 210000 tokens > 200000 maximum"),
    "too_large": (413, "request_too_large", "Request exceeds the maximum allowed number of bytes."),
    "policy": (400, INVALID, "Output blocked by content filtering policy"),
    "invalid": (400, INVALID, "temperature: range: 0..1"),
}
PAGE = {"type": "web_search_result", "url": Hosted.URL, "title": Hosted.TITLE, "encrypted_content": "sealed"}
# For each hosted tool: its call's id prefix, its call block and its result block.
HOSTED = {
    "mcp": (
        "mcptoolu",
        {"type": "mcp_tool_use", "name": "search", "server_name": "harbour"},
        {"type": "mcp_tool_result", "is_error": False, "content": [{"type": "text", "text": Hosted.RESULT}]},
    ),
    "web_search": (
        "srvtoolu",
        {"type": "server_tool_use", "name": "web_search"},
        {"type": "web_search_tool_result", "content": [PAGE]},
    ),
}


def item_of(block, role, message):
    match block["type"]:
        case "text":
            return Item(role, block["text"], message=message)
        case "thinking":
            return Item("thinking", block["thinking"], signature=block["signature"], message=message)
        case "redacted_thinking":
            return Item("thinking", signature=block["data"], message=message)
        case "tool_use" | "server_tool_use" | "mcp_tool_use" as type:
            kind = "call" if type == "tool_use" else "hosted_call"
            return Item(kind, id=block["id"], name=block["name"], arguments=block["input"], message=message)
        case "tool_result":
            return Item("result", "".join(texts_in(block["content"])), block["tool_use_id"], message=message)
        case type if type.endswith("_tool_result"):
            return Item("hosted_result", id=block["tool_use_id"], message=message)
        case type:
            return Item(type, message=message)


def thinking_span(items):
    """A message's blocks from its first thinking block to its last, which must come back as they were sent."""
    items = [item for item in items if item.text or item.kind != "assistant"]
    places = [place for place, item in enumerate(items) if item.kind == "thinking"]
    return [(item.kind, item.text, item.signature) for item in items[places[0] : places[-1] + 1]] if places else []


class Anthropic(Protocol):
    default_model = "claude-sonnet-4-6"
    hosted_tools = tuple(HOSTED)
    rules = (*rules.COMMON, rules.names_are_plain, rules.ids_are_never_reused)

    @staticmethod
    def model(name, url, http_client):
        provider = AnthropicProvider(base_url=url, api_key="key", http_client=http_client)
        # With the default `max_tokens`, Pydantic AI streams every request, and the rig could not tell titles apart.
        return AnthropicModel(name, provider=provider, settings={"max_tokens": 8192})

    @staticmethod
    def read(path, headers, body):
        items = [Item("system", text) for text in texts_in(body.get("system"))]
        for number, message in enumerate(body["messages"]):
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            items += [item_of(block, message["role"], number) for block in blocks]
        tools = [tool["name"] for tool in body.get("tools", []) if "input_schema" in tool]
        return Request(body, headers, body["model"], body.get("stream", False), items, tools)

    @classmethod
    def objections(cls, request, earlier):
        found = super().objections(request, earlier)
        sent = [
            thinking_span(item_of(block, "assistant", 0) for block in reply.content) for reply in earlier if reply.begun
        ]
        signed = {block for span in sent for block in span}
        if any(("thinking", item.text, item.signature) not in signed for item in request.of("thinking")):
            found.append("invalid signature in a thinking block")
        for latest in rules.messages(request, "assistant", "thinking", "call", "hosted_call", "hosted_result")[-1:]:
            span = thinking_span(latest)
            for original in sent:
                # A stopped reply may come back without its end, and two replies may be joined in one message.
                if original and original[0] in span:
                    returned = span[span.index(original[0]) :][: len(original)]
                    if returned != original[: len(returned)]:
                        found.append("thinking blocks in the latest assistant message cannot be modified")
        return found

    @staticmethod
    def error(step, model):
        status, type, message = ERRORS[step.fault]
        error = {"type": type, "message": step.message or message.format(model=model)}
        return status, {"type": "error", "error": error, "request_id": new_id("req")}

    def stream_error(self, body):
        self.event(body, "error")

    def emit(self, type, **fields):
        self.event({"type": type, **fields}, type)

    def begin(self):
        self.content, self.is_open = [], False
        self.message = {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": self.content,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": self.counts(1),
        }
        self.emit("message_start", message=self.message)
        self.emit("ping")

    def counts(self, output_tokens):
        """Unlike the others, Anthropic leaves cached tokens out of the input count."""
        return {
            "input_tokens": self.usage.input_tokens - self.usage.cache_read - self.usage.cache_write,
            "cache_read_input_tokens": self.usage.cache_read,
            "cache_creation_input_tokens": self.usage.cache_write,
            "output_tokens": output_tokens,
        }

    def open(self, **block):
        self.close()
        self.content.append(block)
        self.is_open = True
        self.emit("content_block_start", index=len(self.content) - 1, content_block=block)

    def delta(self, type, **fields):
        self.emit("content_block_delta", index=len(self.content) - 1, delta={"type": type, **fields})

    def close(self):
        if self.is_open:
            self.is_open = False
            self.emit("content_block_stop", index=len(self.content) - 1)

    def text(self, text, new_block):
        if new_block or not self.is_open:
            self.open(type="text", text="")
        self.content[-1]["text"] += text
        if text:
            self.delta("text_delta", text=text)

    def think(self, text):
        self.open(type="thinking", thinking="", signature="")
        signature = rules.sign(new_id(text))
        self.content[-1] |= {"thinking": text, "signature": signature}
        self.delta("thinking_delta", thinking=text)
        self.delta("signature_delta", signature=signature)
        self.close()

    def redact(self):
        self.open(type="redacted_thinking", data=rules.sign(new_id("redacted")))
        self.close()

    def use(self, arguments, **block):
        self.open(**block, input={})
        self.content[-1]["input"] = arguments
        for piece in ("", *halves(arguments)):
            self.delta("input_json_delta", partial_json=piece)
        self.close()

    def call(self, call):
        self.use(call.arguments, type="tool_use", id=call.id or "", name=call.name)

    def host(self, tool):
        prefix, call, result = HOSTED[tool]
        id = new_id(prefix)
        self.use({"query": Hosted.QUERY}, id=id, **call)

        def finish():
            self.open(tool_use_id=id, **result)
            self.close()

        return finish

    def block(self):
        self.play(End("refused"))

    def end(self, how):
        stop = "tool_use" if any(block["type"] == "tool_use" for block in self.content) else "end_turn"
        reasons = {"stop": stop, "length": "max_tokens", "filtered": "refusal", "refused": "refusal", "no_reason": None}
        usage = self.counts(self.usage.output_tokens)
        if reason := reasons[how]:
            self.close()
            self.emit("message_delta", delta={"stop_reason": reason, "stop_sequence": None}, usage=usage)
            self.emit("message_stop")
        self.document(self.message | {"stop_reason": reason, "usage": usage})
