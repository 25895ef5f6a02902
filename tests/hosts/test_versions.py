"""The two ends of the supported range, each in a clean environment, with warnings as errors."""

import json
import os
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.hosts.newcomer import ada_at, lend_bytecode, new_environment, start_project, uv
from tests.hosts.project import ROOT, run
from tests.support.process import missing

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ["celery", "daphne", "files", "openai", "python-markdown"]
TOOLS = [
    "django-tasks",
    "jsonschema",
    "openapi-spec-validator",
    "botocore",
    "pytest",
    "pytest-django",
    "pytest-timeout",
    "websockets",
]
# For each library, the tests that lean on it most. A new environment is slow, so the rest run only as slow tests.
OF_THE_CORE = [
    "tests/unit/backends/test_agents.py",
    "tests/unit/runtime/test_runner.py",
    *(f"tests/unit/transports/test_{name}.py" for name in ("garbage", "polls", "sockets")),
]
OF_THE_EXTRAS = [
    "tests/data/reading/test_answers.py",
    *(f"tests/files/test_{name}.py" for name in ("excel", "images", "slides_and_pdfs", "texts", "word")),
    "tests/graphs/test_interrupts.py",
    *(f"tests/rendering/test_{name}.py" for name in ("dialect", "math", "tables")),
    "tests/unit/values/test_schedule_words.py",
]
MORE = [f"tests/unit/{name}" for name in ("backends", "runtime", "streaming", "transports")]
MORE_OF_THE_EXTRAS = ["tests/data/reading", "tests/rendering"]
THOROUGH = pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
EXTRAS_TOOLS = [
    *("langchain", "langchain-anthropic", "langchain-google-genai", "langchain-openai"),
    *("psycopg[binary]", "pypdf", "python-docx", "python-pptx", "xlsxwriter", "xlwt"),
]
# A large host, such as NetBox, pins each library that it uses.
HOSTS_PINS = ["django==6.0.*", "djangorestframework==3.16.*", "markdown==3.10.*", "pillow==12.3.*", "tzdata==2025.*"]
# txaio, which daphne's sockets run on, calls a function that Python 3.14 deprecated. Pydantic AI warns by the
# calendar, once a provider retires the README's model.
WARNINGS = "error,ignore:'asyncio.iscoroutinefunction':DeprecationWarning:txaio.tx,ignore:Model '"


def interpreters():
    found = json.loads(uv("python", "list", "cpython", "--only-installed", "--output-format=json"))
    return {Version(python["version"]): Path(python["path"]).absolute() for python in found}


def oldest_python():
    if sys.version_info[:2] == (3, 11):
        return sys.executable
    found = (path for version, path in interpreters().items() if version.release[:2] == (3, 11))
    return next(found, None) or missing("Python 3.11 is missing: put python3.11 on PATH.")


def newest_python():
    if chosen := os.environ.get("NEWEST_PYTHON"):
        return chosen
    return max(each for each in interpreters().items() if not each[0].is_prerelease)[1]


def install(folder, interpreter, resolution, extras=EXTRAS, tools=TOOLS):
    python = new_environment(folder, interpreter)
    extras = [f"--extra={extra}" for extra in extras]
    uv("pip", "install", "--python", python, f"--resolution={resolution}", "-r", ROOT / "pyproject.toml", *extras)
    kept = folder / "kept.txt"  # The tools must not upgrade what is installed.
    kept.write_text(uv("--quiet", "pip", "freeze", "--python", python))
    uv("pip", "install", "--python", python, "-c", kept, ROOT, "--reinstall-package", PROJECT["name"], *tools)
    lend_bytecode(python)
    return python


def exercise(python, folder, provider, *tests):
    options = ["-q", f"--basetemp={folder}/pytest", "-k=not postgresql and not mariadb"]
    run(python, "-m", "pytest", *options, *tests, cwd=ROOT)
    with start_project(folder, provider, python).server(PYTHONWARNINGS=WARNINGS) as server, ada_at(server) as ada:
        assert ada.tab(kind="ticket").ask(provider.script("It ", "works")) == "It works"
        assert "Warning" not in server.log


@THOROUGH
def test_the_lowest_declared_versions_on_the_oldest_python(tmp_path, provider, thorough):
    extras = PROJECT["optional-dependencies"]
    python = install(tmp_path, oldest_python(), "lowest-direct", extras, TOOLS + EXTRAS_TOOLS)

    listed = json.loads(uv("pip", "list", "--python", python, "--format=json"))
    installed = {package["name"]: Version(package["version"]) for package in listed}
    declared = PROJECT["dependencies"] + [line for lines in extras.values() for line in lines]
    floors = {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, declared)
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    assert {name: installed[name] for name in floors} == floors, "a declared floor cannot be installed"
    exercise(python, tmp_path, provider, *(MORE + MORE_OF_THE_EXTRAS if thorough else OF_THE_CORE + OF_THE_EXTRAS))


def test_every_extra_resolves_beside_a_hosts_pins(tmp_path):
    pins = tmp_path / "pins.txt"
    pins.write_text("\n".join(HOSTS_PINS))
    resolved = uv("pip", "compile", "--all-extras", "--python-version=3.12", ROOT / "pyproject.toml", "-c", pins)
    assert "pillow==12.3." in resolved and "markdown==3.10" in resolved


@THOROUGH
def test_the_newest_versions_on_the_newest_python(tmp_path, provider, thorough):
    python = install(tmp_path, newest_python(), "highest")
    exercise(python, tmp_path, provider, *(MORE if thorough else OF_THE_CORE))
