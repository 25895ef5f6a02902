"""The operator's side of a refusal: one log line with its cause.

A client is told little, and a refusal's sentence may quote its input. So a line holds causes and ids, never a sentence.
"""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from chat_scopes.values.errors import Refused

logger = logging.getLogger("chat_scopes.refusals")

What = Literal["handshake", "login", "socket", "request", "turn"]

MAX_VALUE_CHARACTERS = 200
# For a refusal that names no cause of its own.
CAUSES = {
    "invalid_message": "the input is not valid",
    "scope_required": "no object or conversation was named",
    "access_denied": "it does not exist, or is not this user's",
    "conflict": "it does not fit the present state",
    "too_large": "the input is too large",
    "rate_limited": "a limit was reached",
    "quota_exceeded": "a budget is used up",
    "unavailable": "the server could not handle it",
}


def log(what: What, cause: str, **details: Any) -> None:
    """Values are written as JSON strings, so that a header cannot break the line or forge another."""
    given = {name: str(value)[:MAX_VALUE_CHARACTERS] for name, value in details.items() if value is not None}
    fields = {"cause": cause, **given}
    line = " ".join(f"{name}={json.dumps(value)}" for name, value in fields.items())
    logger.warning("%s refused %s", what, line, extra={"refused": what, **fields})


def log_once(what: What, refusal: Refused, **details: Any) -> None:
    """Log a refusal unless that has been done. A refused turn passes both the service and its transport."""
    if not refusal.logged:
        refusal.logged = True
        cause = refusal.cause or CAUSES.get(refusal.status, refusal.status)
        log(what, cause, status=refusal.status, field=refusal.field, **details, raised_in=_raised_in(refusal))


@contextmanager
def logging_as(what: What, **details: Any) -> Iterator[None]:
    """Log a refusal that leaves this block, and let it pass."""
    try:
        yield
    except Refused as refusal:
        log_once(what, refusal, **details)
        raise


def _raised_in(refusal: Refused) -> str | None:
    """The function that refused, which tells apart the rules that share a status."""
    frames = [frame for frame, _line in traceback.walk_tb(refusal.__traceback__)]
    return f"{frames[-1].f_globals.get('__name__')}.{frames[-1].f_code.co_name}" if frames else None
