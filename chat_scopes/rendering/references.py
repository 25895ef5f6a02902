"""What a text defines in one place and uses in another: link definitions and named footnotes."""

from typing import Any

from markdown_it.token import Token

MAX_REFERENCE_CHARACTERS = 1_000_000


class Links(dict[str, Any]):
    """Link definitions (`[label]: url`), in the form that markdown-it looks them up.

    Each `[a]` copies a URL of any length into the HTML, so lookups fail once they have returned too much in total.
    """

    used = 0

    def get(self, label: str, default: Any = None) -> Any:
        if found := super().get(label):
            self.used += len(found["href"]) + len(found["title"])
        return found if found and self.used <= MAX_REFERENCE_CHARACTERS else default


class References:
    def __init__(self) -> None:
        self.links = Links()
        self.footnotes: set[str] = set()  # without the numbered ones, which are drawn whether or not they are defined

    def __bool__(self) -> bool:
        return bool(self.links or self.footnotes)

    def collect(self, tokens: list[Token]) -> None:
        for token in tokens:
            if token.type == "definition":
                self.links.setdefault(token.meta["id"], {"href": token.meta["url"], "title": token.meta["title"]})
            elif token.type == "paragraph_open" and not token.meta.get("footnote", "0").isdecimal():
                self.footnotes.add(token.meta["footnote"])

    def update(self, other: "References") -> None:
        self.links.update(other.links)
        self.footnotes.update(other.footnotes)
