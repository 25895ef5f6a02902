"""One person in one conversation, which may be shared, doing things at random from several tabs."""

import itertools
import time
from contextlib import suppress
from http.client import HTTPException

from tests.drill.browser import Browser
from tests.drill.model import PLANS
from tests.support.events import Events
from tests.support.person import Person
from tests.support.transcript import parts_of, text_of

TABS = 3


class User:
    def __init__(self, world, chance, report, manager):
        """`manager` is the person who approves this user's calls of `publish`, and takes over."""
        self.world, self.chance, self.report, self.manager = world, chance, report, manager
        self.person, self.conversation = Person(world.webs[0]), None
        manager.grant(key=self.person.scopes["project"])
        # One who does makes no task due, since a task that finds the agent paused is put off for a minute.
        self.hands_over = False
        self.browsers = [Browser(self) for _ in range(TABS)]
        self.numbers = itertools.count(chance.randrange(10**6))
        self.unsettled, self.acknowledged, self.decisions, self.tasks = {}, {}, {}, set()
        self.answers, self.files, self.over_http = {}, {}, set()
        self.withdrawals = {}  # By client id: the message's text, once its withdrawal was confirmed.
        self.scope = f"project/scopes/{self.person.scopes['project']}/"
        self.team = {self.person.name}

    def invite(self, guests):
        """Open the conversation with a note, and make these users its writers."""
        note = {"content": self.compose("note")[1], "toAgent": False}
        self.conversation = self.person.api("POST", f"{self.scope}messages/", note).json["conversationId"]
        for guest in guests:
            guest.person.scopes["project"] = self.person.scopes["project"]
            guest.person.grant()
            route = f"conversations/{self.conversation}/members/{guest.person.name}/"
            assert self.person.api("PUT", route, {"role": "writer"}).status == 204
            self.team.add(guest.person.name)
            guest.scope, guest.conversation, guest.team = self.scope, self.conversation, self.team

    def pump(self):
        # Until the first message is acknowledged there is no conversation for the other tabs to load.
        for browser in self.browsers if self.conversation else self.browsers[:1]:
            browser.pump()

    @property
    def sees_a_turn(self):
        return bool(self.unsettled) or any(browser.tab and browser.tab.turn for browser in self.browsers)

    def work_until(self, finished):
        actions = {self.send: 10, self.repeat: 2, self.stop: 2.5, self.retry: 2, self.cut: 2}
        actions |= {self.send_over_http: 3, self.withdraw: 4, self.attach: 0.3, self.note: 2}
        actions |= {self.hand_over: 3, self.hand_back: 10} if self.hands_over else {}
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

    def compose(self, plan=None):
        """A new prompt, and its client id."""
        key, plan = str(next(self.numbers)), plan or self.chance.choices(*zip(*PLANS.items(), strict=True))[0]
        return key, f"{self.person.name} {key} {plan}"

    def send(self, browser, plan=None):
        key, self.unsettled[key] = self.compose(plan)
        browser.say(key, self.unsettled[key])

    def attach(self, browser):
        key, content = self.compose()
        with suppress(OSError, HTTPException):
            reply = self.person.upload("note.txt", key.encode(), server=self.chance.choice(self.world.webs))
            if reply.status == 201:
                self.files[key], self.unsettled[key] = reply.json["id"], content
                browser.say(key, content)
                self.report.count("files")

    def send_over_http(self, browser):
        """Twice, as a flaky network would. A stream is left as soon as it has begun."""
        key, text = self.compose()
        message = {"id": key, "role": "user"}
        bodies = {
            "messages": {"conversationId": self.conversation, "clientId": key, "content": text},
            "ai-sdk": {"id": self.conversation, "messages": [message | {"parts": [{"type": "text", "text": text}]}]},
            "ag-ui": {"threadId": self.conversation, "runId": key, "messages": [message | {"content": text}]},
        }
        route = self.chance.choice(list(bodies))
        for server in self.chance.choices(self.world.webs, k=2):
            with (
                suppress(OSError, HTTPException),
                Events(self.person, f"{self.scope}{route}/", bodies[route], server=server, may_fail=True) as reply,
            ):
                if reply.response.status in (200, 202) and key not in self.acknowledged:
                    self.acknowledged[key] = text
                    self.report.count(f"messages over HTTP ({route})")
                    self.over_http.add(key)

    def note(self, browser):
        key, text = self.compose("note")
        body = {"conversationId": self.conversation, "clientId": key, "content": text, "toAgent": False}
        if self.request("POST", f"{self.scope}messages/", body) == 202:
            self.acknowledged[key] = text
            self.report.count("notes")

    def withdraw(self, browser):
        for message in browser.tab.messages if browser.tab else []:
            keys = [key for key, text in self.acknowledged.items() if text == text_of(message)]
            if message["status"] == "queued" and keys:
                self.withdrawals.setdefault(keys[0], None)
                status = self.request("DELETE", f"conversations/{self.conversation}/messages/{message['id']}/")
                if status == 204:
                    self.withdrawals[keys[0]] = text_of(message)
                    self.report.count("withdrawals")
                return

    def repeat(self, browser):
        if sent := [item for item in (self.acknowledged | self.unsettled).items() if item[0] not in self.over_http]:
            browser.say(*self.chance.choice(sent[-3:]))
            self.report.count("repeated sends")

    def stop(self, browser):
        browser.send("force_unlock")
        self.report.count("stops")

    def retry(self, browser):
        if self.request("POST", f"conversations/{self.conversation}/retry/") == 202:
            self.report.count("retries")

    def hand_over(self, browser):
        """Ask for a person, who takes the conversation."""
        for person, step in ((self.person, "requests for a person"), (self.manager, "takings")):
            if self.request("PUT", f"conversations/{self.conversation}/agent/", {"paused": True}, by=person) == 204:
                self.report.count(step)

    def hand_back(self, browser=None):
        return self.request("PUT", f"conversations/{self.conversation}/agent/", {"paused": False}) == 204

    def cut(self, browser):
        browser.cut()
        self.report.count("cut sockets")

    def answer_the_agent(self, browser):
        """Decide a waiting call, answer a question or make a new task due. False if there is none of these."""
        messages = browser.tab.messages if browser.tab else []
        for call in (call for message in messages if message["own"] for call in parts_of(message, "tool")):
            if call["state"] == "awaiting_approval" and call["approved"] is None:
                approver = self.manager if call.get("approvers") else None
                self.decide(call["toolCallId"], self.chance.random() < 0.8, approver)
                return True
            if call["state"] == "awaiting_answer":
                self.answer(call["toolCallId"], f"choice {next(self.numbers)}")
                return True
            made_task = call["name"] == "schedule_task" and call["state"] == "done"
            if made_task and not self.hands_over and call["output"]["id"] not in self.tasks:
                self.tasks.add(call["output"]["id"])  # Never twice: a second time would rightly fire it again.
                self.request("PATCH", f"tasks/{call['output']['id']}/", {"runAt": int(time.time() * 1000) + 2000})
                return True
        return False

    def decide(self, call, approved, approver):
        route = f"conversations/{self.conversation}/approvals/{call}/"
        if self.request("POST", route, {"approved": approved}, by=approver) == 202:
            if call in self.decisions:
                self.report.violation("approval", f"{call} was decided twice")
            self.decisions[call] = approved
            self.report.count("decisions of approvers" if approver else "decisions")

    def answer(self, call, text):
        if self.request("POST", f"conversations/{self.conversation}/answers/{call}/", {"answer": text}) == 202:
            if call in self.answers:
                self.report.violation("question", f"{call} was answered twice")
            self.answers[call] = text
            self.report.count("answered questions")

    def request(self, method, route, data=None, by=None):
        with suppress(OSError, HTTPException):
            return (by or self.person).api(method, route, data, server=self.chance.choice(self.world.webs)).status
