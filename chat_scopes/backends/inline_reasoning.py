"""Keeps out of an answer the reasoning that local models write in their text, between `<think>` and `</think>`.

Many chat templates put the opening tag in the prompt, so that the text does not say that it begins as reasoning. What
is known of the model decides. Where nothing is, the text is shown, and taken back if a closing tag ends a thought.
"""

import re
from collections import deque
from enum import Enum, auto

from chat_scopes.backends.events import Busy, Event, TextWithdrawn
from chat_scopes.values.joining import open_fence

OPEN, CLOSE = "<think>", "</think>"
# What comes before a real closing tag: the end of a line or a sentence, or a word with no space after it.
_END_OF_THOUGHT = re.compile(r"(?:\A|[\n.!?。！？][ \t]*|[^\W_])\Z")
_LEAD_IN = re.compile(r"[:：]\s*\Z")
# Models whose own template opens the tag.
_OPENS = re.compile(
    r"deepseek.?r1|r1.distill|qwq|qwen3.*thinking|qwen3\.[5-9]|olmo.*think|minimax.?m2|exaone.?deep"
    r"|glm.?(?:4\.7|5)|kimi.*thinking|kimi.?k2\.[5-9]|nemotron.?3",
    re.IGNORECASE,
)
# Models that never write their reasoning into their text.
_NEVER_OPENS = re.compile(r"(?:\A|[/.:])(?:gpt-(?:\d|oss)|o\d(?:-|\Z)|claude-|gemini-|grok-)", re.IGNORECASE)
# Open models that do not reason, unless their name says that they were tuned to.
_PLAIN = re.compile(
    r"llama.?[234]|gemma|mi[sx]tral|ministral|codestral|devstral|qwen2|qwen3.*(?:instruct|coder)|phi.?[34]|command.?[ra]"
    r"|kimi.?k2.instruct",
    re.IGNORECASE,
)
_TUNED_TO_REASON = re.compile(r"think|reason|nemotron|r1", re.IGNORECASE)

# By a model's name: whether each of its latest answers in this process began as reasoning.
_learnt: dict[str, deque[bool]] = {}
ANSWERS_REMEMBERED = 8
MODELS_REMEMBERED = 1000


def opens_tag(model: str, prompt: str = "") -> bool | None:
    """Whether the text of a model of this name begins as reasoning, or None if that is not known.

    Its family and its latest answers decide. If they disagree, as when its thinking is switched on and off,
    nothing is known. An unknown model that is asked about the tag will quote it.
    """
    if never_opens_tag(model):
        return False
    seen = {*_learnt.get(model, ()), *([True] if _OPENS.search(model) else [])}
    if len(seen) == 1:
        return seen.pop()
    return False if CLOSE in prompt else None


def never_opens_tag(model: str) -> bool:
    if _OPENS.search(model):
        return False
    return bool(_NEVER_OPENS.search(model) or (_PLAIN.search(model) and not _TUNED_TO_REASON.search(model)))


def began_as_reasoning(text: str) -> bool:
    """Whether a text has a closing tag that ends a thought, and no opening tag."""
    return CLOSE in text and not text.lstrip().startswith(OPEN) and without_reasoning(text) != text


def learn(model: str, opened: bool) -> None:
    if model in _learnt or (model and len(_learnt) < MODELS_REMEMBERED):
        _learnt.setdefault(model, deque(maxlen=ANSWERS_REMEMBERED)).append(opened)


def forget_models() -> None:
    _learnt.clear()


class Stage(Enum):
    START = auto()  # Only white space has come.
    INSIDE = auto()
    UNTAGGED = auto()  # Text has come, which a closing tag may yet show to be reasoning.
    OPENED = auto()  # The template has opened the tag. A whole text that never closes it is an answer after all.
    AFTER = auto()  # Just past the closing tag.
    ANSWER = auto()


