"""Drives the awkward host, which lives below /portal and puts the language in its URLs."""

from urllib.parse import quote

from tests.hosts.project import Visitor

PREFIX = "/portal"
CHAT = "/de/tools/assistant"
DAPHNE = "-m daphne -v 0 -b 127.0.0.1 -p {port}"
OWN_ROUTES = f"{DAPHNE} --root-path {PREFIX} tests.hosts.awkward.asgi:own_routes"
WRAPPED = f"{DAPHNE} --root-path {PREFIX} tests.hosts.awkward.asgi:wrapped"


class Member(Visitor):
    def __init__(self, server, prefix=PREFIX):
        super().__init__(server, prefix)
        joined = self.request("GET", "/de/join/").json
        self.id, self.email, self.scopes = joined["id"], joined["email"], joined["scopes"]
        self.csrf = self.get("session/")["csrfToken"]

    def api(self, method, route, data=None, **options):
        return self.request(method, f"{CHAT}/api/{quote(route, safe='/?=')}", data, **options)

    def host(self, route, data=None):
        reply = self.request("POST", f"/de/{quote(route)}/", data)
        assert reply.status == 200, reply
        return reply.json
