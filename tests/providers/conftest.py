import warnings

import pytest
from pydantic_ai.exceptions import DeprecatedModelWarning

from chat_scopes.testing import ChatClient
from tests.providers.rig import PROTOCOLS, Rig
from tests.site.workshop.models import Project


@pytest.fixture(params=PROTOCOLS)
def rig(request):
    """Runs a test once for each protocol. A test that provokes a problem on purpose clears `rig.problems`."""
    warnings.simplefilter("ignore", DeprecatedModelWarning)  # The rig serves a model after its provider retires it.
    with Rig(request.param) as rig:
        yield rig
    assert rig.problems == []


@pytest.fixture
def user(db, django_user_model):
    return django_user_model.objects.create(username="alice")


@pytest.fixture
def project(user):
    project = Project.objects.create(name="Lighthouse")
    project.members.add(user)
    return project


@pytest.fixture
def chat(user, project, rig):
    """The test site's agent, with the rig as its model."""
    return ChatClient(user, project, model=rig.model())
