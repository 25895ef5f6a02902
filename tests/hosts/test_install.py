import os
import re
import shlex
import zipfile
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.hosts.browsing import say, watch_an_answer_stream
from tests.hosts.newcomer import (
    INSTALL,
    WIRING,
    ada_at,
    commit,
    copy_of_the_repository,
    follow_the_readme,
    lend_bytecode,
    new_environment,
    start_project,
    uv,
)
from tests.hosts.project import ROOT, Project, environment, run
from tests.support.process import find_program
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--out-dir", folder, ROOT)  # It builds the wheel from the source archive, so that is covered too.
    return next(folder.glob("*.whl"))


def chat_about_the_ticket(page, server, provider):
    page.goto(f"{server.url}/chat/")
    page.get_by_text("Printer on fire").first.click()
    expect(page.get_by_text("Salary question")).to_have_count(0)
    prompt = watch_an_answer_stream(page, provider)
    sent = str(provider.requests(prompt))
    assert "Smoke on the third floor" in sent
    assert "SECRET" not in sent
    refusal = page.request.get(f"{server.url}/chat/api/tasks/{uuid4()}/?language=de").json()
    assert refusal["message"].startswith("Das gibt es nicht")


def test_the_wiring_fits_in_twenty_lines():
    assert len(WIRING.splitlines()) <= 20


def test_the_wiring_works_without_its_lines_for_sockets(tmp_path, provider, page):
    (tmp_path / "daphne.py").write_text("raise ImportError('This site has no daphne.')")
    project = Project(tmp_path, provider, PYTHONPATH=str(ROOT))
    follow_the_readme(project, re.sub(r".*# sockets\n", "", WIRING))
    with project.server() as server:
        ada_at(server).lend_cookies(page)
        chat_about_the_ticket(page, server, provider)
        assert "no issues" in server.log and "/poll/" in server.log and "/ws/" not in server.log


def test_the_wheel_holds_the_whole_app_and_nothing_else(wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    files = (path for path in (ROOT / "chat_scopes").rglob("*") if path.is_file() and ".pyc" not in path.suffixes)
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}
    assert {name.rpartition(".")[2] for name in packed} >= {"py", "html", "js", "css", "typed", "pot", "po", "mo"}
    python = new_environment(tmp_path)
    uv("pip", "install", "--python", python, f"{wheel}[openai]")
    assert "daphne" not in uv("pip", "list", "--python", python)


def test_the_readmes_line_works_with_the_pip_that_comes_with_python_3_11(tmp_path):
    """uv, which the other tests use for speed, accepts URLs that this pip does not. They cover the dependencies."""
    find_program("git", "git")
    clone = copy_of_the_repository(tmp_path / "clone")
    python = new_environment(tmp_path)
    uv("pip", "install", "--python", python, "pip==23.2.1")
    line = INSTALL.replace("/path/to/clone", str(clone)).strip()
    run("sh", "-c", f"{line} --no-deps", env=environment(PATH=f"{python.parent}:{os.environ['PATH']}"))
    assert run(python, "-c", "from importlib.metadata import version; print(version('django-chat-scopes'))")


def test_an_install_from_git_works_and_its_upgrade_beats_a_warm_browser_cache(tmp_path, provider, page):
    find_program("git", "git")
    clone = copy_of_the_repository(tmp_path / "clone")
    python = new_environment(tmp_path)
    install = [*shlex.split(INSTALL.replace("/path/to/clone", str(clone))), "--python", python]
    uv(*install)
    lend_bytecode(python)
    project = start_project(tmp_path, provider, python)
    project.manage("check", "chat_scopes", "--fail-level=WARNING")
    project.manage("makemigrations", "--check", "--dry-run")
    with project.server() as server:
        ada_at(server).lend_cookies(page)
        chat_about_the_ticket(page, server, provider)
        old = modules_in(page)

        for module in (clone / "chat_scopes").rglob("*.js"):
            module.write_text(f"{module.read_text()}\n(globalThis.upgraded ??= []).push(import.meta.url);\n")
        commit(clone)
        uv(*install, "--reinstall-package", "django-chat-scopes")
        server.restart()
        page.goto(page.url)
        say(page, provider.script("Still here"))
        expect(page.get_by_text("Still here").first).to_be_visible()

        assert len(old) > 1
        # A lazy module may be on its way.
        eventually(lambda: modules_in(page) == set(page.evaluate("globalThis.upgraded")))
        assert not modules_in(page) & old


def modules_in(page):
    """The modules that ran, which leaves out those that the element only fetched into the cache."""
    entries = page.evaluate("performance.getEntriesByType('resource').map((each) => [each.name, each.initiatorType])")
    return {url for url, initiator in entries if url.endswith(".js") and initiator != "fetch"}
