"""Fills a new database: `python -m benchmarks.apps.seed USERS CONVERSATIONS MESSAGES`.

Each user has a login and one short conversation. User 1 has CONVERSATIONS more, and user 2's has MESSAGES messages.
"""

import sys
from datetime import timedelta
from itertools import count
from uuid import UUID

import django
from django.contrib import auth
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.answers import Answer

GROUP = 1


def session_key(user: int) -> str:
    return f"{user:032}"


def conversation_id(user: int) -> str:
    return str(UUID(int=user))


def add_users(number: int) -> None:
    from django.contrib.auth.models import Group, User
    from django.contrib.sessions.backends.db import SessionStore
    from django.contrib.sessions.models import Session

    users = User.objects.bulk_create(User(pk=pk, username=f"user{pk}") for pk in range(1, number + 1))
    Group.objects.create(pk=GROUP, name="everyone").user_set.add(*users)
    expiry = timezone.now() + timedelta(days=1)
    sessions = []
    for user in users:
        login = {
            auth.SESSION_KEY: str(user.pk),
            auth.BACKEND_SESSION_KEY: "django.contrib.auth.backends.ModelBackend",
            auth.HASH_SESSION_KEY: user.get_session_auth_hash(),
        }
        sessions.append(Session(session_key(user.pk), SessionStore().encode(login), expiry))
    Session.objects.bulk_create(sessions)


def add_conversations(owners: list[int], lengths: dict[int, int]) -> None:
    from chat_scopes.models import Allowance, Conversation, Message, Turn
    from chat_scopes.values.folding import fold

    now, text = timezone.now(), Answer("markdown", deltas=50).text()
    conversations, turns, messages, message_ids = [], [], [], count(1)
    for pk, owner in enumerate(owners, 1):
        head, length = None, lengths.get(pk, 2)
        for position in range(length):
            if position % 2 == 0:
                ended = {"status": "completed", "trigger": "message", "lease_until": now, "ended_at": now}
                turns.append(Turn(pk=len(turns) + 1, conversation_id=pk, actor_id=owner, opened_version=1, **ended))
            said = {"text": f"{position} {text}", "parts": [{"type": "text", "text": f"{position} {text}"}]}
            said["folded_text"] = fold(f"{position} {text}")
            place = {"conversation_id": pk, "turn_id": len(turns), "parent_id": head, "position": position}
            head, role = next(message_ids), "assistant" if position % 2 else "user"
            said["author_id"] = owner if role == "user" else None
            messages.append(Message(pk=head, role=role, status="complete", version=1, **place, **said))
        about = {"owner_id": owner, "kind": "generator", "scope_key": str(GROUP), "title": f"Conversation {pk}"}
        conversations.append(
            Conversation(pk=pk, uuid=conversation_id(pk), version=1, head_id=head, length=length, **about)
        )
    allowances = [Allowance(user_id=owner) for owner in set(owners)]  # Whoever has sent a message has one.
    for rows in (conversations, turns, messages, allowances):
        type(rows[0]).objects.bulk_create(rows, batch_size=2000)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), [Conversation, Turn, Message]):
            cursor.execute(statement)


if __name__ == "__main__":
    users, conversations, messages = map(int, sys.argv[1:])
    django.setup()
    call_command("migrate", verbosity=0, skip_checks=True)
    with transaction.atomic():
        add_users(users)
        add_conversations([*range(1, users + 1), *[1] * conversations], {2: messages})
    connection.close()
