"""A turn through a provider's own client is freed as it ends.

A stopped or failed turn is not: the task that Pydantic AI cancels is in a cycle with its own traceback.
"""

from tests.providers.rig import Call
from tests.support.garbage import leaves_no_cycles, wait_until_idle


def test_a_completed_turn_leaves_no_reference_cycle(rig, live, threads):
    rig.script(["Hello."], ["Let me see.", Call("record", text="a")], ["Done."])
    live.ask("hi")
    wait_until_idle(threads)
    with leaves_no_cycles(threads):
        assert live.ask("use a tool").status == "complete"
