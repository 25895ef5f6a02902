"""The drill's model. A prompt is `USER NUMBER PLAN`, and every tool call gets a token of its own."""

import random
import re
import uuid

from tests.support.provider import Provider, content, fault_in
from tests.support.script import Call, Fail, Pause

PLANS = {
    "talk": 8,
    "ramble": 3,
    "tool": 5,
    "approval": 3,
    "schedule": 2,
    "fail": 1,
    "overload": 1,
    "drop": 1,
    "question": 2,
}
PROMPT = re.compile(r"(user-\w+) (\d+) ([a-z]+)")
CALL_TOKEN = re.compile(r"(user-\w+) [0-9a-f]{32}")


class Model(Provider):
    def __init__(self):
        super().__init__()
        self.mixed = []  # For each request that held the calls of several users, their names.

    def steps_for(self, request):
        messages = request["messages"]
        if len(callers := set(CALL_TOKEN.findall(str(messages)))) > 1:
            self.mixed.append(callers)
        if not request.get("tools") or fault_in(messages):
            return super().steps_for(request)
        prompts = [PROMPT.findall(content(message)) for message in messages if message["role"] == "user"]
        user, number, plan = next((found[-1] for found in reversed(prompts) if found), ("nobody", "0", "talk"))
        chance = random.Random(f"{number} {len(messages)}")

        def talk(most):
            return [step for word in range(chance.randint(1, most)) for step in (f"{user}.{word} ", Pause(0.04))]

        if messages[-1]["role"] == "tool" or not prompts[-1]:
            return talk(15)
        token = f"{user} {uuid.uuid4().hex}"
        return {
            "talk": talk(20),
            "note": talk(20),
            "ramble": talk(100),
            "tool": [*talk(20), Call("record", text=token, seconds=chance.random())],
            "approval": [*talk(5), Call("publish", text=token, seconds=chance.random())],
            "schedule": [Call("schedule_task", prompt=f"{user} {number} tool", cron="0 9 1 1 *", time_zone="UTC")],
            "question": [*talk(5), Call("ask_user", question="Which?", options=["this", "that"])],
            "fail": [*talk(10), Fail(400)],
            "overload": [Fail(random.choice([429, 503]))] if random.random() < 0.6 else talk(20),
            "drop": [*talk(10), Fail(503, code="server_error")],
        }[plan]
