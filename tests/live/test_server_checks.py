"""The system checks that depend on the installed apps, so each needs a process of its own."""

import json
import os
import re
import sys

import pytest

from tests.site.settings import INSTALLED_APPS
from tests.support.process import output_of
from tests.support.site import ROOT

REPORT = "from django.core.checks import run_checks; print(*(message.id for message in run_checks()))"

urlpatterns = []


@pytest.mark.parametrize(
    ("daphne", "changes", "code"),
    [
        (False, {"ASGI_APPLICATION": None}, ""),
        (True, {"ASGI_APPLICATION": None}, "W003"),
        (True, {"ASGI_APPLICATION": "django.core.asgi.application"}, "W003"),
        (True, {"ROOT_URLCONF": __name__}, "W004"),
    ],
)
def test_half_done_wiring_is_noticed_and_a_site_without_sockets_is_not(daphne, changes, code):
    apps = ["daphne"] * daphne + INSTALLED_APPS
    site = json.dumps({"DEBUG": True, "INSTALLED_APPS": apps, **changes})
    env = os.environ | {"TEST_SITE": site, "DJANGO_SETTINGS_MODULE": "tests.site.settings"}
    command = [sys.executable, "-m", "django", "shell", "-v0", "-c", REPORT]
    assert re.findall(r"\bchat_scopes\.(\w+)", output_of(command, 180, cwd=ROOT, env=env)) == code.split()
