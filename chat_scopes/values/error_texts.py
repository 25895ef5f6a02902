"""Why a turn failed or a task was paused. Each is stored as a code and its values, and translated for its reader."""

import json
from typing import Any

from django.utils.translation import gettext


def gettext_noop(english: str) -> str:
    """Django's own reads the settings, and `chat_scopes` must be importable before they are configured."""
    return english


# Stored rows hold these codes, so none may be removed or given other values.
TEXTS = {
    # The provider's own words are never shown: they may quote keys, limits and other customers' settings.
    "rate_limited": gettext_noop("The model is getting too many requests. Wait a moment, then try again."),
    "overloaded": gettext_noop("The model's provider is overloaded or having trouble. Try again in a few minutes."),
    "unreachable": gettext_noop("The model could not be reached. Try again in a moment."),
    "misconfigured": gettext_noop("The model is not set up correctly. Tell the people who run this site."),
    "too_long": gettext_noop("This is too long for the model, which will not see it again. Send something shorter."),
    "refused": gettext_noop("The model's provider refused this message, so it will not be sent again. Reword it."),
    "empty": gettext_noop("The model sent an empty answer. Try again, or reword your message."),
    "outgrown": gettext_noop("This chat has become too long for the model. Try again, and less of it will be sent."),
    "error": gettext_noop("The answer failed. Try again."),
    "interrupted": gettext_noop("The answer was interrupted by a restart."),
    "too_large_to_store": gettext_noop("This answer is too large for the site's database. Ask for less at a time."),
    "too_slow": gettext_noop("An answer can take at most %(count)s seconds."),
    "silent": gettext_noop("The model or a tool was silent for %(count)s seconds."),
    "too_many_requests": gettext_noop("An answer can make at most %(count)s model requests."),
    "too_many_calls": gettext_noop("An answer can make at most %(count)s tool calls."),
    "over_budget": gettext_noop("You have used your budget. It lifts at %(time)s."),
    "over_account_budget": gettext_noop("Your organisation has used its budget. It lifts at %(time)s."),
    "over_daily_tokens": gettext_noop("You have used your budget of %(count)s tokens a day. It lifts at %(time)s."),
    "denied": gettext_noop("This does not exist, or you have no access to it."),
    "forbidden": gettext_noop("That is for another member of this conversation to do."),
    "others_failed": gettext_noop("The answer failed."),
    "no_approver": gettext_noop("That needs someone else's approval, and nobody can give it at the moment."),
    "agent_paused": gettext_noop("The agent is paused, since a person was asked to take over."),
    "unavailable": gettext_noop("The server could not handle that. Try again."),
    "task_keeps_failing": gettext_noop("Paused after %(count)s failed runs in a row."),
    "task_lost_access": gettext_noop("Paused because you had no access when it was due."),
    "task_lost_role": gettext_noop("Paused because you could no longer write in its conversation."),
    "task_not_started": gettext_noop("Paused because it could not be started."),
    # Only stored rows have these two.
    "inactive": gettext_noop("The answer was ended because your account is no longer active."),
    "summary_failed": gettext_noop(
        "This chat is too long for the model and could not be summarised. Try again, or start anew."
    ),
}


class ErrorText(str):
    """The English text of a code in `TEXTS`. It remembers the code and the values, for `dumps` and `translate`."""

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> "ErrorText":
        text = super().__new__(cls, TEXTS[code] % values)
        text.code, text.values = code, values
        return text

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        return (self.code,), self.values


def translate(text: str) -> str:
    """In the active language. A text without a code, such as that of a host's own refusal, stays as it is."""
    return gettext(TEXTS[text.code]) % text.values if isinstance(text, ErrorText) else text


def dumps(text: str) -> str:
    return text and json.dumps({"code": text.code, **text.values} if isinstance(text, ErrorText) else {"text": text})


def loads(stored: str) -> str:
    values = json.loads(stored) if stored else {"text": ""}
    return ErrorText(values.pop("code"), **values) if "code" in values else str(values["text"])
