"""The log of a failed turn says where it failed. What the exception quotes is only in the admin."""

import pytest
from pydantic_ai.exceptions import ModelAuthenticationError, ModelHTTPError, UserError

from chat_scopes.models import Turn
from chat_scopes.testing import ScriptedModel

QUOTE = "Salary of J. Doe: 91,000"


def wrapped(error):
    outer = RuntimeError(f"The request failed: {error}")
    outer.__cause__ = error
    return outer


@pytest.mark.parametrize(
    ("error", "logged"),
    [
        (ModelHTTPError(400, "vllm", {"message": f"{{'input': [{{'content': '{QUOTE}'}}]}}"}), "HTTP 400"),
        (ModelAuthenticationError("vllm", f"no key for {QUOTE}"), "reason=misconfigured"),
        (wrapped(KeyError(QUOTE)), "KeyError"),
        (ExceptionGroup(QUOTE, [ValueError(QUOTE), OSError(QUOTE)]), "OSError"),
    ],
)
def test_what_an_exception_quotes_stays_out_of_the_log(chat, caplog, error, logged):
    chat.model = ScriptedModel(error)
    with pytest.raises(AssertionError):
        chat.ask("hi")
    assert logged in caplog.text and "testing.py" in caplog.text and "91,000" not in caplog.text
    assert QUOTE in Turn.objects.get().error_cause


def test_a_mistake_in_the_settings_is_named(chat, caplog):
    complaint = "Set the OPENAI_API_KEY environment variable"
    chat.model = ScriptedModel(UserError(complaint))
    with pytest.raises(AssertionError):
        chat.ask("hi")
    assert f"UserError: {complaint}" in caplog.text
