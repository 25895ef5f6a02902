import json
import uuid

from django.apps import apps
from django.conf import settings
from django.conf.urls.i18n import i18n_patterns
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.http import JsonResponse
from django.shortcuts import render
from django.urls import include, path
from django.views.static import serve

from chat_scopes import service
from tests.hosts.awkward.models import AuditEntry, Contract, Member, Team, Wiki


@login_not_required
def join(request):
    """Signs in a new member, who reads two wikis through three teams and edits the first."""
    tag = uuid.uuid4().hex[:8]
    member = Member.objects.create(email=f"{tag}@example.com")
    teams = [Team.objects.create() for _ in range(3)]
    member.team_set.set(teams)
    edited = Wiki.objects.create(slug=f"büro-{tag}", title="Office guide", editor=member)
    read = Wiki.objects.create(slug=f"00{int(tag, 16)}", title="Holiday rules")
    for wiki in (edited, read):
        wiki.teams.set(teams)
    contract = Contract.objects.create(name="Lease", owner=member)
    login(request, member)
    scopes = {"wiki": read.pk, "wiki-editor": edited.pk, "contract": contract.pk, "draft": contract.pk}
    return JsonResponse({"id": member.pk, "email": member.email, "scopes": scopes})


def ask(request):
    order = json.loads(request.body)
    receipt = service.send(request.user, order["prompt"], scope=request.user.contract_set.get(), kind="contract")
    transaction.set_rollback(order.get("roll_back", False))
    return JsonResponse({"conversation": receipt.conversation_id})


def remove(request, model, pk):
    apps.get_model("awkward", model).objects.filter(pk=pk).delete()
    return JsonResponse({})


def audit(request):
    entries = AuditEntry.objects.filter(actor=request.user.email).order_by("pk")
    return JsonResponse([entry.action for entry in entries], safe=False)


def counts(request):
    return JsonResponse({"conversations": apps.get_model("chat_scopes.Conversation").objects.count()})


def contract(request):
    return render(request, "contract.html", {"contract": request.user.contract_set.get()})


urlpatterns = [
    path("static/<path:path>", login_not_required(serve), {"document_root": settings.STATIC_ROOT}),
    *i18n_patterns(
        path("join/", join, name="join"),
        path("ask/", ask),
        path("remove/<model>/<pk>/", remove),
        path("audit/", audit),
        path("counts/", counts),
        path("contract/", contract, name="contract"),
        path("tools/assistant/", include("chat_scopes.urls")),
    ),
]
