"""The drill goes in rounds: people work through every fault, then all is mended and everything is checked."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

from tests.drill.audit import BUSY, audit
from tests.drill.faults import FAULTS
from tests.drill.report import Report
from tests.drill.soak import Soak
from tests.drill.user import User
from tests.drill.world import deployed
from tests.support.person import Person
from tests.support.transcript import essence
from tests.support.waiting import eventually

USERS = 10
SPARE_ROUNDS = 2
REST_SECONDS = 90
CATCH_UP_SECONDS = 10
CELERY_FAULT = """Unrecoverable error: AttributeError("'NoneType' object has no attribute 'hostname'")"""


def drill(
    *,
    runner="inline",
    database="postgresql",
    turns=1000,
    seed=1,
    faults=tuple(FAULTS),
    gap=3,
    soak=False,
    without=None,
    logs=None,
    progress=print,
):
    """Stops at the first round with a violation. The seed fixes the choices; the timing is the machine's."""
    report, chance = Report(), random.Random(seed)
    faults = [name for name in faults if runner == "celery" or "worker" not in name]
    faults = ["none"] if soak else [name for name in faults if (database, name) != ("sqlite", "database")]
    with deployed(runner, database, without, logs) as world:
        gauges = Soak(world) if soak else None
        for number in range(turns + SPARE_ROUNDS):
            # Each fault in turn comes last, so that no later reconnect can hide what it did.
            last = faults[number % len(faults)]
            order = [*chance.sample([name for name in faults if name != last], len(faults) - 1), last]
            manager = Person(world.webs[0])
            users = [User(world, random.Random(chance.random()), report, manager) for _ in range(USERS)]
            with ExitStack() as people:
                for user in users:
                    people.enter_context(user.person)
                users[0].invite(users[1:3])
                users[3].invite(users[4:5])
                users[3].hands_over = users[4].hands_over = True
                storm(world, users, order, gap, chance, report)
                calm(world, users, report)
            audit(world.site, users, report)
            for fault, _ in world.model.rejected:
                report.violation("malformed history", fault)
            for callers in world.model.mixed:
                report.violation("another member's call in the model's history", callers)
            held = f", {gauges.measure(users[0].person, report)}" if gauges else ""
            progress(f"round {number + 1}: {report.counts['turns']} turns{held}, {len(report.violations)} violations")
            kills_missed = "kill-web" in faults and not report.counts["interrupted turns"]
            if report.violations or (report.counts["turns"] >= turns and not kills_missed):
                break
    return report


def supervise(world, report):
    """Celery 5.7.0 exits if Redis goes while it holds a task that it has not acknowledged. Nothing else may exit."""
    for process in (*world.webs, *world.workers):
        if not process.running:
            last_life = process.log.rpartition(" ready.")[2]
            assert CELERY_FAULT in last_life, f"{process.command} exited by itself:\n{last_life[-4000:]}"
            report.count("workers that Celery ended")
            process.start()


def storm(world, users, order, gap, chance, report):
    finished = threading.Event()
    with ThreadPoolExecutor(len(users)) as pool:
        working = [pool.submit(user.work_until, finished) for user in users]
        try:
            for name in order:
                time.sleep(gap * chance.uniform(0.7, 1.3))
                supervise(world, report)
                with nullcontext() if name == "none" else FAULTS[name](world, chance):
                    report.count(f"faults ({name})")
                    if name == order[-1]:
                        finished.set()
        finally:
            finished.set()
    for work in working:
        work.result()


def calm(world, users, report):
    def within(seconds, promise, problems):
        def none_left():
            supervise(world, report)
            for user in users:
                user.pump()
            return not problems()

        try:
            eventually(none_left, seconds)
        except TimeoutError:
            for problem in problems():
                report.violation(promise, problem)

    def unfinished():
        return [user.unsettled for user in users if user.unsettled] + world.site.execute(BUSY)

    def stale_tabs():
        return [problem for user in users if user.conversation for problem in differences(user)]

    def still_paused():
        return [user.conversation for user in users if user.hands_over and not user.hand_back()]

    within(REST_SECONDS, "cannot be handed back", still_paused)
    within(REST_SECONDS, "never came to rest", unfinished)
    within(CATCH_UP_SECONDS, "tab differs from the store", stale_tabs)
    if not report.violations:
        # The queue behind a stop is judged before the next send empties it.
        audit(world.site, users, report)
        for user in users:
            user.send(user.browsers[0], "talk")
        within(REST_SECONDS, "stays locked", unfinished)
        within(CATCH_UP_SECONDS, "tab differs from the store", stale_tabs)


def differences(user):
    stored = essence(user.person.stored(user.conversation))
    for tab in (browser.tab for browser in user.browsers):
        shown = essence(tab.messages) if tab else []
        expected = stored[tab.first_position if tab else 0 :]
        if not shown or tab.turn or shown != expected:
            wrong = [message for message in shown if message not in stored]
            missing = [message for message in expected if message not in shown]
            state = f"it has {len(shown)} of {len(stored)} messages, and the open turn {tab and tab.turn}"
            yield f"{user.conversation} shows {wrong[:2]} and lacks {missing[:2]}; {state}"
