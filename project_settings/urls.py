from django.contrib import admin
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from helpdesk import views
from helpdesk.samples import ACCOUNTS

urlpatterns = [
    path("", views.tickets, name="tickets"),
    path("tickets/<int:pk>/", views.ticket, name="ticket"),
    path("help/", views.articles, name="articles"),
    path("help/<slug:slug>/", views.article, name="article"),
    path("login/", LoginView.as_view(extra_context={"accounts": ACCOUNTS}), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("chat/", include("chat_scopes.urls")),
    path("admin/", admin.site.urls),
]
