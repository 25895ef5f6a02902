"""The `ModelAdmin` mixin: who gets the chat, and on which pages."""

import pytest
from django.contrib import admin
from django.test import RequestFactory
from django.urls import include, path

from chat_scopes.admin import ChatAdminMixin
from tests.site.workshop.models import Entry, Project


class Copilot(ChatAdminMixin, admin.ModelAdmin):
    pass


@pytest.fixture
def page(admin_user):
    def page(model_admin, key=None, query=""):
        request = RequestFactory().get(f"/{query}")
        request.user = admin_user
        return model_admin.changeform_view(request, key and str(key)).render().content.decode()

    return page


@pytest.fixture
def copilot(settings):
    site = admin.AdminSite()
    site.register(Project, Copilot)
    patterns = [path("admin/", site.urls), path("chat/", include("chat_scopes.urls"))]
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": patterns})
    return site.get_model_admin(Project)


def test_access_decides_even_for_a_superuser(copilot, page, project, admin_user):
    assert "scoped-chat" not in page(copilot, project.pk)
    project.members.add(admin_user)
    assert f'<scoped-chat-launcher kind="project" scope="{project.pk}"' in page(copilot, project.pk)
    assert "scoped-chat" not in page(copilot) + page(copilot, project.pk, "?_popup=1")


def test_the_hosts_own_change_form_stays(copilot, page, project, admin_user, settings, tmp_path):
    own = '{% extends "admin/change_form.html" %}{% block footer %}Our own footer{% endblock %}'
    (tmp_path / "own.html").write_text(own)
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    copilot.change_form_template = "own.html"
    project.members.add(admin_user)
    assert "Our own footer<scoped-chat-launcher" in page(copilot, project.pk)


def test_a_model_with_no_kind_is_a_system_check(copilot):
    assert copilot.check() == []
    copilot.chat_kind = "notebook"
    found = [*copilot.check(), *Copilot(Entry, admin.AdminSite()).check()]
    assert [(error.id, error.msg.split(" has ")[1]) for error in found] == [
        ("chat_scopes.E020", "no kind called 'notebook' for Project."),
        ("chat_scopes.E020", "no kind for Entry."),
    ]
