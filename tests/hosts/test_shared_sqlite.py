"""The host's own views on the SQLite file that the chat writes to."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.hosts.newcomer import ada_at, start_project

A_VIEW_LIKE_THE_ADMINS = """
# mysite/urls.py
from django.db import transaction
from django.http import HttpResponse
from desk.models import Ticket

@transaction.atomic
def touch(request):
    for ticket in list(Ticket.objects.all()) * 10:
        ticket.save()
    return HttpResponse()

urlpatterns += [path("touch/", touch)]
"""


def test_with_the_options_of_the_check_a_view_that_reads_and_writes_never_finds_it_locked(tmp_path, provider):
    project = start_project(tmp_path, provider)
    warning = project.shell("from django.core.checks import run_checks; print(*run_checks())")
    to_paste = re.search("Add to your settings: (.*)", warning)[1]
    project.append(A_VIEW_LIKE_THE_ADMINS, f"# mysite/settings.py\n{to_paste}\n")
    with project.server() as server, ThreadPoolExecutor(3) as pool:
        ada = ada_at(server)

        def chat():
            tab = ada.tab(kind="ticket")
            return [tab.ask(provider.script("Done")) for _ in range(5)]

        chats, statuses = [pool.submit(chat) for _ in range(3)], set()
        while not all(running.done() for running in chats):
            statuses.add(ada.request("GET", "/touch/").status)
        assert [finished.result() for finished in chats] == [["Done"] * 5] * 3
        assert statuses == {200}
