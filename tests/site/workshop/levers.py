"""Views through which a test changes the host's world. Each takes its arguments as a JSON object."""

import json
import sys

from django.contrib import auth
from django.contrib.auth.models import Permission, User
from django.db import transaction
from django.http import JsonResponse
from django.middleware.csrf import get_token
from django.urls import path
from django.views.decorators.csrf import csrf_exempt

from chat_scopes import Refused, service
from tests.site.workshop.models import SCOPES, Entry, Notebook, Project, Topic

urlpatterns = []


def lever(function):
    @csrf_exempt
    def view(request):
        return JsonResponse(function(request, **json.loads(request.body or "{}")), safe=False)

    urlpatterns.append(path(f"{function.__name__}/", view))
    return function


@lever
def join(request, name, superuser=False):
    user = User.objects.create_user(name, password="password", is_staff=superuser, is_superuser=superuser)
    scopes = {
        "project": Project.objects.create(name=f"Project of {name}"),
        "notebook": Notebook.objects.create(name=f"Notebook of {name}"),
        "topic": Topic.objects.create(slug=f"topic-{name}"),
    }
    for scope in scopes.values():
        scope.members.add(user)
    return {"scopes": {kind: scope.pk for kind, scope in scopes.items()}, "csrf": login(request, name)}


@lever
def allocated_blocks(request):
    return sys.getallocatedblocks()


@lever
def login(request, name):
    auth.login(request, User.objects.get(username=name))
    return get_token(request)


@lever
def logout(request):
    auth.logout(request)


@lever
def deactivate(request):
    User.objects.filter(pk=request.user.pk).update(is_active=False)


@lever
def change_password(request, stay_signed_in=False):
    request.user.set_password("another")
    request.user.save()
    if stay_signed_in:
        auth.update_session_auth_hash(request, request.user)


@lever
def delete_user(request):
    request.user.delete()


@lever
def add_project(request, name, key=None):
    project = Project.objects.create(name=name, pk=key)
    project.members.add(request.user)
    return project.pk


@lever
def grant(request, kind, key):
    SCOPES[kind].objects.get(pk=key).members.add(request.user)


@lever
def revoke(request, kind, key):
    SCOPES[kind].objects.get(pk=key).members.remove(request.user)


@lever
def permit(request, codename, allowed):
    request.user.user_permissions.set(Permission.objects.filter(codename=codename) if allowed else [])


@lever
def delete_scope(request, kind, key):
    SCOPES[kind].objects.get(pk=key).delete()


@lever
def write(request, text):
    Entry.objects.create(author=request.user.username, text=text, process=0)


@lever
def entries(request):
    return list(Entry.objects.filter(author=request.user.username).order_by("pk").values("text", "process"))


@lever
def send(request, kind, key, content, conversation=None, roll_back=False):
    """Start a turn from host code, inside a transaction as under ATOMIC_REQUESTS."""
    with transaction.atomic():
        scope = SCOPES[kind].objects.get(pk=key)
        try:
            receipt = service.send(request.user, content, scope=scope, conversation_id=conversation)
        except Refused as refusal:
            return {"refused": refusal.status}
        transaction.set_rollback(roll_back)
    return {"conversationId": receipt.conversation_id, "workflowId": receipt.workflow_id}
