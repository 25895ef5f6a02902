"""One round of the drill for each runner, and proof that it notices a missing safeguard."""

import pytest

from tests.drill.run import drill


@pytest.mark.parametrize("runner", ["inline", pytest.param("celery", marks=pytest.mark.slow)])
def test_one_round_is_clean(runner):
    report = drill(runner=runner, turns=1)
    assert not report.violations, str(report)
    assert all(report.counts[name] for name in ("interrupted turns", "tool runs", "turns of guests")), str(report)


@pytest.mark.slow
def test_a_missing_fence_is_caught():
    assert "late write" in drill(turns=600, faults=["pause-web"], without="fence").broken


@pytest.mark.slow
def test_a_missing_repair_is_caught():
    assert "tab differs from the store" in drill(turns=600, faults=["redis"], without="repair").broken
