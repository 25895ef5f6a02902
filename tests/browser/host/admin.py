from django.contrib import admin

from chat_scopes.admin import ChatAdminMixin
from tests.site.workshop.models import Project


@admin.register(Project)
class ProjectAdmin(ChatAdminMixin, admin.ModelAdmin):
    fields = ("name",)
