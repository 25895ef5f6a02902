"""One person in one conversation, doing things at random from several tabs."""

import itertools
import time
from contextlib import suppress
from http.client import HTTPException

from tests.drill.browser import Browser
from tests.drill.model import PLANS
from tests.support.person import Person
from tests.support.transcript import parts_of

TABS = 3


class User:
    def __init__(self, world, chance, report):
        self.world, self.chance, self.report = world, chance, report
        self.person, self.conversation = Person(world.webs[0]), None
        self.browsers = [Browser(self) for _ in range(TABS)]
        self.numbers = itertools.count(chance.randrange(10**6))
        self.unsettled, self.acknowledged, self.decisions, self.tasks = {}, {}, {}, set()

    def pump(self):
        # Until the first message is acknowledged there is no conversation for the other tabs to load.
        for browser in self.browsers if self.conversation else self.browsers[:1]:
            browser.pump()

    @property
    def sees_a_turn(self):
        return bool(self.unsettled) or any(browser.tab and browser.tab.turn for browser in self.browsers)

    def work_until(self, finished):
        actions = {self.send: 10, self.repeat: 2, self.stop: 2.5, self.retry: 2, self.cut: 2}
        while not finished.is_set():
            self.pump()
            if not self.conversation:
                if not self.unsettled:
                    self.send(self.browsers[0])
            elif self.chance.random() < (0.04 if self.sees_a_turn else 0.4):
                browser = self.chance.choice(self.browsers)
                if not self.answer_the_agent(browser):
                    self.chance.choices(list(actions), list(actions.values()))[0](browser)
            time.sleep(0.08)

    def acknowledge(self, client_id):
        if client_id in self.unsettled:
            self.acknowledged[client_id] = self.unsettled.pop(client_id)
            self.report.count("acknowledged messages")

    def send(self, browser, plan=None):
        number = next(self.numbers)
        plan = plan or self.chance.choices(list(PLANS), list(PLANS.values()))[0]
        self.unsettled[str(number)] = f"{self.person.name} {number} {plan}"
        browser.send("message", content=self.unsettled[str(number)], clientId=str(number))
        return str(number)

    def repeat(self, browser):
        if sent := list((self.acknowledged | self.unsettled).items()):
            client_id, content = self.chance.choice(sent[-3:])
            browser.send("message", content=content, clientId=client_id)
            self.report.count("repeated sends")

    def stop(self, browser):
        browser.send("force_unlock")
        self.report.count("stops")

    def retry(self, browser):
        if self.request("POST", f"conversations/{self.conversation}/retry/") == 202:
            self.report.count("retries")

    def cut(self, browser):
        browser.cut()
        self.report.count("cut sockets")

    def answer_the_agent(self, browser):
        """Decide a waiting call, or make a new task due. False if there is neither."""
        messages = browser.tab.messages if browser.tab else []
        for call in (call for message in messages for call in parts_of(message, "tool")):
            if call["state"] == "awaiting_approval" and call["approved"] is None:
                self.decide(call["toolCallId"], self.chance.random() < 0.8)
                return True
            if call["name"] == "schedule_task" and call["state"] == "done" and call["output"]["id"] not in self.tasks:
                self.tasks.add(call["output"]["id"])  # Never twice: a second time would rightly fire it again.
                self.request("PATCH", f"tasks/{call['output']['id']}/", {"runAt": int(time.time() * 1000) + 2000})
                return True
        return False

    def decide(self, call, approved):
        route = f"conversations/{self.conversation}/approvals/{call}/"
        if self.request("POST", route, {"approved": approved}) == 202:
            if call in self.decisions:
                self.report.violation("approval", f"{call} was decided twice")
            self.decisions[call] = approved
            self.report.count("decisions")

    def request(self, method, route, data=None):
        with suppress(OSError, HTTPException):
            return self.person.api(method, route, data, server=self.chance.choice(self.world.webs)).status
