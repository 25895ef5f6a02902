"""Every rating and summary so far is that of its conversation's owner. A run that was cut off goes on from there."""

from typing import Any

from django.apps.registry import Apps
from django.db import migrations, transaction
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import OuterRef, QuerySet, Subquery

BATCH = 200


def name_the_owner(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    def table(name: str) -> QuerySet[Any]:
        return QuerySet(apps.get_model("chat_scopes", name), using=schema_editor.connection.alias)

    rated = table("Message").filter(rated_at__isnull=False, may_have_ratings=False).exclude(rating="")
    columns = {"message_id": "pk", "user_id": "conversation__owner", "comment": "rating_comment"}
    columns |= {name: name for name in ("conversation_id", "rating", "rated_at")}
    while rows := list(rated.values_list(*columns.values())[:BATCH]):
        ratings = [table("AnswerRating").model(**dict(zip(columns, row, strict=True))) for row in rows]
        with transaction.atomic(using=rated.db):
            table("AnswerRating").bulk_create(ratings)
            table("Message").filter(pk__in=[rating.message_id for rating in ratings]).update(may_have_ratings=True)

    owner = table("Conversation").filter(pk=OuterRef("conversation_id")).values("owner")
    last = 0
    while keys := list(table("Summary").filter(pk__gt=last).order_by("pk").values_list("pk", flat=True)[:BATCH]):
        table("Summary").filter(pk__in=keys).update(actor=Subquery(owner))
        last = keys[-1]


class Migration(migrations.Migration):
    atomic = False
    dependencies = [("chat_scopes", "0026_members_and_ratings")]
    operations = [migrations.RunPython(name_the_owner, migrations.RunPython.noop)]
