"""The host's own views on the SQLite file that the chat writes to, with no more than the README's wiring."""

from concurrent.futures import ThreadPoolExecutor

from tests.hosts.newcomer import ada_at, start_project
from tests.hosts.project import ROOT

THE_ADMIN = """
# desk/admin.py
from desk.models import Ticket

@admin.register(Ticket)
class TicketAdmin(admin.ModelAdmin):
    fields = ["title"]

    def has_change_permission(self, request, obj=None):
        return True
"""
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def test_the_admin_saves_while_people_chat(tmp_path, provider):
    project = start_project(tmp_path, provider, PYTHONPATH=str(ROOT))
    project.append(THE_ADMIN)
    with project.server() as server, ThreadPoolExecutor(3) as pool:
        ada = ada_at(server)

        def chat():
            tab = ada.tab(kind="ticket")
            return [tab.ask(provider.script("Done")) for _ in range(5)]

        chats, statuses = [pool.submit(chat) for _ in range(3)], []
        while not all(running.done() for running in chats):
            statuses.append(ada.request("POST", "/admin/desk/ticket/1/change/", b"title=Saved", headers=FORM).status)
        assert [finished.result() for finished in chats] == [["Done"] * 5] * 3
        assert set(statuses) == {302}
