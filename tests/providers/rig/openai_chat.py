"""OpenAI's chat completions, which most other servers imitate."""

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.providers.rig import rules
from tests.providers.rig.protocol import Protocol, halves, new_id, parsed, texts_in
from tests.providers.rig.request import Item, Request

REFUSAL = "I can't help with that."
INVALID = "invalid_request_error"
# The status, type, code and message of each fault. The Responses API has the same.
ERRORS = {
    "rate_limit": (429, "tokens", "rate_limit_exceeded", "Rate limit reached on tokens per min."),
    "quota": (429, "insufficient_quota", "insufficient_quota", "You exceeded your current quota."),
    "server": (500, "server_error", None, "The server had an error while processing your request."),
    "overloaded": (503, "service_unavailable_error", "server_is_overloaded", "Our servers are currently overloaded."),
    "bad_key": (401, INVALID, "invalid_api_key", "Incorrect API key provided."),
    "forbidden": (403, "request_forbidden", "unsupported_country_region_territory", "Region not supported."),
    "no_model": (404, INVALID, "model_not_found", "The model does not exist or you do not have access to it."),
    "too_long": (400, INVALID, "context_length_exceeded", "This model's maximum context length is 128000 tokens."),
    "too_large": (413, INVALID, None, "Request too large."),
    "policy": (400, INVALID, "invalid_prompt", "Invalid prompt: it was flagged as violating our usage policy."),
    "invalid": (400, INVALID, "invalid_value", "Invalid value for 'temperature'."),
}


def openai_error(step, model):
    status, type, code, message = ERRORS[step.fault]
    return status, {"error": {"message": step.message or message, "type": type, "param": None, "code": code}}


class OpenAIChat(Protocol):
    default_model = "gpt-5.2"  # Later models take no tools over this protocol while they reason.
    rules = (*rules.COMMON, rules.names_are_plain)
    error = staticmethod(openai_error)

    @staticmethod
    def model(name, url, http_client):
        return OpenAIChatModel(name, provider=OpenAIProvider(base_url=url, api_key="key", http_client=http_client))

    @staticmethod
    def read(path, headers, body):
        items = []
        for number, message in enumerate(body["messages"]):
            role, texts = message["role"].replace("developer", "system"), texts_in(message.get("content"))
            calls = message.get("tool_calls", [])
            if role == "tool":
                items.append(Item("result", "".join(texts), message["tool_call_id"], message=number))
            elif any(texts) or not calls:
                items += [Item(role, text, message=number) for text in texts]
            for call in calls:
                name, arguments = call["function"]["name"], parsed(call["function"]["arguments"])
                items.append(Item("call", id=call["id"], name=name, arguments=arguments, message=number))
        tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        return Request(body, headers, body["model"], body.get("stream", False), items, tools)

    def begin(self):
        self.envelope = {"id": new_id("chatcmpl"), "created": 1_800_000_000, "model": self.name}
        self.message, self.calls = {"role": "assistant", "content": ""}, []
        self.delta(role="assistant", content="")

    def chunk(self, **fields):
        self.event({**self.envelope, "object": "chat.completion.chunk", **fields})

    def delta(self, finish_reason=None, **delta):
        self.chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def add(self, field, text):
        self.message[field] = self.message.get(field, "") + text
        self.delta(**{field: text})

    def text(self, text, new_block):
        self.add("content", text)

    def think(self, text):
        self.add("reasoning_content", text)  # As compatible servers send it. OpenAI's own sends no reasoning.

    def redact(self):
        pass

    def call(self, call):
        index, pieces = len(self.calls), halves(call.arguments)
        head = {"type": "function", **({"id": call.id} if call.id else {})}
        self.calls.append({**head, "function": {"name": call.name, "arguments": "".join(pieces)}})
        self.delta(tool_calls=[{"index": index, **head, "function": {"name": call.name, "arguments": ""}}])
        for piece in pieces:
            self.delta(tool_calls=[{"index": index, "function": {"arguments": piece}}])

    def end(self, how):
        stop = "tool_calls" if self.calls else "stop"
        reasons = {"stop": stop, "length": "length", "filtered": "content_filter", "refused": stop, "no_reason": None}
        read, written = self.usage.input_tokens, self.usage.output_tokens
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        usage["prompt_tokens_details"] = {"cached_tokens": self.usage.cache_read}
        if how == "refused":
            self.add("refusal", REFUSAL)
        if reason := reasons[how]:
            self.delta(reason)
            if self.request.body.get("stream_options", {}).get("include_usage"):
                self.chunk(choices=[], usage=usage)
            self.event("[DONE]")
        choice = {"index": 0, "message": {**self.message, "tool_calls": self.calls or None}, "finish_reason": reason}
        self.document({**self.envelope, "object": "chat.completion", "choices": [choice], "usage": usage})
