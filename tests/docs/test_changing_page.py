"""The samples on changing the site's data, run as printed."""

from tests.docs.manual import blocks
from tests.hosts.newcomer import start_project

PROGRAM = """
from chat_scopes.testing import ChatClient, ScriptedModel, call

ticket = Ticket.objects.get(pk=1)
closing = {"table": "ticket", "action": "change", "id": 1, "values": {"closed": True}}
chat = ChatClient(ticket.owner, ticket, model=ScriptedModel(call("change_data", changes=[closing]), "Closed."))
print(chat.ask("Close it").status, chat.decide(True).text, Ticket.objects.get(pk=1).closed)
"""


def test_the_agent_closes_a_ticket_with_no_tool_of_the_hosts(tmp_path, provider):
    project = start_project(tmp_path, provider)
    project.append(*(block for block in blocks("data.md", "python") if '["DATA"]' in block))
    assert "no issues" in project.manage("check")
    assert "awaiting_approval Closed. True" in project.manage("shell", "-c", PROGRAM)
