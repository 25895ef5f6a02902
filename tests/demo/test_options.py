"""The environment variables of docs/demo.md."""

from tests.demo.desk import new_desk, sign_in, tools
from tests.support.process import Process
from tests.support.script import Call
from tests.support.transcript import parts_of, text_of
from tests.support.waiting import eventually


def test_loading_again_changes_nothing_and_prints_the_logins(desk):
    before = desk.manage("dumpdata", "helpdesk", "auth.user")
    printed = desk.manage("load_demo")
    assert desk.manage("dumpdata", "helpdesk", "auth.user") == before
    assert all(word in printed for word in ("http://127.0.0.1:", "alice", "bob", "admin"))


def test_the_migrations_are_current(desk):
    assert "No changes" in desk.manage("makemigrations", "--check", "--dry-run")


def test_chat_model_names_the_model(desk, provider):
    with desk.server(CHAT_MODEL="openai-chat:agent") as server, sign_in(server, "admin") as admin:
        prompt = provider.script(Call("read_ticket"), "From the provider")
        assert admin.tab(kind="ticket").ask(prompt) == "From the provider"
        assert "signature mismatch" in str(provider.requests(prompt)[-1])
        page = admin.request("GET", "/tickets/1/").body.decode()
    assert "openai-chat:agent" in page
    assert "offline" not in page


def test_a_small_budget_runs_out(desk):
    with desk.server(CHAT_SCOPES_MAX_TOKENS_PER_DAY="300") as server, sign_in(server, "bob") as bob:
        tab = bob.tab(kind="ticket")
        tab.ask("Summarise this ticket")
        refusal = tab.refused("message", content="And again")
    assert refusal["status"] == "quota_exceeded"
    assert refusal["retryAt"] > refusal["timestamp"]


def test_a_small_context_leads_to_a_summary(desk):
    with desk.server(CHAT_SCOPES_CONTEXT_TOKENS="2000") as server, sign_in(server, "alice") as alice:
        tab = alice.tab(kind="ticket")
        for _ in range(5):
            assert "Resend failed" in tab.ask("How do I fix this?")
        jobs = alice.get(f"conversations/{tab.conversation}/activity/")["results"]
        assert ("summary", "done") in {(job["type"], job["state"]) for job in jobs}
        assert len(alice.stored(tab.conversation)) == 10


def test_the_offline_model_carries_on_after_a_restart(desk):
    """The first server is killed with about nine seconds of the answer still to write."""
    slow = desk.server(OFFLINE_WORDS_PER_SECOND="7", CHAT_SCOPES_LEASE_SECONDS="7")
    with slow as server, sign_in(server, "alice") as alice:
        tab = alice.tab(kind="ticket").say("How do I fix this?")
        tab.wait_for_text("The closest")
        eventually(lambda: "The closest help article" in text_of(alice.stored(tab.conversation)[-1]))
    with desk.server() as server, sign_in(server, "alice") as alice:
        _, cut, rest = alice.settled(tab.conversation)
    assert cut["status"] == "interrupted"
    assert text_of(rest).endswith("I can close the ticket.")
    assert "The closest help article" not in text_of(rest)
    assert parts_of(rest, "tool") == []


class Worker(Process):
    def ready(self):
        return " ready." in self.log


def test_it_runs_on_postgresql_redis_and_celery(tmp_path, provider, postgresql, redis):
    database = f"postgres://postgres@127.0.0.1:{postgresql.port}/{postgresql.create()['NAME']}"
    desk = new_desk(tmp_path, provider, DATABASE_URL=database, REDIS_URL=redis.url, CHAT_SCOPES_RUNNER="celery")
    command = [
        desk.python,
        *["-m", "celery", "--app", "project_settings.celery", "worker", "--pool", "threads", "--loglevel", "INFO"],
    ]
    with (
        Worker(command, tmp_path / "worker.log", cwd=tmp_path, env=desk.env | {"C_FORCE_ROOT": "1"}) as worker,
        desk.server() as server,
        sign_in(server, "alice") as alice,
    ):
        tab = alice.tab(kind="ticket")
        assert "Harbour Freight Lines" in tab.ask("Summarise this ticket")
        assert tools(tab) == [("read_ticket", "done")]
        eventually(lambda: "Task chat_scopes.run_turn[" in worker.log)  # The bare name is in the start-up banner too.
