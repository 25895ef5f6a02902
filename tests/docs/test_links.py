import re
from urllib.parse import urlsplit

import pytest

from tests.docs.manual import DOCS, ROOT, tokens

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.glob("*.md"))]


def targets(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    links = [urlsplit(child.attrs.get("href") or child.attrs.get("src") or "") for child in inline]
    relative = [link for link in links if not link.scheme and (link.path or link.fragment)]
    return [((page.parent / link.path).resolve() if link.path else page, link.fragment) for link in relative]


def anchors(page):
    parsed = tokens(page)
    headings = [parsed[index + 1].content for index, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in targets(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in targets(ROOT / "README.md")}
    assert [page.name for page in DOCS.glob("*.md") if page.resolve() not in linked] == []
