"""Links into the host's site, under `LINK_PREFIXES`."""

import pytest

from chat_scopes.rendering import render, safe_url

UUID = "0b5c7c52-3f0e-4b7e-9a53-6a3f1c2d4e5f"
LISTED = [
    "/cases/",
    "/cases/4/#c2",
    "/cases/?q=../../a",
    "/cases/a/../4/",
    "/help",
    "/help/a%20b",
    "/b%C3%BCro/1",
    "/büro/",
]
UNLISTED = [
    *("/admin/", "/helpers/", "/Cases/", "cases/4/", "//cases/", "/\\cases/", "/admin/?next=/cases/"),
    *("/cases/../admin/", "/cases/%2e%2e/admin/", "/cases/.%2E/admin/", "/cases/..%2fadmin/", "/cases/.."),
    *("/cases/..%5cadmin/", "/cases/%0a", "/admin//../cases/", "/admin/a%2f..%2f..%2fcases/"),
]


@pytest.fixture
def prefixes(renderer, settings):
    settings.CHAT_SCOPES = {"RENDERER": renderer, "LINK_PREFIXES": ["/cases/", "/help", "/büro/", "", "admin/"]}


def test_only_a_path_that_stays_under_a_prefix_is_a_link(prefixes):
    assert [url for url in LISTED if f'href="{url}"' not in render(f"[a]({url})")] == []
    assert [url for url in UNLISTED if safe_url(url) or "<a " in render(f"[a]({url})")] == []
    assert "<a " not in render("[a](/cases/&#46;&#46;/admin/) [b](</cases/.. >)")


def test_the_mount_point_goes_only_before_the_chats_own_pages(prefixes):
    html = render(f"[a](/cases/4/) [b](/tasks/{UUID})", "/chat/")
    assert 'href="/cases/4/"' in html and f'href="/chat/tasks/{UUID}"' in html


def test_a_prefix_that_is_withdrawn_leaves_no_cached_link(prefixes, renderer, settings):
    assert "<a " in render("[a](/cases/4/)")
    settings.CHAT_SCOPES = {"RENDERER": renderer}
    assert "<a " not in render("[a](/cases/4/)")
