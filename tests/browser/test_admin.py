from urllib.parse import urlsplit

from django.contrib.staticfiles import finders

from tests.browser.driver import HOST, sign_in
from tests.support.script import Fail


def serve_static(route):
    route.fulfill(path=finders.find(urlsplit(route.request.url).path.removeprefix("/static/")))


def test_a_traceback_does_not_widen_a_conversations_page(browser, site, server, provider, alice):
    tab = alice.tab().say(provider.script("word" * 200, Fail()))
    tab.ending()
    site.execute(f"UPDATE auth_user SET is_staff = TRUE, is_superuser = TRUE WHERE username = '{alice.name}'")
    origin, key = f"http://{HOST}:{server.port}", alice.get(f"conversations/{tab.conversation}/")["id"]
    with browser.new_context(viewport={"width": 1100, "height": 700}) as context:
        sign_in(context, alice, origin)
        context.route("**/static/**", serve_static)
        page = context.new_page()
        page.goto(f"{origin}/admin/chat_scopes/conversation/{key}/change/")
        cause = page.locator(".chat-cause td > pre")
        assert cause.inner_text() == "pydantic_ai.exceptions.ModelAPIError: PRIVATE-PROVIDER-ERROR"
        page.get_by_text("Traceback", exact=True).click()
        assert "most recent call" in page.locator("details[open] pre").inner_text()
        assert page.locator("details[open] pre").bounding_box()["width"] > 600
        widths = page.locator(".chat-record > table, details[open] pre").evaluate_all(
            "(boxes) => boxes.map((box) => box.getBoundingClientRect().left + box.scrollWidth)"
        )
        assert len(widths) == 3 and max(widths) <= 1100

        page.set_viewport_size({"width": 375, "height": 740})
        assert page.locator(".chat-failed > td").last.bounding_box()["width"] > 280
        page.goto(f"{origin}/admin/chat_scopes/turn/?q={alice.name}")
        outcome = page.locator(".field-outcome", has_text="PRIVATE-PROVIDER-ERROR").first.bounding_box()
        assert outcome["width"] > 280 and outcome["x"] + outcome["width"] <= 375
