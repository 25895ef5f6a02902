from django.contrib import admin

from chat_scopes.admin import ChatAdminMixin
from helpdesk.models import Article, Comment, Ticket


@admin.register(Ticket)
class TicketAdmin(ChatAdminMixin, admin.ModelAdmin):  # type: ignore[type-arg]
    list_display = ["title", "customer", "team", "status"]
    list_filter = ["team", "status"]


admin.site.register(Comment, list_display=["body", "ticket", "author", "by_agent"])
admin.site.register(Article)
