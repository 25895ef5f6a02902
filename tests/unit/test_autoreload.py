"""`runserver`'s reloader walks `sys.modules` while other threads import agents."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from types import ModuleType

from django.utils import autoreload

OPTIONAL_MODULE = """
import cues
cues.importing.set()
cues.listed.wait(60)
import a_package_that_is_not_installed
"""


def test_the_reloader_survives_an_import_that_fails_while_it_lists_the_modules(tmp_path, monkeypatch):
    cues = ModuleType("cues")
    cues.importing, cues.listed = threading.Event(), threading.Event()
    monkeypatch.setitem(sys.modules, "cues", cues)
    (tmp_path / "optional_http2.py").write_text(OPTIONAL_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    reloader = autoreload.StatReloader()
    autoreload.autoreload_started.send(sender=reloader)

    with ThreadPoolExecutor() as pool:
        failing = pool.submit(import_module, "optional_http2")

        def list_and_let_the_import_fail(modules):
            names = sorted(modules)
            cues.listed.set()
            assert isinstance(failing.exception(60), ImportError)
            return names

        assert cues.importing.wait(60)
        monkeypatch.setattr(autoreload, "sorted", list_and_let_the_import_fail, raising=False)
        watched = dict(reloader.snapshot_files())
        assert cues.listed.is_set(), "Django now lists the modules in another way"
    assert Path(__file__).resolve() in watched