class ReasoningFilter:
    """Takes the pieces of one text, and gives the events to emit for them. `opened` is as from `opens_tag`."""

    def __init__(self, opened: bool | None = None) -> None:
        self._opened = opened
        self._stage = Stage.START
        self._held = ""
        self._fed: list[str] = []
        self._shown: list[str] = []

    def feed(self, text: str) -> list[Event]:
        self._fed.append(text)
        if (self._stage is Stage.UNTAGGED and not self._held and "<" not in text) or self._stage is Stage.ANSWER:
            self._shown.append(text)
            return [text]
        self._held += text
        return self._counted(self._advance(at_end=False))

    def flush(self, *, whole: bool = True, model: str = "") -> list[Event]:
        """The text has ended, or was cut off. Text that is only white space is dropped.

        A `model` that is named only now corrects what was guessed without its name.
        """
        if self._opened is None and (opened := opens_tag(model)) is not None:
            shown, text = "".join(self._shown), without_reasoning("".join(self._fed), opened, whole=whole)
            self._stage, self._held, self._opened = Stage.ANSWER, "", opened
            events: list[Event] = [text[len(shown) :]] if text.startswith(shown) else [*self._withdraw(), text]
            return self._counted([event for event in events if event])
        events = self._advance(at_end=True)
        if self._stage is Stage.OPENED:
            self._stage, self._held = Stage.ANSWER, ""
            events = ["".join(self._fed)] if whole else []
        return self._counted(events)

    def _counted(self, events: list[Event]) -> list[Event]:
        for event in events:
            if isinstance(event, TextWithdrawn):
                self._shown.clear()
            elif isinstance(event, str):
                self._shown.append(event)
        return events

    def _advance(self, *, at_end: bool) -> list[Event]:
        events: list[Event] = []
        if self._stage is Stage.START:
            start = self._held.lstrip()
            if start.startswith(OPEN):
                self._stage = Stage.INSIDE
            elif start and (at_end or not OPEN.startswith(start)):
                if self._opened is False:
                    return self._as_answer()
                self._stage = Stage.OPENED if self._opened else Stage.UNTAGGED
        if self._stage is Stage.UNTAGGED:
            events += self._watch_for_closing_tag(at_end)
        if self._stage in (Stage.INSIDE, Stage.OPENED):
            _reasoning, tag, rest = self._held.partition(CLOSE)
            self._stage, self._held = (Stage.AFTER, rest) if tag else (self._stage, self._held[-len(CLOSE) :])
            events.append(Busy("thinking"))
        if self._stage is Stage.AFTER and (answer := self._held.lstrip()):
            self._stage, self._held = Stage.ANSWER, ""
            events.append(answer)
        return events

    def _watch_for_closing_tag(self, at_end: bool) -> list[Event]:
        before, tag, after = self._held.partition(CLOSE)
        if tag and (after or at_end):
            if _is_mention("".join(self._shown) + before, after):
                return self._as_answer()
            self._held, self._stage = after, Stage.AFTER
            return self._withdraw()
        start = self._held.rfind("<")
        hold = start >= 0 and not at_end and CLOSE.startswith(self._held[start:])
        text, self._held = (self._held[:start], self._held[start:]) if hold else (self._held, "")
        return [text] if text else []

    def _as_answer(self) -> list[Event]:
        text, self._held, self._stage = self._held, "", Stage.ANSWER
        return [text]

    def _withdraw(self) -> list[Event]:
        return [TextWithdrawn(sum(map(len, self._shown)))] if any(self._shown) else []


def without_reasoning(text: str, opened: bool | None = None, *, whole: bool = True) -> str:
    if CLOSE not in text and OPEN not in text and (whole or not opened):
        return text
    reasoning = ReasoningFilter(opened)
    kept = ""
    for event in reasoning.feed(text) + reasoning.flush(whole=whole):
        if isinstance(event, TextWithdrawn):
            kept = ""
        elif isinstance(event, str):
            kept += event
    return kept


def _is_mention(before: str, after: str) -> bool:
    """Whether an answer speaks of the tag: in code, after its opening tag or a colon, or as a word of a sentence."""
    ends_thought = _END_OF_THOUGHT.search(before[-100:]) and not (before.endswith(" ") and after.startswith(" "))
    in_code = before.count("`") % 2 == 1 or open_fence(before)
    return bool(not ends_thought or in_code or OPEN in before or _LEAD_IN.search(before[-100:]))
