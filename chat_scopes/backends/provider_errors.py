"""Tells why a provider rejected a request, from any SDK's error: its size, its media or the site's settings."""

import re
from typing import Literal

from chat_scopes.values.context_window import Overflow

# How providers say that a request is too large. Few have an error code, and the status may be 400, 413, 422, 429 or
# 500.
WORDINGS = re.compile(
    r"context_length_exceeded|exceed_context_size|request_too_large|string_above_max_length"
    r"|max(imum)? (context|prompt|model|input|sequence) length"  # OpenAI, vLLM, Mistral, xAI, Ollama
    r"|(exceed\w*|(greater|longer|larger) than|overflows) [^.]{0,40}context[ _](size|length|window|limit)"  # llama.cpp
    r"|context (size|length|window) (has been |is |was )?exceed"
    r"|(prompt|input|request|request entity|payload|request body) (is |was )?too (long|large)"  # Anthropic, Bedrock
    r"|reduce the length of the (messages|prompt|input)"  # Groq, Cerebras
    r"|(token count|payload size)[^.]{0,30} exceeds"  # Gemini
    r"|too many (input )?tokens:|input tokens exceed|exceeded model token limit|range of input length"
    r"|tokens \+ `max_new_tokens` must be"  # Text Generation Inference
)
NUMBER = r"(\d{3,9})\b"
LIMIT = re.compile(
    rf"(?:length (?:is|of)(?: only)?|context size|n_ctx|limit(?: is| of)?|allowed|must be <=)\W{{1,3}}{NUMBER}"
    rf"(?! bytes| \+)|{NUMBER} maximum"
)
COUNTED = re.compile(
    rf"(?:requested(?: about)?|resulted in|contains|request has|too long|token count(?: of)?|request|n_prompt_tokens)"
    rf"\W{{1,3}}{NUMBER}"
)
# A limit on tokens per minute. Anthropic and Gemini use the same words whether the request must wait or can never fit.
PER_MINUTE = re.compile(rf"{NUMBER} input tokens per minute|input_token_count\W+limit\W+{NUMBER}")
LONGEST_WORDING = 2000  # An error may go on to quote the whole request.
# A 400 that is about the site's model settings or tools, not about the conversation. Only OpenAI has codes for it.
ABOUT_SETTINGS = re.compile(
    r"(unsupported|unknown)_(parameter|value)|invalid_function_parameters|function_declarations|input_schema"
    r"|temperature|top_[pk]|max_(output_|completion_)?tokens|budget_tokens|thinking_(budget|level)|tool_choice"
)
ABOUT_MEDIA = re.compile(r"image|\bvision|multi-?modal|\bpdf\b", re.IGNORECASE)


def overflow_of(error: BaseException, sent: int = 0) -> Overflow | None:
    """None if the error is about something else. `sent` is an estimate of the request's tokens, if there is one."""
    status = _status(error)
    if status is None and not hasattr(error, "body"):  # It is not a server's reply.
        return None
    words = _words(error)
    if status == 413 or WORDINGS.search(words):
        return sizes_in(error)
    limit = _number(PER_MINUTE, words)
    return Overflow(limit) if status == 429 and limit and limit < sent else None


def sizes_in(error: BaseException) -> Overflow:
    """The limit and the request's size, as far as a refusal for size states them."""
    words = _words(error)
    limit, counted = _number(LIMIT, words) or _number(PER_MINUTE, words), _number(COUNTED, words)
    return Overflow(limit, counted if limit and counted and counted > limit else None)


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # From boto3.
        return int(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)) or None
    found = (getattr(holder, name, None) for holder in (error, response) for name in ("status_code", "code", "status"))
    return next((each for each in found if isinstance(each, int)), None)


def _words(error: BaseException) -> str:
    """Its message and body, without the request that a validation error quotes as `input`, or commas in numbers."""
    texts = (str(each)[:LONGEST_WORDING] for each in (error, getattr(error, "body", "")))
    words = " ".join(re.split(r"""['"]input\\*['"]:""", text)[0] for text in texts)
    return re.sub(r"(?<=\d),(?=\d{3})", "", words.lower())


def _number(pattern: re.Pattern[str], words: str) -> int | None:
    found = pattern.search(words)
    return int(found[found.lastindex or 0]) if found else None


def reason_for_rejection(providers_words: str) -> Literal["misconfigured", "refused"]:
    return "misconfigured" if ABOUT_SETTINGS.search(providers_words) else "refused"
