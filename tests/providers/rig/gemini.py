"""Google's Gemini API. Models named `gemini-2…` show their hosted tools in the older way."""

import json
from base64 import b64encode

from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from tests.providers.rig import rules
from tests.providers.rig.protocol import Protocol, new_id, texts_in
from tests.providers.rig.request import Item, Request
from tests.providers.rig.steps import Hosted

INVALID = "INVALID_ARGUMENT"
EXHAUSTED = (429, "RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details.")
ERRORS = {
    "rate_limit": EXHAUSTED,
    "quota": EXHAUSTED,
    "server": (500, "INTERNAL", "An internal error has occurred."),
    "overloaded": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
    "bad_key": (400, INVALID, "API key not valid. Please pass a valid API key."),
    "forbidden": (403, "PERMISSION_DENIED", "The caller does not have permission."),
    "no_model": (404, "NOT_FOUND", "models/{model} is not found for API version v1beta."),
    "too_long": (
        400,
        INVALID,
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    ),
    "too_large": (400, INVALID, "Request payload size exceeds the limit: 20971520 bytes."),
    "policy": (400, INVALID, "The request was blocked for violating the usage policy."),
    "invalid": (400, INVALID, "Request contains an invalid argument."),
}
RPC = "type.googleapis.com/google.rpc"
DETAILS = {
    "rate_limit": {"@type": f"{RPC}.QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerMinutePerProject"}]},
    "quota": {"@type": f"{RPC}.QuotaFailure", "violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]},
    "bad_key": {"@type": f"{RPC}.ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"},
}
# For each hosted tool: its type, and what it found.
HOSTED = {
    "file_search": ("FILE_SEARCH", {"retrievedContext": {"text": Hosted.RESULT, "fileSearchStore": "tides"}}),
    "web_search": ("GOOGLE_SEARCH_WEB", {"web": {"uri": Hosted.URL, "title": Hosted.TITLE}}),
}
SIGNATURE = rules.sign("thought")
# Google documents this value for calls that have no signature of their own.
UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()


def signatures_are_intact(request):
    if any(item.signature not in (None, SIGNATURE, UNSIGNED) for item in request.items):
        yield "corrupted thought signature"


def item_of(part, role, message):
    common = {"signature": part.get("thoughtSignature"), "message": message}
    match part:
        case {"text": text}:
            return Item("thinking" if part.get("thought") else role, text, **common)
        case {"functionCall": call}:
            return Item("call", id=call.get("id"), name=call["name"], arguments=call.get("args", {}), **common)
        case {"functionResponse": {"response": response} as result}:
            value = next(iter(response.values()), "") if response.keys() <= {"return_value", "error"} else response
            return Item("result", value if isinstance(value, str) else json.dumps(value), result.get("id"), **common)
        case {"toolCall": call}:
            return Item("hosted_call", id=call["id"], **common)
        case {"toolResponse": result}:
            return Item("hosted_result", id=result["id"], **common)
    return Item(next(iter(part)), **common)


class Gemini(Protocol):
    default_model = "gemini-3.8-flash"
    hosted_tools = tuple(HOSTED)
    rules = (*rules.COMMON, signatures_are_intact)

    @staticmethod
    def model(name, url, http_client):
        return GoogleModel(name, provider=GoogleProvider(base_url=url, api_key="key", http_client=http_client))

    @staticmethod
    def read(path, headers, body):
        model, _, method = path.partition("/models/")[2].partition(":")
        items = [Item("system", text) for text in texts_in(body.get("systemInstruction", {}).get("parts"))]
        for number, content in enumerate(body["contents"]):
            items += [item_of(part, content["role"].replace("model", "assistant"), number) for part in content["parts"]]
        tools = [
            function["name"] for tool in body.get("tools", []) for function in tool.get("functionDeclarations", [])
        ]
        return Request(body, headers, model, method.startswith("stream"), items, tools)

    @staticmethod
    def error(step, model):
        code, status, message = ERRORS[step.fault]
        details = [DETAILS[step.fault]] if step.fault in DETAILS else []
        if step.retry_after is not None:
            details.append({"@type": f"{RPC}.RetryInfo", "retryDelay": f"{step.retry_after:g}s"})
        message = step.message or message.format(model=model)
        return code, {"error": {"code": code, "message": message, "status": status, "details": details}}

    def error_headers(self, step):
        return {}

    def response(self, output_tokens, **fields):
        read = self.usage.input_tokens
        usage = {
            "promptTokenCount": read,
            "cachedContentTokenCount": self.usage.cache_read,
            "candidatesTokenCount": output_tokens,
            "totalTokenCount": read + output_tokens,
        }
        return {**fields, "usageMetadata": usage, "modelVersion": self.name, "responseId": "response"}

    def candidate(self, parts, output_tokens, **fields):
        return self.response(output_tokens, candidates=[{"content": {"role": "model", "parts": parts}, **fields}])

    def begin(self):
        self.parts, self.grounding, self.has_thought = [], {}, False
        if self.request.streamed:
            self.wire.open_stream()

    def add(self, **part):
        """The signature of a thought travels on the part that follows it. Each chunk counts the tokens so far."""
        if self.has_thought and not part.get("thought"):
            part["thoughtSignature"], self.has_thought = SIGNATURE, False
        self.parts.append(part)
        self.event(self.candidate([part], min(len(self.parts), self.usage.output_tokens)))

    def text(self, text, new_block):
        self.add(text=text)

    def think(self, text):
        self.add(text=text, thought=True)
        self.has_thought = True

    def redact(self):
        self.has_thought = True

    def call(self, call):
        self.add(functionCall={"name": call.name, "args": call.arguments, **({"id": call.id} if call.id else {})})

    def host(self, tool):
        """What the tool found comes last, as grounding metadata."""
        type, found = HOSTED[tool]
        head, older = {"id": new_id("tool"), "toolType": type}, self.request.model.startswith("gemini-2")
        if not older:
            self.add(toolCall={**head, "args": {"queries": [Hosted.QUERY]}})
        elif tool == "file_search":
            self.add(executableCode={"language": "PYTHON", "code": f'print(file_search.query(query="{Hosted.QUERY}"))'})

        def finish():
            if not older:
                self.add(toolResponse=head)
            self.grounding.setdefault("groundingChunks", []).append(found)
            if tool == "web_search":
                self.grounding["webSearchQueries"] = [Hosted.QUERY]

        return finish

    def block(self):
        response = self.response(0, promptFeedback={"blockReason": "PROHIBITED_CONTENT"})
        self.event(response)
        self.document(response)

    def end(self, how):
        reasons = {"stop": "STOP", "length": "MAX_TOKENS", "filtered": "SAFETY", "refused": "PROHIBITED_CONTENT"}
        ending = {} if how == "no_reason" else {"finishReason": reasons[how]}
        if ending and self.grounding:
            ending["groundingMetadata"] = self.grounding
        if ending:
            self.event(self.candidate([{"text": ""}], self.usage.output_tokens, **ending))
        self.document(self.candidate(self.parts, self.usage.output_tokens, **ending))
