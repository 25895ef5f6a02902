"""Renders a text from front to back, so that streaming it does not parse its beginning again and again.

A whole text takes the same path as a streamed one, which is why the two give the same HTML.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from markdown_it.token import Token

from .allowed_html import plain
from .blocks import Block
from .inline import References
from .steps import Pausable
from .window import Window, context_of, starts_block

WINDOW = 2048  # characters parsed at a time
MAX_WINDOW = 65_536  # the window doubles up to this size for a block that cannot be split
MAX_FORMATTED = 250_000  # characters of one text; so many take up to a second, which a Stop has to wait for


class Document:
    """A text in three parts: `finished` blocks of HTML, at most one open block, and the `tail` of the source.

    Source is consumed, that is, removed from the tail, as soon as no later text can change its HTML. Only the tail is
    ever parsed again. A list, table, fence or long paragraph is consumed piece by piece into the open block.

    If `convert` is given, it renders each block that fits one window, and markdown-it only finds where blocks end.
    """

    def __init__(self, convert: Callable[[str], str] | None = None) -> None:
        self.finished: list[str] = []
        self.tail = ""
        self.references = References()
        self._convert = convert
        self._open: Block | None = None
        self._size = WINDOW

    def extend(self, text: str, *, final: bool) -> Pausable[list[str]]:
        """Add normalised text, and return the provisional HTML of the blocks after the `finished` ones.

        `final` says that no more text is expected.
        """
        self.tail += text
        while True:
            at_end, grown = len(self.tail) <= self._size, self._size > WINDOW
            context = context_of(self._open.opener, self._open.source) if self._open else ""
            window = Window(context, self.tail, self._size, final=final and at_end)
            yield window.steps
            if self._open:
                window.resume(self._open.opener.tag)
            cuts = window.cuts()
            if cuts:
                # Take only the first block of a grown window. The rest is parsed again in a window of the usual size,
                # so that the HTML does not depend on how much text had arrived when the window grew.
                yield from self._consume_blocks(window, cuts[0 if grown else -1])
                if grown or not (at_end or window.over_budget):
                    continue
            if window.over_budget:
                yield from self._consume_plain(window, window.reached)
                continue
            if end := not window.final and window.end_of_code():
                yield from self._consume(window, 1, end)
            elif not at_end:
                yield from self._consume_overlong(window)
            if at_end:
                return (yield from self._preview(window))

    def _consume_blocks(self, window: Window, cut: int) -> Pausable[None]:
        """Consume all that comes before the token at index `cut`."""
        following = window.tokens[cut]
        yield from self._consume(window, cut, window.offset(following))
        if starts_block(following):
            yield from self._close()
        elif self._open and window.follows_blank(following):
            self._open = replace(self._open, loose=True)

    def _consume_overlong(self, window: Window) -> Pausable[None]:
        """Handle a block that fills the window: split it if it is a paragraph, else grow the window, else give up."""
        if end := window.end_of_sentences():
            yield from self._consume(window, len(window.tokens), end)
        elif self._size < MAX_WINDOW:
            self._size *= 2
        else:
            yield from self._consume_plain(window, len(window.source))

    def _consume_plain(self, window: Window, reached: int) -> Pausable[None]:
        """Consume source as plain text, up to the first blank line after `reached`, so it is not parsed again."""
        yield from self._close()
        blank = window.source.find("\n\n", max(reached, window.start + 1))
        end = len(window.source) if blank < 0 else blank
        if (source := window.source[window.start : end]).strip():
            self.finished.append(plain(source))
        self.tail, self._size = self.tail[end - window.start :], WINDOW

    def _consume(self, window: Window, count: int, end: int) -> Pausable[None]:
        """Consume the window's first `count` tokens, and its source up to `end`."""
        tokens = window.tokens[:count]
        self.references.collect(tokens)
        *ended, self._open = yield from self._write(window, tokens, end)
        self.finished += yield from self._html(ended)
        self.tail, self._size = self.tail[end - window.start :], WINDOW
        window.tokens, window.start = window.tokens[count:], end

    def _close(self) -> Pausable[None]:
        """Move the open block to the finished ones."""
        if self._open:
            self.finished += yield from self._html([self._open])
        self._open = None

    def _preview(self, window: Window) -> Pausable[list[str]]:
        """Return the HTML of the open block and the rest of the window, without consuming anything."""
        if window.final:
            self.references.collect(window.tokens)
        else:
            window.mark_growing()
        blocks = yield from self._write(window, window.tokens, len(window.source))
        if self._convert and blocks and not window.final and "$" in window.unfinished_line:
            # Only markdown-it can be told that a "$" at the end may be half a formula.
            return [*(yield from self._html(blocks[:-1])), (yield from blocks[-1].html())]
        return (yield from self._html(blocks))

    def _write(self, window: Window, tokens: list[Token], end: int) -> Pausable[list[Block]]:
        """Return the open block, if any, and the new ones, with these tokens added."""
        blocks = [self._open] if self._open else []
        edges = [index for index, token in enumerate(tokens) if not index or starts_block(token)]
        for first, after in pairwise([*edges, len(tokens)]):
            stop = window.offset(tokens[after]) if after < len(tokens) else end
            token = tokens[first]
            block, start = (Block(token), window.offset(token)) if starts_block(token) else (blocks.pop(), window.start)
            source = window.source[start:stop]
            blocks.append((yield from block.extend(tokens[first:after], source, window, self.references)))
        return blocks

    def _html(self, blocks: list[Block]) -> Pausable[list[str]]:
        result = []
        for block in blocks:
            if self._convert and len(block.source) <= WINDOW:
                html = self._convert(block.source)
                yield 200 + 4 * len(block.source)  # an estimate: the converter counts no steps
            else:
                html = yield from block.html()
            if html:
                result.append(html)
        return result
