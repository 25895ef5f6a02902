"""Providers' own words for a request that is too large, and words that only look like them."""

import pytest
from botocore.exceptions import ClientError
from pydantic_ai.exceptions import ModelHTTPError

from chat_scopes.backends import provider_errors
from chat_scopes.values.context_window import Overflow

ANTHROPIC_RATE = "This request would exceed the rate limit for your organization of 20,000 input tokens per minute."
GEMINI_RATE = "Quota exceeded for metric: generate_content_free_tier_input_token_count, limit: 20000, model: gemini"


def error(status, message):
    return ModelHTTPError(status, "model-2507", {"message": message})


@pytest.mark.parametrize(
    ("status", "message", "limit", "counted"),
    [
        (429, "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 31538.", 30000, 31538),
        (413, "Request too large for model `x` on tokens per minute (TPM): Limit 6000, Requested 6294", 6000, 6294),
        (400, "request (69716 tokens) exceeds the available context size (65536 tokens)", 65536, 69716),
        (500, "the request exceeds the available context size, try increasing it", None, None),
        (400, "This model's maximum context length is 8192 tokens. However, you requested 8545 tokens", 8192, 8545),
        (400, "'max_tokens' is too large: 2000. This model's maximum context length is 4096 tokens", 4096, None),
        (400, "The decoder prompt (length 5000) is longer than the maximum model length of 4096.", 4096, None),
        (400, "Your input exceeds the context window of this model.", None, None),
        (400, "Please reduce the length of the messages or completion.", None, None),
        (400, "prompt too long; exceeded max context length by 1200 tokens", None, None),
        (500, "the input length exceeds the context length", None, None),
        (400, "Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32768, 40000),
        (400, "prompt is too long: 213462 tokens > 200000 maximum", 200000, 213462),
        (400, "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000", None, None),
        (400, "The input token count (40000) exceeds the maximum number of tokens allowed (32768).", 32768, 40000),
        (400, "Request payload size exceeds the limit: 20971520 bytes.", None, None),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens.", 131072, 537812),
        (400, "The number of tokens to keep from the initial prompt is greater than the context length", None, None),
        (422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096.", 4096, None),
        (413, "<html>nginx</html>", None, None),
    ],
)
def test_a_refusal_for_size_is_read_with_its_numbers(status, message, limit, counted):
    assert provider_errors.overflow_of(error(status, message)) == Overflow(limit, counted)


def test_bedrocks_own_error_is_read():
    reply = {
        "Error": {"Message": "Input is too long for requested model."},
        "ResponseMetadata": {"HTTPStatusCode": 400},
    }
    assert provider_errors.overflow_of(ClientError(reply, "ConverseStream")) == Overflow()


@pytest.mark.parametrize(
    "other",
    [
        error(429, "Rate limit reached on tokens per min (TPM): Limit 6000, Used 5034, Requested 1443."),
        error(429, "Too many tokens, please wait before trying again."),
        error(400, "max_tokens is too large: 90000. This model supports at most 16384 completion tokens."),
        error(400, "[{'msg': 'Field required', 'input': {'content': 'What is your maximum context length?'}}]"),
        ValueError("The input is too long."),
    ],
)
def test_other_errors_are_not_taken_for_one(other):
    assert provider_errors.overflow_of(other, sent=5000) is None


@pytest.mark.parametrize("message", [ANTHROPIC_RATE, GEMINI_RATE])
def test_a_rate_limit_is_one_if_no_wait_would_let_the_request_pass(message):
    assert provider_errors.overflow_of(error(429, message), sent=19_000) is None
    assert provider_errors.overflow_of(error(429, message), sent=21_000) == Overflow(20_000)
