"""With `ChatAdminMixin`, Save keeps what was changed since the page was loaded, or refuses."""

import html
import re
from datetime import UTC, datetime
from decimal import Decimal
from html.parser import HTMLParser
from itertools import count

import pytest
from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import models
from django.urls import include, path

from chat_scopes.admin import ChatAdminMixin
from tests.site.workshop.models import Notebook, Project, Step

NOON = datetime(2030, 1, 2, 18, tzinfo=UTC)


class Page(HTMLParser):
    """A change page. `data` is what a browser would post."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.response, self.data, self.open = client, response, {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, sort = attributes.get("name"), attributes.get("type")
        if tag in ("select", "textarea"):
            self.open, self.data[name] = (tag, name), []
        elif tag == "option" and "selected" in attributes:
            self.data[self.open[1]].append(attributes["value"])
        elif tag == "input" and name and sort not in ("submit", "file"):
            if sort != "checkbox":
                self.data[name] = attributes.get("value", "")
            elif "checked" in attributes:
                self.data[name] = "on"

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.data[self.open[1]] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None

    def save(self, **edits):
        """Returns the page that refuses, or `None`. `steps_0_text` stands for `steps-0-text`."""
        edits = {
            name.replace("_", "-") if name.startswith(("steps", "form")) else name: each for name, each in edits.items()
        }
        response = self.client.post(self.response.request["PATH_INFO"], self.data | edits)
        return None if response.status_code == 302 else Page(self.client, response)

    @property
    def problems(self):
        return " ".join(
            re.findall(r'<ul class="errorlist non(?:field|form)">(.*?)</ul>', html.unescape(self.response.text))
        )


@pytest.fixture
def steps():
    return type("Steps", (admin.TabularInline,), {"model": Step, "extra": 1})


@pytest.fixture
def copilot(settings, steps, tmp_path):
    site = admin.AdminSite()
    site.register(Project, type("Copilot", (ChatAdminMixin, admin.ModelAdmin), {"inlines": [steps]}))
    patterns = [path("admin/", site.urls), path("chat/", include("chat_scopes.urls"))]
    settings.ROOT_URLCONF, settings.MEDIA_ROOT = type("Urls", (), {"urlpatterns": patterns}), tmp_path
    return site.get_model_admin(Project)


@pytest.fixture
def load(copilot, admin_client, project):
    Step.objects.bulk_create(Step(project=project, text=text) for text in "abc")
    return lambda: Page(admin_client, admin_client.get(f"/admin/workshop/project/{project.pk}/change/"))


def stored():
    return Project.objects.values_list("name", "secret").get()


def rows():
    return list(Step.objects.order_by("pk").values_list("text", flat=True))


def step(text):
    return Step.objects.filter(text=text)


def test_what_the_user_did_not_touch_is_kept(load):
    page = load()
    Project.objects.update(name="Agent's")
    assert page.save(secret="Mine") is None
    assert stored() == ("Agent's", "Mine")
    assert admin.models.LogEntry.objects.get().get_change_message() == "Changed Secret."


def test_a_conflict_is_refused_with_the_typed_values_and_a_second_save_is_on_purpose(load):
    page = load()
    Project.objects.update(name="Agent's")
    refusal = page.save(name="Mine", steps_0_text="Typed")
    assert "Name has been changed to “Agent's”" in refusal.problems
    assert (refusal.data["name"], refusal.data["steps-0-text"]) == ("Mine", "Typed")
    assert (stored()[0], rows()[0]) == ("Agent's", "a")

    Project.objects.update(name="Agent's second", secret="Agent's too")
    refusal = refusal.save()
    assert "“Agent's second”" in refusal.problems
    assert refusal.save() is None
    assert (stored(), rows()[0]) == (("Mine", "Agent's too"), "Typed")


def test_the_same_edit_on_both_sides_is_no_conflict(load):
    page = load()
    Project.objects.update(name="Same")
    assert page.save(name="Same") is None


def test_changes_before_and_after_a_validation_error_are_kept(load):
    page = load()
    Project.objects.update(name="Before")
    invalid = page.save(secret="")
    assert invalid.data["name"] == "Before" and not invalid.problems
    step("a").update(text="After")
    assert invalid.save(secret="Mine") is None
    assert (stored(), rows()[0]) == (("Before", "Mine"), "After")


@pytest.mark.parametrize("widget", ["filter_horizontal", "raw_id_fields"])
def test_untouched_links_are_kept(copilot, load, project, user, stranger, widget):
    setattr(copilot, widget, ["members"])
    page = load()
    project.members.set([stranger])
    assert page.save(name="Mine") is None
    assert list(project.members.all()) == [stranger]


def test_links_added_and_removed_on_both_sides_are_merged(load, project):
    both, agent_removes, user_removes, agent_adds, user_adds = (User.objects.create(username=n).pk for n in "vwxyz")
    project.members.set([both, agent_removes, user_removes])
    page = load()
    project.members.set([both, user_removes, agent_adds])
    assert page.save(members=[both, agent_removes, user_adds]) is None
    assert {member.pk for member in project.members.all()} == {both, agent_adds, user_adds}


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("backwards", [False, True])
def test_every_sort_of_widget_keeps_the_stored_value(load, steps, settings, language, backwards):
    settings.LANGUAGE_CODE, steps.formfield_overrides = language, {models.DecimalField: {"localize": True}}
    plain = {"hours": 1, "done": True, "safe": None, "size": "s", "due": None, "notebook": None, "options": {}}
    filled = {"hours": Decimal("1234.5"), "done": False, "safe": False, "size": "l", "due": NOON, "options": {"é": [1]}}
    filled |= {"notebook": Notebook.objects.create().pk, "sketch": "new.png"}
    before, after = (filled, plain | {"sketch": ""}) if backwards else (plain, filled)
    step("b").update(**before)
    step("c").update(text="\ntwo\nlines")
    page = load()
    step("b").update(**after)
    step("\ntwo\nlines").update(text="one line")
    assert page.save(steps_1_text="Mine") is None
    assert step("Mine").values(*after).get() == after and rows() == ["a", "Mine", "one line"]


def test_a_conflict_in_a_row_names_the_row_and_the_value_in_words(load):
    page = load()
    step("b").update(size="l", notebook=Notebook.objects.create(name="Blue"), options={"by": "agent"})
    refusal = page.save(steps_1_size="m", steps_1_notebook=Notebook.objects.create().pk, steps_1_options="[]")
    for sentence in ("Step “b”: Size has been changed to “Large”", "Notebook has been changed to “Blue”"):
        assert sentence in refusal.problems
    # Going back to the first value on purpose is an edit too.
    assert refusal.save(steps_1_size="l", steps_1_notebook=step("b").get().notebook_id, steps_1_options="{}") is None
    assert step("b").get().options == {}


def test_an_upload_over_a_changed_file_is_a_conflict(load):
    page = load()
    step("a").update(sketch="agents.png")
    assert "Sketch has been changed" in page.save(steps_0_sketch=SimpleUploadedFile("mine.png", b"x")).problems
    assert step("a").get().sketch == "agents.png"


def test_rows_added_and_deleted_meanwhile_stay_so_and_edits_reach_their_own_rows(load, project):
    page = load()
    step("a").delete()
    Step.objects.bulk_create(Step(project=project, text=text, size="l", options=[1]) for text in "de")
    edits = {"steps_1_DELETE": "on", "steps_2_text": "C", "steps_3_text": "new"}
    invalid = page.save(name="", **edits)
    assert [invalid.data[f"steps-{index}-text"] for index in range(5)] == ["b", "C", "d", "e", "new"]
    assert page.save(steps_2_sketch=SimpleUploadedFile("mine.png", b"x"), **edits) is None
    assert rows() == ["C", "d", "e", "new"]
    assert step("C").get().sketch == "mine.png" and step("d").values_list("size", "options").get() == ("l", [1])


def test_an_edited_row_that_was_deleted_comes_back_only_on_purpose(load):
    page = load()
    Step.objects.exclude(text="c").delete()
    refusal = page.save(steps_0_text="Typed", steps_1_text="Dropped", steps_1_DELETE="on")
    assert "has been deleted" in refusal.problems and rows() == ["c"]
    assert refusal.save() is None
    assert rows() == ["c", "Typed"]


@pytest.mark.parametrize("can_change", [True, False])
def test_a_row_that_was_changed_is_deleted_only_on_purpose(load, steps, project, can_change):
    steps.has_change_permission = lambda *args: can_change
    page = load()
    step("a").update(hours=5)
    step("b").delete()
    Step.objects.create(project=project, text="d")
    refusal = page.save(steps_0_DELETE="on")
    assert refusal.problems.startswith("<li>Step “a” has been changed since you opened this page.</li><li>Nothing")
    assert refusal.save() is None
    assert rows() == ["c", "d"]


def test_two_inlines_of_one_relation_are_kept_apart(copilot, load, steps, project):
    def sized(size):
        return type("Sized", (steps,), {"get_queryset": lambda self, request: Step.objects.filter(size=size)})

    copilot.inlines = [sized("s"), sized("l")]
    Step.objects.create(project=project, text="large", size="l")
    page = load()
    step("a").delete()
    assert page.save(steps_2_text="C", steps_2_0_text="LARGE") is None
    assert rows() == ["b", "C", "LARGE"]


def test_a_field_that_was_locked_or_unlocked_meanwhile_loses_nothing(copilot, load, steps):
    copilot.get_readonly_fields = lambda request, obj: ["secret"] if obj.name == "Closed" else []
    steps.has_add_permission = lambda *args: False
    page = load()
    Project.objects.update(name="Closed")
    step("a").delete()
    refusal = page.save(secret="Typed", steps_0_text="Also typed")
    assert "“Typed” in a field that can no longer" in refusal.problems and "“Also typed”" in refusal.problems
    Project.objects.update(name="Open")
    assert refusal.save() is None
    assert stored() == ("Open", "PROJECT-SECRET")


def test_a_widget_that_we_cannot_fill_in_refuses_rather_than_reverts(load, steps):
    dates = {"form_class": forms.DateTimeField, "widget": forms.SelectDateWidget(years=[2030])}
    steps.formfield_overrides = {models.DateTimeField: dates}
    page = load()
    step("a").update(due=NOON)
    assert "Due has been changed" in page.save().problems


def test_a_field_that_is_new_on_each_page_cannot_block_saving(copilot, load):
    copilot.form = type("Form", (forms.ModelForm,), {"ticket": forms.IntegerField(initial=count().__next__)})
    assert load().save() is None
    assert load().save(ticket=-1).save() is None


@pytest.mark.parametrize("record", ["", "[1]", '{"name": 1}'])
def test_a_save_without_a_record_is_an_ordinary_one(load, record):
    assert load().save(name="Mine", _chat_shown=record) is None
    assert stored()[0] == "Mine"


def test_save_as_new_copies_what_the_form_shows(copilot, load, project):
    copilot.save_as = True
    page = load()
    Project.objects.update(name="Agent's")
    assert page.save(_saveasnew="1") is None
    assert [each.name for each in Project.objects.order_by("pk")] == ["Agent's", "Lighthouse"]


def test_an_editable_list_is_merged_too(copilot, admin_client, project):
    copilot.list_display, copilot.list_editable = ["id", "name", "secret"], ["name", "secret"]
    second, gone = (Project.objects.create(name=name) for name in ("Second", "Gone"))
    page = Page(admin_client, admin_client.get("/admin/workshop/project/"))
    gone.delete()
    Project.objects.filter(pk=project.pk).update(name="Agent's")
    Project.objects.filter(pk=second.pk).update(secret="Agent's")
    Project.objects.create(name="Newest")
    refusal = page.save(_save="1", form_1_name="Mine", form_2_name="Mine too")
    assert "Name has been changed to “Agent's”" in refusal.problems and "Newest" not in refusal.response.text
    assert refusal.save(_save="1") is None
    saved = Project.objects.order_by("pk").values_list("name", "secret")
    assert list(saved) == [("Mine too", "PROJECT-SECRET"), ("Mine", "Agent's"), ("Newest", "PROJECT-SECRET")]
