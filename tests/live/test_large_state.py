import json


def test_a_tools_images_fit_mariadb_and_what_cannot_fit_fails_at_once(pairs):
    site = pairs("mariadb").site
    chat = {"SCOPES": {"project": {"AGENT": "tests.live.large_agent.agent"}}, "CONTEXT_TOKENS": 400_000}
    chat |= {"LEASE_SECONDS": 60}  # An outage would be waited out for longer than the script waits.
    printed = site.manage("shell", "-v0", "--command", "from tests.live.large_agent import main; main()", chat=chat)
    assert json.loads(printed) == [["complete", "complete", "failed"], 6, [1000, 1000]]
    ((message, cause),) = site.execute(
        "SELECT error_message, error_cause FROM chat_scopes_turn WHERE error_cause LIKE '%max_allowed_packet%'"
    )
    assert "too_large_to_store" in message and "16777216" in cause
