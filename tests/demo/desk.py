import shutil

from tests.hosts.project import ROOT, Project, Visitor
from tests.support.templates import copy_template
from tests.support.transcript import parts_of

WEBHOOKS, DOUBLE_CHARGE, SIGN_ON, EXPORT = 1, 2, 3, 4


def new_desk(folder, provider, **env):
    """The demo as `make demo` prepares it, with a database of its own."""
    if env:
        load(desk_in(folder, provider, **env))
    else:
        copy_template("demo", folder, lambda draft: load(desk_in(draft, provider)))
    return desk_in(folder, provider, **env)


def desk_in(folder, provider, **env):
    shutil.copy(ROOT / "manage.py", folder)
    usual = {
        "DATABASE_URL": f"sqlite:///{folder}/demo.sqlite3",
        "DJANGO_SETTINGS_MODULE": "tests.demo.settings",
        "MEDIA_ROOT": str(folder / "files"),
        "OFFLINE_WORDS_PER_SECOND": "2000",
        "PYTHONPATH": str(ROOT),
    }
    return Project(folder, provider, **usual | env)


def load(desk):
    desk.manage("migrate")
    desk.manage("load_demo")


def sign_in(server, name):
    return Visitor(server, ticket=WEBHOOKS).sign_in("/login/", name, "demo")


def tools(tab):
    return [(part["name"], part["state"]) for part in parts_of(tab.answer, "tool")]


def decide(person, tab, prompt, approved=True, **fields):
    assert tab.say(prompt, **fields).ending() == "awaiting_approval"
    (call,) = parts_of(tab.answer, "tool")
    assert person.post(tab.conversation, f"approvals/{call['toolCallId']}", {"approved": approved}).status == 202
    assert tab.ending() == "completed"
    return call["input"]
