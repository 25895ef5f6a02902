from django.contrib import admin

from chat_scopes.admin import ChatAdminMixin
from tests.site.workshop.models import Project, Step


class Steps(admin.TabularInline):
    model = Step
    fields = ("text", "done", "size")
    extra = 0


@admin.register(Project)
class ProjectAdmin(ChatAdminMixin, admin.ModelAdmin):
    fields = ("name", "secret", "members")
    filter_horizontal = ("members",)
    inlines = (Steps,)
