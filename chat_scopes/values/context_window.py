"""How many tokens a turn's requests may hold. The history, files, tool results and `FIELDS` each get a share."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from chat_scopes.values.text import tokens_in

SMALLEST = 1000  # No refusal narrows a window below this.


@dataclass(frozen=True)
class Overflow:
    """A provider's refusal of a request for its size. Both numbers are the provider's own tokens, if it gave them."""

    limit: int | None = None
    counted: int | None = None

    def rules_out(self, prompt: str) -> bool:
        """Whether the prompt is too long by itself, so that the history need not be cut in vain."""
        return self.limit is not None and tokens_in(prompt) > self.limit


class ContextWindow:
    """Starts at the least of the limits that are known, and narrows with each refusal."""

    def __init__(self, *limits: int | None) -> None:
        self.tokens = self._at_start = self._certain = min(filter(None, limits))

    @property
    def has_narrowed(self) -> bool:
        return self.tokens < self._at_start

    def narrow(self, overflow: Overflow, sent: int) -> None:
        """`sent` is our own estimate of the refused request.

        Each refusal takes at least a third off, so that a few tries are enough even if our estimate is far out.
        """
        limit, counted = overflow.limit, overflow.counted
        if limit:
            self._certain = min(self._certain, max(limit, SMALLEST))
        if limit and counted:
            # Scale its limit to our way of counting. It also counts what we cannot see or shorten, which could scale
            # the window to nothing, so a quarter of the limit is the least.
            guess = max(limit * sent // counted, limit // 4)
        else:  # Take the limit if it explains the refusal, or else try two thirds of what was refused.
            guess = limit if limit and limit < sent else sent * 2 // 3
        if sent > SMALLEST:
            self.tokens = min(self.tokens, max(min(guess, self.tokens * 2 // 3), SMALLEST))
        self.tokens = min(self.tokens, self._certain)

    def forget_guesses(self) -> None:
        """Sending less has not helped, so only a limit that the provider stated still holds."""
        self.tokens = self._certain

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[ContextWindow] = ContextVar("chat_scopes_context_window")


def current() -> ContextWindow:
    """The running turn's window. Read its `tokens` at each use, since a refusal changes them."""
    return _current.get()
