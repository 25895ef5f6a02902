"""The full-page chat, the element's files and the REST API. The socket's route is in `routing`."""

from django.urls import include, path

from chat_scopes.transports.rest.endpoint import url_patterns
from chat_scopes.transports.rest.routes import operations
from chat_scopes.web import assets, pages

app_name = "chat_scopes"

urlpatterns = [
    path("", pages.home, name="home"),
    path("conversations/<uuid:conversation_id>", pages.conversation, name="conversation"),
    path("tasks/<uuid:task_id>", pages.task, name="task"),
    path("assets/<str:version>/<path:name>", assets.serve, name="asset"),
    path("api/", include(url_patterns(operations))),
]
