import json
from html.parser import HTMLParser

from chat_scopes.rendering import LiveText


class Page(HTMLParser):
    """What a browser would find in some HTML."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._text = [], []
        self.feed(html)
        self.close()
        self.text = "".join(self._text)
        self.tags = [tag for tag, _ in self.elements]
        self.links = [attributes.get("href") for tag, attributes in self.elements if tag == "a"]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self._text.append(data)


class Client:
    """Feeds a LiveText and applies its patches as the browser does, in UTF-16 units."""

    def __init__(self):
        self.live = LiveText()
        self.blocks, self.patches, self.upto, self.now = [], [], 0, 0.0

    def tick(self, text="", seconds=0.05, flush=False):
        self.live.feed(text)
        self.now += seconds
        if patch := self.live.patch(self.now, flush):
            start, (first, *rest) = patch["start"], patch["blocks"]
            assert start <= len(self.blocks)
            kept = "".join(self.blocks[start : start + 1]).encode("utf-16-le")[: 2 * patch["keep"]]
            self.blocks[start:] = [kept.decode("utf-16-le") + first, *rest]
            self.upto = patch["upto"]
            self.patches.append(patch)
        assert (self.blocks, self.upto) == (self.live.blocks, self.live.upto)
        return patch

    def flush(self):
        self.tick(flush=True)
        while self.live.pending:
            self.tick()
        return self.html

    def stream(self, text, size=30, seconds=0.05):
        for start in range(0, len(text), size):
            self.tick(text[start : start + size], seconds)
        return self.flush()

    @property
    def html(self):
        return "".join(self.blocks)

    @property
    def bytes(self):
        return len(json.dumps(self.patches))


def long_answer(kind, characters):
    head, unit = {
        "prose": ("", "Ticket {n} is **open**, and waits for [a reply](https://example.com/{n}). It is late.\n\n"),
        "paragraph": ("", "Ticket {n} is **open**, and waits for a reply. "),
        "list": ("", "- Ticket {n} is **open** and waits\n"),
        "loose list": ("", "1. Ticket {n} is **open**\n\n    and waits\n\n"),
        "table": ("| Ticket | State | Days |\n|---|---|--:|\n", "| Number {n} | **open** now | 12 |\n"),
        "code": ("```text\n", "ticket_{n} = open_ticket(days=12)\n"),
    }[kind]
    count = characters // len(unit.format(n="00000"))
    return head + "".join(unit.format(n=f"{n:05}") for n in range(count)), count


KINDS = ["prose", "paragraph", "list", "loose list", "table", "code"]
