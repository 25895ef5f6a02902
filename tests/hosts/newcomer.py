"""Follows the README from an empty environment."""

import shutil
import sys
import sysconfig
from pathlib import Path

from uv import find_uv_bin

from tests.hosts.project import ROOT, Project, Visitor, run, samples
from tests.support.templates import copy_template

INSTALL, WIRING = samples("README.md", "Add it to your site")

BEFORE_THE_CHAT = """
# mysite/settings.py
INSTALLED_APPS += ["desk"]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # The default takes half a second a login.

# desk/models.py
class Ticket(models.Model):
    owner = models.ForeignKey("auth.User", models.CASCADE)
    title = models.CharField(max_length=100)
    description = models.TextField()
    door_code = models.TextField(default="SECRET-4471")
    closed = models.BooleanField(default=False)

    def __str__(self):
        return self.title
"""
SAMPLE_DATA = """
ada, eve = (User.objects.create_user(name, password="pw", is_staff=True) for name in ("ada", "eve"))
Ticket.objects.create(owner=ada, title="Printer on fire", description="Smoke on the third floor")
Ticket.objects.create(owner=eve, title="Salary question", description="Private")
"""


def uv(*arguments, cwd=None):
    return run(find_uv_bin(), "--no-python-downloads", "--color=never", *arguments, cwd=cwd)


def new_environment(folder, python=sys.executable):
    uv("venv", "--python", python, folder / "env")
    return folder / "env/bin/python"


def lend_bytecode(python):
    """Spare a new environment from compiling what this one has compiled. Python checks each file against its source."""
    ours = Path(sysconfig.get_path("purelib"))
    theirs = python.parents[1] / ours.relative_to(sys.prefix)
    for cache in ours.rglob("__pycache__"):
        target = theirs / cache.relative_to(ours)
        if target.parent.is_dir() and not target.exists():  # A few wheels bring their own.
            # Another test may be writing a file, whose temporary name is gone a moment later.
            shutil.copytree(cache, target, ignore=shutil.ignore_patterns("*.pyc.*"))


def copy_of_the_repository(folder):
    """The working tree as a git repository, so that what is not committed yet is tested too."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".?*", "node_modules", "__pycache__", "*.sqlite3*"))
    run("git", "init", cwd=folder)
    commit(folder)
    return folder


def commit(folder):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    run("git", "add", "--all", cwd=folder)
    run("git", *identity, "commit", "--message=Snapshot", cwd=folder)


def start_project(folder, provider, python=sys.executable, **env):
    project = Project(folder, provider, python, **env)
    if python == sys.executable:
        copy_template("readme", folder, lambda draft: follow_the_readme(Project(draft, provider, PYTHONPATH=str(ROOT))))
    else:
        follow_the_readme(project)
    return project


def follow_the_readme(project, wiring=WIRING):
    project.run("-m", "django", "startproject", "mysite", ".")
    project.manage("startapp", "desk")
    project.append(BEFORE_THE_CHAT)
    project.manage("makemigrations", "desk")
    project.append(wiring)
    project.manage("migrate")
    project.shell(SAMPLE_DATA)


def ada_at(server):
    return Visitor(server, ticket=1).sign_in("/admin/login/", "ada", "pw")
