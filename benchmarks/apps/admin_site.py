"""The admin's URLs and hooks. User 1 sees every account, and all others see one."""

from typing import Any

from django.contrib import admin
from django.urls import include, path

urlpatterns = [path("admin/", admin.site.urls), path("chat/", include("chat_scopes.urls"))]


def account_of(user: Any, scope: Any) -> str:
    return "0"


def accounts_for(request: Any) -> Any:
    return "__all__" if request.user.pk == 1 else ["0"]
