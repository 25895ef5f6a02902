"""The histories that providers answer with a 400. Each rule yields what is wrong with a request."""

import re
from collections import Counter
from hashlib import sha256
from itertools import groupby


def sign(text):
    """A signature for reasoning. It is valid base64, as Gemini's must be."""
    return sha256(text.encode()).hexdigest()


def messages(request, *kinds):
    return [list(items) for _, items in groupby(request.of(*kinds), lambda item: item.message)]


def calls_have_results(request):
    """Every call is answered once, before anything else is said."""
    waiting, asked_in = [], None
    for item in request.of("user", "assistant", "call", "result"):
        if item.kind == "result":
            if item.id in waiting:
                waiting.remove(item.id)
            else:
                yield f"the tool result {item.id!r} answers no call"
        elif waiting and item.message != asked_in:
            break
        elif item.kind == "call":
            waiting.append(item.id)
            asked_in = item.message
    if waiting:
        yield f"the tool calls {waiting} have no results"


def calls_are_well_formed(request):
    for calls in messages(request, "call"):
        yield from _repeated(calls)
        for call in calls:
            if not call.id:
                yield "a tool call has no id"
            if not isinstance(call.arguments, dict):
                yield f"the arguments of {call.id!r} are not a JSON object"


def names_are_plain(request):
    for call in request.of("call"):
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", call.name):
            yield f"the tool name {call.name!r} does not match ^[a-zA-Z0-9_-]+$"


def ids_are_never_reused(request):
    return _repeated(request.of("call"))


def _repeated(calls):
    return [f"the tool call id {id!r} is not unique" for id, n in Counter(call.id for call in calls).items() if n > 1]


def hosted_calls_have_results(request):
    calls, results = ({item.id for item in request.of(kind)} for kind in ("hosted_call", "hosted_result"))
    for id in calls ^ results:
        yield f"the server tool block {id!r} lacks its call or its result"


def text_is_not_empty(request):
    """A block of white space is allowed only beside other content."""
    for items in messages(request, "user", "assistant", "thinking", "call", "result", "hosted_call", "hosted_result"):
        texts = [item.text for item in items if item.kind in ("user", "assistant")]
        if "" in texts or (len(texts) == len(items) and not "".join(texts).strip()):
            yield "text content blocks must be non-empty"


def ends_with_something_to_answer(request):
    if not request.items or request.items[-1].kind not in ("user", "result", "system"):
        yield "the conversation must end with a user message or a tool result"


COMMON = [
    calls_have_results,
    calls_are_well_formed,
    hosted_calls_have_results,
    text_is_not_empty,
    ends_with_something_to_answer,
]
