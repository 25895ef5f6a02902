"""Save, on an admin page whose object changes while it is open."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_admin import serve_static
from tests.browser.test_page import PHONE


class Form:
    def __init__(self, chat, site, key):
        self.chat, self.page, self.site, self.key = chat, chat.page, site, key
        self.problems = self.page.locator(".errorlist.nonfield")

    def __getitem__(self, name):
        return self.page.locator(f'[name="{name}"]')

    def meanwhile(self, *statements):
        for statement in statements:
            self.site.execute(statement.format(key=self.key))

    def save(self):
        with self.page.expect_navigation():
            self["_continue"].click()

    def leave_and_come_back(self, *statements):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name="History").click()
        self.meanwhile(*statements)
        self.page.go_back()

    def stored(self):
        [project] = self.site.execute(f"SELECT name, secret FROM workshop_project WHERE id = {self.key}")
        return [
            project,
            *self.site.execute(f"SELECT text, done, size FROM workshop_step WHERE project_id = {self.key}"),
        ]


RENAME = "UPDATE workshop_project SET name = 'Renamed' WHERE id = {key}"
ADD_STEPS = """INSERT INTO workshop_step (project_id, text, hours, done, size, options, sketch)
VALUES ({key}, 'a', 1, TRUE, 's', '[]', ''), ({key}, 'b', 1, TRUE, 's', '[]', '')"""
CHANGE_STEP = "UPDATE workshop_step SET done = FALSE, size = 'l' WHERE project_id = {key} AND text = 'b'"
DELETE_STEP = "DELETE FROM workshop_step WHERE project_id = {key} AND text = 'a'"


def join(person):
    link = f"SELECT NULL, {{key}}, id FROM auth_user WHERE username = '{person.name}'"
    return f"INSERT INTO workshop_project_members {link}"


@pytest.fixture
def open_form(visit, site, alice):
    def open_form(**options):
        site.execute(f"UPDATE auth_user SET is_staff = TRUE, is_superuser = TRUE WHERE username = '{alice.name}'")
        form = Form(visit("/host/launcher/1/", **options), site, alice.scopes["project"])
        form.meanwhile(ADD_STEPS)
        form.page.context.route("**/static/**", serve_static)
        form.chat.go(f"/admin/workshop/project/{form.key}/change/")
        return form

    return open_form


def test_on_a_phone_with_the_panel_closed_a_conflict_shows_and_the_rest_is_merged(open_form, bruno):
    form = open_form(**PHONE)
    form["name"].fill("Mine")
    form.page.get_by_role("button", name="Add another Step").click()
    form["steps-2-text"].fill("new")
    form.meanwhile(RENAME, CHANGE_STEP, DELETE_STEP, join(bruno))
    form.save()
    expect(form.problems).to_contain_text("Name has been changed to “Renamed”")
    expect(form.problems).to_be_in_viewport()
    expect(form["name"]).to_have_value("Mine")
    form.save()
    assert form.stored() == [("Mine", "PROJECT-SECRET"), ("b", False, "l"), ("new", True, "s")]
    expect(form.page.locator("#id_members_to option")).to_have_count(2)


def test_after_back_what_the_browser_fills_in_undoes_nothing(open_form, bruno):
    form = open_form()
    form["secret"].fill("Typed")
    form.leave_and_come_back(RENAME, CHANGE_STEP, join(bruno))
    expect(form["secret"]).to_have_value("Typed")
    form.save()
    assert form.stored() == [("Renamed", "Typed"), ("a", True, "s"), ("b", False, "l")]
    expect(form.page.locator("#id_members_to option")).to_have_count(2)

    form.leave_and_come_back(DELETE_STEP)  # The browser gives the first row's values to the one that took its place.
    form.save()
    assert form.stored()[1:] == [("b", False, "l")] and not form.problems.count()

    form["name"].fill("Mine")
    form.leave_and_come_back(RENAME.replace("Renamed", "Again"))
    expect(form["name"]).to_have_value("Mine")
    form.save()
    expect(form.problems).to_contain_text("Name has been changed to “Again”")
    assert form.stored()[0] == ("Again", "Typed")
