"""A German page shows no English."""

import re

from playwright.sync_api import expect

from tests.languages.catalogues import PACKAGE
from tests.languages.test_catalogues import forms, messages
from tests.support.script import Call, Fail

# All the text of the element, shown or not, with what only a screen reader or a tooltip gives.
TEXTS = """({ shadowRoot: root }) => [...root.querySelectorAll(":not(pre, pre *)")].flatMap((element) => [
  ...[...element.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data),
  ...["aria-label", "placeholder", "title"].map((name) => element.getAttribute(name) ?? ""),
]).join(" ")"""
CALENDAR = """Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag Januar Februar März April Mai Juni Juli August
September Oktober November Dezember Jan Feb Apr Aug Sept Okt Nov Dez UTC"""
# What the test site and its scripted model say, and the admin's word for "Save", which wins over ours.
CONTENT = "Project of user, A scripted title, script, done, schedule_task, Berichte, Sichern"


def words_of(text):
    """Words of three letters or more. A run of letters beside a digit is part of an id."""
    return set(re.findall(r"\b[^\W\d]{3,}\b", text.lower()))


def german_words():
    catalogue = messages(PACKAGE / "locale/de/LC_MESSAGES/django.po").values()
    return words_of(re.sub(r"%\(\w+\).", " ", " ".join(text for entry in catalogue for text in forms(entry.string))))


def test_no_english_is_left_on_screen(visit, provider, proxy):
    chat, seen = visit(locale="de-DE"), set()
    page, field = chat.page, chat.page.get_by_role("textbox", name="Nachricht", exact=True)

    def look_at(locator):
        expect(locator.first).to_be_visible()
        seen.update(words_of(page.locator("scoped-chat").evaluate(TEXTS)))

    def say(*steps):
        field.fill(provider.script(*steps))
        field.press("Enter")

    def choose(item):
        page.get_by_label("Optionen der Unterhaltung").click()
        page.locator(".menu").get_by_text(item, exact=True).click()

    expect(page.locator(".welcome")).to_contain_text("Ask about")  # The site's own description.
    gate = provider.gate()
    say("Berichte", gate, Fail())
    look_at(chat.prose)
    gate.open()
    look_at(page.get_by_text("Versuchen Sie es"))
    say(Call("schedule_task", prompt="Berichte", cron="0 9 * * 1-5", time_zone="UTC"))
    look_at(page.get_by_text("Montags bis freitags um 09:00"))
    chat.button("Freigeben").click()
    look_at(chat.prose.get_by_text("done"))
    for item, text in [("Aktivität", "Modellanfrage"), ("Geplante Aufgaben", "Berichte"), ("Löschen", "rückgängig")]:
        choose(item)
        look_at(chat.dialog.get_by_text(text))
        page.keyboard.press("Escape")
    proxy.cut(refuse=True)
    look_at(page.get_by_text("Verbindung verloren"))
    proxy.mend()
    page.get_by_role("link", name="Aufgabe öffnen").click()
    look_at(page.get_by_text("Nächste Ausführungen"))
    zones = words_of(" ".join(page.get_by_label("Zeitzone").locator("option").all_text_contents()))
    page.locator("select").first.select_option(label="Eigene Regel (Cron)")
    page.get_by_label("Cron-Regel").fill("1 2 3")
    chat.button("Sichern").click()
    look_at(page.get_by_text("Eine Regel hat fünf Felder"))
    chat.go("/chat/")
    look_at(page.get_by_text("A scripted title"))

    assert " ".join(sorted(seen - german_words() - words_of(CALENDAR) - words_of(CONTENT) - zones)) == ""


def test_errors_follow_the_page_and_not_the_browser(visit, provider, alice):
    chat = visit(f"/host/project/{alice.scopes['project']}/?speak=de", locale="en-US")
    field = chat.page.get_by_role("textbox", name="Nachricht", exact=True)
    field.fill(provider.script("Berichte", Fail()))
    field.press("Enter")
    expect(chat.answer).to_contain_text("Versuchen Sie es")
    chat.page.get_by_label("Optionen der Unterhaltung").click()
    with chat.page.expect_download() as download:
        chat.page.get_by_text("Als Markdown exportieren").click()
    assert "## Assistent (fehlgeschlagen)" in download.value.path().read_text()
