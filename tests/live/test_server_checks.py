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
    report = subprocess.run([sys.executable, "-m", "django", "check"], env=env, capture_output=True, text=True).stderr
    assert re.findall(r"\(chat_scopes\.(\w+)\)", report) == code.split()
