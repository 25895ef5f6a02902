"""Brings the message catalogues up to date with the source. `make messages` runs this."""

import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "chat_scopes"


def refresh(package):
    """Rewrite the template, merge it into each translation and compile those. Only new words change the files."""
    django_admin(package, "makemessages", "--all", "--keep-pot", "--no-location", "--no-obsolete", "--no-wrap")
    for path in package.glob("locale/**/django.po*"):
        text = re.sub(r'(?m)^"POT-Creation-Date: .*\n', "", path.read_text("utf-8"))
        # Babel cannot read the blanks that xgettext leaves for a language's plural rule.
        path.write_text(text.replace("INTEGER; plural=EXPRESSION", "2; plural=(n != 1)"), "utf-8")
    django_admin(package, "compilemessages")


def django_admin(package, *arguments):
    subprocess.run([sys.executable, "-m", "django", *arguments, "--verbosity=0"], cwd=package, check=True)


if __name__ == "__main__":
    refresh(PACKAGE)
