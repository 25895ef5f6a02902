"""A text that is rendered front to back, a window at a time, whether it streams or is whole."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from markdown_it.token import Token

from .blocks import Block, References
from .markup import plain
from .window import Window, context_of, starts_block
from .steps import Work

WINDOW = 2048
MAX_WINDOW = 65_536


class Document:
    """Source is consumed as soon as no later text can change its HTML; only the `tail` is parsed again.

    A list, a table, a fence or a long paragraph is consumed in parts, which gather in `_open`.
    With `convert`, that function renders every block that fits one window.
    """

    def __init__(self, convert: Callable[[str], str] | None = None) -> None:
        self.finished: list[str] = []
        self.tail = ""
        self.references = References()
        self._convert = convert
        self._open: Block | None = None
        self._size = WINDOW

    def extend(self, text: str, *, final: bool) -> Work[list[str]]:
        """Add normalised text, and return the blocks that follow the `finished` ones for now."""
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
                # Past its first block a grown window is read again, so that no result depends on how text arrived.
                yield from self._take_blocks(window, cuts[0 if grown else -1])
                if grown or not (at_end or window.over_budget):
                    continue
            if window.over_budget:
                yield from self._take_plain(window, window.reached)
                continue
            if end := not window.final and window.end_of_code():
                yield from self._take(window, 1, end)
            elif not at_end:
                yield from self._take_overlong(window)
            if at_end:
                return (yield from self._preview(window))

    def _take_blocks(self, window: Window, cut: int) -> Work[None]:
        following = window.tokens[cut]
        yield from self._take(window, cut, window.offset(following))
        if starts_block(following):
            yield from self._close()
        elif self._open and window.follows_blank(following):
            self._open = replace(self._open, loose=True)

    def _take_overlong(self, window: Window) -> Work[None]:
        """Deal with a full window that holds no cut."""
        if end := window.end_of_sentences():
            yield from self._take(window, len(window.tokens), end)
        elif self._size < MAX_WINDOW:
            self._size *= 2
        else:
            yield from self._take_plain(window, len(window.source))

    def _take_plain(self, window: Window, reached: int) -> Work[None]:
        """Give up on all that the parser has looked at, so that none of it is paid for twice."""
        yield from self._close()
        blank = window.source.find("\n\n", max(reached, window.start + 1))
        end = len(window.source) if blank < 0 else blank
        if (source := window.source[window.start : end]).strip():
            self.finished.append(plain(source))
        self.tail, self._size = self.tail[end - window.start :], WINDOW

    def _take(self, window: Window, count: int, end: int) -> Work[None]:
        """Consume the window's first `count` tokens, and its source up to `end`."""
        tokens = window.tokens[:count]
        self.references.learn(tokens)
        *ended, self._open = yield from self._write(window, tokens, end)
        self.finished += yield from self._html(ended)
        self.tail, self._size = self.tail[end - window.start :], WINDOW
        window.tokens, window.start = window.tokens[count:], end

    def _close(self) -> Work[None]:
        if self._open:
            self.finished += yield from self._html([self._open])
        self._open = None

    def _preview(self, window: Window) -> Work[list[str]]:
        if window.final:
            self.references.learn(window.tokens)
        blocks = yield from self._write(window, window.tokens, len(window.source))
        return (yield from self._html(blocks))

    def _write(self, window: Window, tokens: list[Token], end: int) -> Work[list[Block]]:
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

    def _html(self, blocks: list[Block]) -> Work[list[str]]:
        result = []
        for block in blocks:
            if self._convert and len(block.source) <= WINDOW:
                html = self._convert(block.source)
                yield 200 + 4 * len(block.source)
            else:
                html = yield from block.html()
            if html:
                result.append(html)
        return result
