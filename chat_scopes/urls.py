from django.urls import include, path

from chat_scopes import assets, pages
from chat_scopes.api.base import url_patterns
from chat_scopes.api.routes import operations

app_name = "chat_scopes"

urlpatterns = [
    path("", pages.home, name="home"),
    path("conversations/<uuid:conversation_id>", pages.conversation, name="conversation"),
    path("tasks/<uuid:task_id>", pages.task, name="task"),
    path("assets/<str:version>/<path:name>", assets.serve, name="asset"),
    path("api/", include(url_patterns(operations))),
]
