import pytest

from tests.docs.manual import blocks
from tests.hosts.newcomer import start_project

PAGES = ("agents.md", "acting.md", "access.md", "protocol.md", "testing.md", "api.md", "deployment.md")


@pytest.fixture(scope="session")
def desk(tmp_path_factory, provider):
    """The README's project, with every Python sample of these pages added as printed."""
    project = start_project(tmp_path_factory.mktemp("manual"), provider)
    project.append(blocks("quickstart.md", "python")[-1])  # `change_ticket`, which these pages use.
    project.append(*(block for page in PAGES for block in blocks(page, "python")))
    # The provider knows a title request by this model's name.
    project.append("# mysite/settings.py\nCHAT_SCOPES['TITLE_LLM'] = 'openai-chat:agent'\n")
    project.manage("migrate", "--skip-checks")
    return project
