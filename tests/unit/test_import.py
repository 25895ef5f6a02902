import os
import subprocess
import sys

from tests.support.site import ROOT


def test_the_package_can_be_imported_before_django_is_configured():
    env = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}
    result = subprocess.run([sys.executable, "-c", "import chat_scopes"], cwd=ROOT, env=env, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
