import pytest

from chat_scopes.rendering import cache


@pytest.fixture(autouse=True)
def empty_caches():
    """A result that another test cached would hide the work that this one checks."""
    cache.texts.clear()
    cache.fragments.clear()


@pytest.fixture(autouse=True)
def default_renderer(settings, caplog):
    """Rendering logs its own faults and falls back to plain text, which must not pass for a result."""
    settings.CHAT_SCOPES = {}
    yield
    assert not caplog.get_records("call")


@pytest.fixture(params=["markdown-it", "python-markdown"])
def renderer(request, settings, default_renderer):
    settings.CHAT_SCOPES = {"RENDERER": request.param}
    return request.param
