import random
import re

import pytest

from chat_scopes.rendering import render, safe_url

from .support import Page

UUID = "0b5c7c52-3f0e-4b7e-9a53-6a3f1c2d4e5f"
ALLOWED = [
    "https://example.com",
    "HTTP://example.com:8000/a?b=1&c=@d#e",
    "https://[::1]/",
    "https://例え.jp/パス",
    f"/conversations/{UUID}",
    f"/tasks/{UUID}",
]
REFUSED = [
    "javascript:alert(1)",
    "JaVaScRiPt:alert(1)",
    "data:text/html,x",
    "mailto:a@example.com",
    "ftp://example.com",
    "//example.com",
    "https:example.com",
    "https:///example.com",
    "https://user:secret@example.com",
    "https://@example.com",
    "https://example.com\\@evil.example",
    "https://example.com/a\\b",
    "https://example.com/\x7f",
    "https://example.com/\u202egpj.exe",
    "https://example.com:99999",
    "https://example.999",
    "/admin/",
    "#top",
    f"/tasks/{UUID}/",
    f"/tasks/{UUID}?next=x",
    f"/tasks/{UUID}/../../admin",
]


@pytest.mark.parametrize("url", ALLOWED)
def test_allowed_url_is_a_link(renderer, url):
    assert safe_url(url) == url
    assert Page(render(f"[a]({url})")).elements[1] == ("a", {"href": url, "rel": "noopener noreferrer"})


@pytest.mark.parametrize("url", REFUSED)
def test_refused_url_stays_visible_text(renderer, url):
    assert safe_url(url) is None
    for source in (f"[a]({url})", f"![a]({url})", f"<{url}>", f"[a][r]\n\n[r]: {url}", f"see {url} now"):
        page = Page(render(source))
        assert page.links == []
        assert url in page.text.replace("@evil", "\\@evil").replace("\\\\", "\\")


@pytest.mark.parametrize(
    "url",
    ["", " https://a.example", "https://a.example\n", f"/tasks/{UUID}\n", "https://a＠b.example", "httpſ://a.example"],
)
def test_near_misses_are_refused(url):
    assert safe_url(url) is None


@pytest.mark.parametrize("url", ["&#106;avascript:x", "https://a&#64;b.example", "https://a.example&#10;.b"])
def test_entities_hide_nothing_from_the_policy(renderer, url):
    assert Page(render(f"[a]({url})")).links == []


@pytest.mark.parametrize(
    ("source", "links"),
    [
        ("See https://example.com/a.", ["https://example.com/a"]),
        ("(https://example.com/a_(b)), then", ["https://example.com/a_(b)"]),
        ("**https://example.com/__init__.py**: yes", ["https://example.com/__init__.py"]),
        ("https://example.com/?a=1&copy=2", ["https://example.com/?a=1&copy=2"]),
        ("Try www.example.com!", ["https://www.example.com"]),
        ("见https://example.com/a，或（https://example.com/b）。", ["https://example.com/a", "https://example.com/b"]),
        ("访问https://example.com了解", ["https://example.com"]),
        ("「https://ja.example.org/wiki/東京」です", ["https://ja.example.org/wiki/東京"]),
        ("[https://a.example](https://b.example)", ["https://b.example"]),
        ("setup.py, README.md, example.com, a@example.com and `https://example.com`", []),
    ],
)
def test_bare_urls(renderer, source, links):
    assert Page(render(source)).links == links


@pytest.mark.parametrize(
    ("source", "link", "text"),
    [
        ("![chart](https://a.example/c.png)", "https://a.example/c.png", "chart"),
        ("![](https://a.example/c.png)", "https://a.example/c.png", "https://a.example/c.png"),
        ("[![badge](https://a.example/c.png)](https://b.example)", "https://b.example", "badge"),
    ],
)
def test_image_is_a_link(renderer, source, link, text):
    page = Page(render(source))
    assert (page.tags, page.links, page.text.strip()) == (["p", "a"], [link], text)


def test_a_link_without_a_url_is_text(renderer):
    page = Page(render("[a]()"))
    assert (page.tags, page.text.strip()) == (["p"], "[a]()")


def test_base_goes_before_internal_links_only(renderer):
    source = f'[a](/tasks/{UUID} "t") [b](https://example.com) `<a href="/x">`'
    page = Page(render(source, base="/help/chat/"))
    assert page.links == [f"/help/chat/tasks/{UUID}", "https://example.com"]
    assert '<a href="/x">' in page.text
    assert Page(render(source)).links[0] == f"/tasks/{UUID}"


def test_fuzzed_urls_never_pass_the_policy_by_a_side_door(renderer):
    pieces = [*"/\\@:.?#%[]()<>\"' \t\n\0\x1b", "//", "a", "b.example", "&#64;", "&#92;", "&#9;", "&colon;", "`", "。"]
    starts = ["https://", "https://a.example", "http:", "javascript:", "", f"/tasks/{UUID}", "www."]
    plausible = re.compile(rf"https?://[^/?#@\\\0-\x20]+([/?#][^\\\0-\x1f]*)?|/tasks/{UUID}")
    rng, found = random.Random(1), 0
    for _ in range(600):
        url = rng.choice(starts) + "".join(rng.choices(pieces, k=rng.randrange(5)))
        source = rng.choice(["[a]({})", "[a](<{}>)", "![a]({})", "<{}>", "{}", "[a]\n\n[a]: {}"]).format(url)
        for link in Page(render(source)).links:
            assert plausible.fullmatch(link or ""), source
            found += 1
    assert found > 50
