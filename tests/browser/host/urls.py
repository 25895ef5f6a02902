import json
from itertools import pairwise

from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.utils import translation
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import TemplateView

from chat_scopes.models import Conversation, Message, Turn
from chat_scopes.values.folding import fold
from tests.browser.host import joined
from tests.site import urls
from tests.site.workshop.models import SCOPES

HOSTILE_CSS = """
html { font-size: 40px }
body, main, * { color: rgb(255, 0, 0); font-family: cursive; letter-spacing: 5px; text-transform: uppercase }
button, textarea, p { display: none }
:root { --text: lime; --accent: lime }
scoped-chat { --chat-accent: rgb(0, 100, 80) }
"""
PARTS_CSS = "scoped-chat::part(prompt) { color: rgb(1, 2, 3) }"
CARD_CSS = ".order { color: rgb(0, 90, 60); outline-color: var(--text) } textarea, .bubble { display: none }"


def embedded(request, kind, key):
    scope = SCOPES["notebook" if kind == "review" else kind].objects.get(pk=key)
    with translation.override(request.GET.get("speak", translation.get_language())):
        return render(request, "host/page.html", {"scope": scope, "kind": kind, "hostile": "hostile" in request.GET})


@csrf_exempt
def seed(request):
    """Store a long conversation at once: prompts and answers that each state their position."""
    key, count = (json.loads(request.body)[name] for name in ("key", "count"))
    conversation = Conversation.objects.create(owner=request.user, kind="project", scope_key=key, title="Seeded")
    turn = Turn.objects.create(
        conversation=conversation,
        actor=request.user,
        status="completed",
        opened_version=0,
        lease_until=conversation.created_at,
    )
    rows = [
        Message(conversation=conversation, turn=turn, status="complete", version=0, position=position)
        for position in range(count)
    ]
    for row in rows:
        row.role = "assistant" if row.position % 2 else "user"
        row.author = None if row.position % 2 else request.user
        row.text = f"Message {row.position:05}."
        row.folded_text = fold(row.text)
        row.parts = [{"type": "text", "text": row.text}]
    Message.objects.bulk_create(rows)
    for parent, row in pairwise(rows):
        row.parent_id = parent.pk
    Message.objects.bulk_update(rows, ["parent_id"], batch_size=200)
    Conversation.objects.filter(pk=conversation.pk).update(head_id=rows[-1].pk, length=count)
    return JsonResponse(conversation.uuid, safe=False)


urlpatterns = [
    path("cards.css", lambda request: HttpResponse(CARD_CSS, content_type="text/css")),
    path("chat/assets/joined/<path:name>", joined.serve),
    path("favicon.ico", login_not_required(lambda request: HttpResponse(status=204))),
    path("hostile.css", lambda request: HttpResponse(HOSTILE_CSS, content_type="text/css")),
    path("react/", lambda request: HttpResponse('<!doctype html><main></main><script src="app.js"></script>')),
    path("levers/seed/", seed),
    path("host/slots/", TemplateView.as_view(template_name="host/slots.html")),
    path("host/launcher/<int:number>/", login_not_required(TemplateView.as_view(template_name="host/launcher.html"))),
    path("parts.css", lambda request: HttpResponse(PARTS_CSS, content_type="text/css")),
    path("host/<slug:kind>/<key>/", embedded),
    *urls.urlpatterns,
]
