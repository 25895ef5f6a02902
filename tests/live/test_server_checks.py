"""The system checks that depend on the installed apps, so each needs a process of its own."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.site.settings import INSTALLED_APPS

urlpatterns = []


@pytest.mark.parametrize(
    ("daphne", "changes", "code"),
    [
        (False, {}, "W002"),
        (True, {"ASGI_APPLICATION": None}, "E010"),
        (True, {"ASGI_APPLICATION": "django.core.asgi.application"}, "W003"),
        (True, {"ROOT_URLCONF": __name__}, "W004"),
    ],
)
def test_a_server_that_cannot_serve_the_chat_is_noticed(daphne, changes, code):
    apps = ["daphne"] * daphne + INSTALLED_APPS
    site = json.dumps({"DEBUG": True, "INSTALLED_APPS": apps, **changes})
    env = os.environ | {"TEST_SITE": site, "DJANGO_SETTINGS_MODULE": "tests.site.settings"}
    report = subprocess.run([sys.executable, "-m", "django", "check"], env=env, capture_output=True, text=True).stderr
    assert re.findall(r"\(chat_scopes\.(\w+)\)", report) == [code]
