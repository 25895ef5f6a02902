import re

import pytest
from playwright.sync_api import expect

from tests.browser.driver import chromium


@pytest.fixture
def page():
    """Not shared between tests: Playwright keeps an event loop running, which Django's ORM would refuse."""
    with chromium() as browser:
        yield browser.new_page()


def say(page, text):
    composer = page.get_by_role("textbox", name=re.compile("^(Message|Nachricht)$"))
    composer.fill(text)
    composer.press("Enter")


def watch_an_answer_stream(page, provider):
    """Send a prompt and see its answer formatted while the model is still writing. Returns the prompt."""
    gate = provider.gate()
    prompt = provider.script("Call the **fire brigade**", gate, " and leave the building.", title=["Fire"])
    say(page, prompt)
    expect(page.locator("scoped-chat strong", has_text="fire brigade")).to_be_visible()
    gate.open()
    expect(page.locator("scoped-chat p", has_text="and leave the building.").first).to_be_visible()
    return prompt
