"""An exception for the log, without its text, which can quote a prompt or a tool's result; and that text, for staff."""

import re
import traceback
from collections.abc import Iterator

# What Python draws around the members of an exception group.
GROUP_MARGIN = re.compile(r"^ +(?:\| ?|\+.*\n?)", re.MULTILINE)
# A frame's first line, and its lines of source.
FRAME = re.compile(r'^  File ".*\n(?:  .*\n)*', re.MULTILINE)


def last_exception(formatted: str) -> str:
    """The type and the text with which a formatted traceback ends. Any other text is returned whole."""
    return FRAME.split(GROUP_MARGIN.sub("", formatted))[-1].strip()


def for_log(error: BaseException, *, about_settings: bool = False) -> str:
    """The types, frames and HTTP statuses of an exception and its causes, innermost first.

    The text of one that is `about_settings` is kept, as for a missing key, unless it comes from a provider's response.
    """
    chain = list(_chain(error, seen=set()))
    with_text = about_settings and not any(_status(each) or hasattr(each, "body") for each in chain)
    return "\n".join(_describe(each, with_text=with_text) for each in chain)


def _chain(error: BaseException, seen: set[int]) -> Iterator[BaseException]:
    if id(error) in seen:
        return
    seen.add(id(error))
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for inner in filter(None, (cause, *members)):
        yield from _chain(inner, seen)
    yield error


def _describe(error: BaseException, *, with_text: bool) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    detail = f": {error}" if with_text else f": HTTP {status}" if (status := _status(error)) else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{name}{detail}"


def _status(error: BaseException) -> int | None:
    """Google's client calls it `code`."""
    found = getattr(error, "status_code", None) or getattr(error, "code", None)
    return found if isinstance(found, int) else None
