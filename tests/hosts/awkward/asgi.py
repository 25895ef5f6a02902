from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application
from django.urls import path

django_application = get_asgi_application()

from channels.auth import AuthMiddlewareStack  # noqa: E402

from chat_scopes.routing import websocket_urlpatterns, with_chat  # noqa: E402


class Shout(AsyncWebsocketConsumer):
    async def receive(self, text_data):
        await self.send(text_data.upper())


def routed(*patterns):
    sockets = URLRouter([path("ws/shout/", Shout.as_asgi()), *patterns])
    return ProtocolTypeRouter({"http": django_application, "websocket": AuthMiddlewareStack(sockets)})


own_routes = routed(*websocket_urlpatterns)
wrapped = with_chat(routed())
