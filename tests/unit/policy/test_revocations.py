import pytest
from django.db.models import Count

from chat_scopes.policy.revocations import Viewer, check
from tests.site.workshop.models import Notebook, Project


def mine(user):
    return Project.objects.filter(members=user)


@pytest.mark.parametrize(
    "access",
    [
        mine,
        lambda user: mine(user).annotate(size=Count("members")).filter(size__gt=0).order_by("size").distinct(),
        lambda user: mine(user).union(mine(user)),
        lambda user: mine(user).order_by("pk")[:5],
        lambda user: Project.objects.all() if user.username == "alice" else Project.objects.none(),
    ],
    ids=["join", "aggregate", "union", "slice", "all or none"],
)
def test_only_those_outside_their_queryset_are_revoked(user, stranger, project, configure, access):
    configure(access=access)
    member, outsider = (Viewer(person.pk, "project", str(project.pk)) for person in (user, stranger))
    assert check([member, outsider]).lost == {outsider}
    assert check([outsider]).lost == {outsider}
    project.delete()
    assert check([member]).lost == {member}


def test_a_statement_checks_a_hundred_users_of_a_kind(project, django_user_model, django_assert_num_queries):
    users = django_user_model.objects.bulk_create(django_user_model(username=str(number)) for number in range(200))
    notebook = Notebook.objects.create(name="Log")
    project.members.add(*users[1:])
    notebook.members.add(users[0])
    viewers = [Viewer(user.pk, "project", str(project.pk)) for user in users]
    with django_assert_num_queries(1 + 2 + 1):
        assert check([*viewers, Viewer(users[0].pk, "notebook", str(notebook.pk))]).lost == {viewers[0]}


def test_a_rule_that_raises_for_one_user_is_still_applied_to_the_others(user, stranger, project, configure, caplog):
    configure(access=lambda person: {"bruno": Project.objects.none()}[person.username])
    failing, outsider = (Viewer(person.pk, "project", str(project.pk)) for person in (user, stranger))
    assert check([failing, outsider]) == ({outsider}, {failing})
    assert "ACCESS failed" in caplog.text
