"""The two ends of the supported range, each in a clean environment, with warnings as errors."""

import json
import os
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from tests.hosts.newcomer import ada_at, lend_bytecode, new_environment, start_project, uv
from tests.hosts.project import ROOT, run
from tests.support.process import missing

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = ["celery", "daphne", "files", "openai", "python-markdown"]
TOOLS = [
    "jsonschema",
    "openapi-spec-validator",
    "botocore",
    "pytest",
    "pytest-django",
    "pytest-timeout",
    "websockets",
]
# txaio, which daphne's sockets run on, calls a function that Python 3.14 deprecated. Pydantic AI warns by the
# calendar, once a provider retires the README's model.
WARNINGS = "error,ignore:'asyncio.iscoroutinefunction':DeprecationWarning:txaio.tx,ignore:Model '"


def interpreters():
    found = json.loads(uv("python", "list", "cpython", "--only-installed", "--output-format=json"))
    return {Version(python["version"]): Path(python["path"]).absolute() for python in found}


def install(folder, interpreter, resolution):
    python = new_environment(folder, interpreter)
    extras = [f"--extra={extra}" for extra in EXTRAS]
    uv("pip", "install", "--python", python, f"--resolution={resolution}", "-r", ROOT / "pyproject.toml", *extras)
    uv("pip", "install", "--python", python, ROOT, "--reinstall-package", PROJECT["name"], *TOOLS)
    lend_bytecode(python)
    return python


def exercise(python, folder, provider, *tests):
    run(python, "-m", "pytest", "-q", f"--basetemp={folder}/pytest", *tests, cwd=ROOT)
    with start_project(folder, provider, python).server(PYTHONWARNINGS=WARNINGS) as server, ada_at(server) as ada:
        assert ada.tab(kind="ticket").ask(provider.script("It ", "works")) == "It works"
        assert "Warning" not in server.log


def test_the_lowest_declared_versions_on_the_oldest_python(tmp_path, provider):
    oldest = next((path for version, path in interpreters().items() if version.release[:2] == (3, 11)), None)
    python = install(tmp_path, oldest or missing("Python 3.11 is missing: put python3.11 on PATH."), "lowest-direct")

    listed = json.loads(uv("pip", "list", "--python", python, "--format=json"))
    installed = {package["name"]: Version(package["version"]) for package in listed}
    declared = PROJECT["dependencies"] + [line for extra in EXTRAS for line in PROJECT["optional-dependencies"][extra]]
    floors = {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, declared)
        for bound in requirement.specifier
        if bound.operator == ">="
    }
    assert {name: installed[name] for name in floors} == floors, "a declared floor cannot be installed"
    exercise(python, tmp_path, provider, "tests/unit/backends", "tests/unit/transports", "tests/rendering")


def test_the_newest_versions_on_the_newest_python(tmp_path, provider):
    released = {version: path for version, path in interpreters().items() if not version.is_prerelease}
    python = install(tmp_path, os.environ.get("NEWEST_PYTHON") or released[max(released)], "highest")
    exercise(python, tmp_path, provider, "tests/unit/runtime", "tests/unit/streaming", "tests/unit/transports")
