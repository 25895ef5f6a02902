"""Real graphs, with LangChain's own OpenAI, Anthropic and Gemini models on the scripted provider."""

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

from chat_scopes import service
from chat_scopes.service import stopping
from tests.providers.conftest import Live
from tests.providers.rig import Rig
from tests.support.waiting import PATIENCE
from tests.unit import conftest as unit

chat, configure, project, threads, user = unit.chat, unit.configure, unit.project, unit.threads, unit.user

both_providers = pytest.mark.parametrize("rig", ["openai-chat", "anthropic"], indirect=True)


@pytest.fixture
def rig(request):
    """It refuses a history that a strict provider would."""
    with Rig(getattr(request, "param", "openai-chat")) as rig:
        yield rig
    assert rig.problems == []


@pytest.fixture
def model(rig):
    if rig.name == "anthropic":
        return ChatAnthropic(model="claude-test", base_url=rig.url, api_key="key", max_retries=0, max_tokens=1000)
    if rig.name == "gemini":
        return ChatGoogleGenerativeAI(model="gemini-2.5-flash", base_url=rig.url, api_key="key", max_retries=1)
    return ChatOpenAI(model="gpt-test", base_url=rig.url, api_key="key", max_retries=0, stream_usage=True)


class Threaded(Live):
    def last(self):
        return service.wait(self.user, self.where["conversation_id"], timeout=60)


@pytest.fixture
def live(threads, user, project, monkeypatch):
    """Turns run as on a server."""
    monkeypatch.setattr(stopping, "GRACE_SECONDS", PATIENCE)  # A slow runner still stores its own text and usage.
    return Threaded(user, project)
