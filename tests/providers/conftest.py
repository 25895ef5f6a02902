import warnings

import pytest
from pydantic_ai.exceptions import DeprecatedModelWarning

from chat_scopes import service
from chat_scopes.service import stopping
from chat_scopes.testing import ChatClient
from tests.providers.rig import PROTOCOLS, Rig
from tests.support.waiting import PATIENCE, eventually
from tests.unit import conftest as unit

configure, project, threads, user = unit.configure, unit.project, unit.threads, unit.user

hosted_tools = pytest.mark.parametrize(
    ("rig", "tool"),
    [(name, tool) for name, protocol in PROTOCOLS.items() for tool in protocol.hosted_tools],
    indirect=["rig"],
)


@pytest.fixture(params=PROTOCOLS)
def rig(request):
    """Runs a test once for each protocol. A test that provokes a problem on purpose clears `rig.problems`."""
    warnings.simplefilter("ignore", DeprecatedModelWarning)  # The rig serves a model after its provider retires it.
    with Rig(request.param) as rig:
        yield rig
    assert rig.problems == []


@pytest.fixture
def chat(user, project, rig):
    """The test site's agent, with the rig as its model."""
    return ChatClient(user, project, model=rig.model())


class Live:
    """A conversation whose turns run on the runtime's threads, so that a test can stop one."""

    def __init__(self, user, project):
        self.user, self.where = user, {"scope": project}

    def send(self, content):
        conversation_id = self.where["conversation_id"] = service.send(self.user, content, **self.where).conversation_id
        return conversation_id

    def ask(self, content):
        return service.wait(self.user, self.send(content), timeout=60)

    def stop_at(self, conversation_id, text):
        eventually(lambda: text in service.replay(self.user, conversation_id).results[-1].text)
        assert service.force_unlock(self.user, conversation_id)


@pytest.fixture
def live(threads, user, project, rig, configure, monkeypatch):
    monkeypatch.setattr(stopping, "GRACE_SECONDS", PATIENCE)  # A slow runner still stores its own text and usage.
    configure(llm_for=lambda scope, user: rig.model())
    return Live(user, project)


def failure(chat, prompt, *, must_fail=True, **options):
    """The answer of a turn that fails."""
    try:
        chat.ask(prompt, **options)
    except AssertionError:
        return chat.messages[-1]
    assert not must_fail, "the turn did not fail"
    return chat.messages[-1]
