from django.contrib import admin
from django.contrib.auth.views import LoginView
from django.urls import include, path

from tests.site.workshop import levers, views

urlpatterns = [
    path("admin/", admin.site.urls),
    path("chat/", include("chat_scopes.urls")),
    path("login/", LoginView.as_view(template_name="workshop/login.html")),
    path("levers/", include(levers.urlpatterns)),
    path("<slug:kind>/<key>/", views.scope_page),
]
