from django.contrib import admin

from helpdesk.models import Article, Comment, Ticket

admin.site.register(Ticket, list_display=["title", "customer", "team", "status"], list_filter=["team", "status"])
admin.site.register(Comment, list_display=["body", "ticket", "author", "by_agent"])
admin.site.register(Article)
