"""Chromium, and the chat as a person sees it."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.process import find_program
from tests.support.waiting import PATIENCE

# The headless shell is Chromium without its windows and toolbars, which makes a new profile much cheaper.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
# Browsers trust 127.0.0.1 as if it were HTTPS. Under this name the site is plain HTTP, and no other name resolves.
HOST = "chat.test"
FLAGS = [
    f"--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    # Two processes fewer, and none of their messages.
    "--disable-gpu",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    # Chromium's own toolbar pages double the cost of a profile. This replaces Playwright's list, hence the last line.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,"
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess,"
    "DestroyProfileOnBrowserClose,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,PaintHolding",
]
SITE = {
    "env": {"DJANGO_SETTINGS_MODULE": "tests.browser.host.settings"},
    "settings": {"ROOT_URLCONF": "tests.browser.host.urls"},
}

RECORDER = """
window.events = [];
for (const name of ["turn-started", "tool-finished", "turn-ended", "conversation-changed"]) {
  document.addEventListener(`scoped-chat:${name}`, ({ detail }) => events.push({ event: name, ...detail }));
}
document.addEventListener("securitypolicyviolation", (event) => reportError(new Error(`CSP: ${event.blockedURI}`)));
"""


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, PROGRAMS)), None) or find_program(PROGRAMS[0], PROGRAMS[0])
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=FLAGS, ignore_default_args=["--hide-scrollbars"]
        )
        yield browser
        browser.close()


def sign_in(context, person, origin):
    context.add_cookies([{"name": name, "value": value, "url": origin} for name, value in person.cookies.items()])


class Chat:
    def __init__(self, page, origin):
        self.page, self.origin = page, origin
        self.field = page.get_by_role("textbox", name="Message", exact=True)
        self.messages = page.locator("article.message")
        self.prompts = page.locator("article.user .bubble")
        self.answers = page.locator("article.assistant")
        self.answer = self.answers.last
        self.prose = self.answer.locator(".prose")
        self.outgoing = page.locator(".outgoing")
        self.notices = page.locator(".notices")
        self.scroller = page.get_by_role("group", name="Messages")
        self.side = page.get_by_role("navigation", name="Conversations")
        self.title = page.locator(".titles h2")
        self.screen = page.locator(".screen")
        self.dialog = page.get_by_role("dialog")

    def go(self, path, wait_until="load"):
        self.page.goto(self.origin + path, wait_until=wait_until)
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click_again(self, name):
        """The second half of a double click, which lands on whatever the first half brought under the pointer."""
        self.button(name).hover()
        self.page.mouse.down(click_count=2)
        self.page.mouse.up(click_count=2)

    def say(self, text):
        self.field.fill(text)
        self.field.press("Enter")

    def ask(self, text, status="complete"):
        """Send, and wait for the end of the turn."""
        self.page.locator(".welcome, article").first.wait_for()
        count = self.answers.count()
        self.say(text)
        expect(self.answers).to_have_count(count + 1)
        self.wait_for(status)

    def wait_for(self, status="complete"):
        expect(self.answer).to_have_attribute("data-status", status)
        expect(self.button("Stop")).to_be_hidden()

    def choose(self, item):
        self.page.get_by_label("Conversation options").click()
        self.page.locator(".menu").get_by_text(item, exact=True).click()

    def switch_to(self, conversation):
        self.side.locator(f'a[href$="{conversation}"]').click()

    @property
    def conversation(self):
        self.page.wait_for_url(re.compile("/conversations/"))
        return self.page.url.rpartition("/")[2]

    def events(self, *names):
        return [event for event in self.page.evaluate("events") if event["event"] in names]

    def frames(self):
        """Wait until the page has drawn what it knows."""
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def everything(self):
        """All that the element holds, shown or not."""
        return self.page.locator("scoped-chat").evaluate(
            """({ shadowRoot: root }) => document.title + root.innerHTML
                 + [...root.querySelectorAll("input, textarea")].map((field) => field.value)"""
        )

    def distance_from_end(self):
        self.frames()
        return self.scroller.evaluate("(box) => box.scrollHeight - box.clientHeight - box.scrollTop")

    def scroll_to(self, top):
        self.scroller.evaluate("(box, top) => { box.scrollTop = top }", top)
        self.frames()


def stored_task(chat, alice):
    return alice.get(f"tasks/{chat.page.url.rpartition('/')[2]}/")
