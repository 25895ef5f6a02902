from django.db.models import Q

from chat_scopes import ChatScopeInfo
from tests.site.workshop.models import Notebook, Project, Topic


def projects_for(user):
    # The second condition makes the join repeat a project once for each of its members.
    return Project.objects.filter(members=user).filter(Q(members__isnull=False))


def notebooks_for(user):
    return Notebook.objects.filter(members=user)


def topics_for(user):
    return Topic.objects.all() if user.has_perm("workshop.view_topic") else Topic.objects.filter(members=user)


def describe_project(project, user):
    return ChatScopeInfo(id=project.pk, title=project.name, subtitle=f"Project {project.pk}", status="open")


def account_of(user, scope):
    return str(scope)


def admin_accounts(request):
    return "__all__" if request.user.is_superuser else request.user.groups.values_list("name", flat=True)


def members_of(scope, user):
    return scope.members.all()
