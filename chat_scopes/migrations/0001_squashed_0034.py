"""Makes the tables of a new database, such as a test's, in one step. An older one runs the migrations it replaces."""

import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import chat_scopes.models


class Migration(migrations.Migration):
    initial = True
    replaces = [
        ("chat_scopes", "0001_initial"),
        ("chat_scopes", "0002_base_managers"),
        ("chat_scopes", "0003_inbox"),
        ("chat_scopes", "0004_fold_messages"),
        ("chat_scopes", "0005_prompt_zones_and_task_holds"),
        ("chat_scopes", "0006_how_answers_end"),
        ("chat_scopes", "0007_sign_outs"),
        ("chat_scopes", "0008_questions"),
        ("chat_scopes", "0009_prompt_context"),
        ("chat_scopes", "0010_accounts_and_cost"),
        ("chat_scopes", "0011_probes"),
        ("chat_scopes", "0012_feedback"),
        ("chat_scopes", "0013_files"),
        ("chat_scopes", "0014_threads"),
        ("chat_scopes", "0015_day_totals"),
        ("chat_scopes", "0016_delete_owners_in_batches"),
        ("chat_scopes", "0017_what_summaries_keep"),
        ("chat_scopes", "0018_exact_keys_and_new_columns"),
        ("chat_scopes", "0019_respell_scope_keys"),
        ("chat_scopes", "0020_actors_and_file_links"),
        ("chat_scopes", "0021_convert_old_rows"),
        ("chat_scopes", "0022_foreign_keys_and_defaults"),
        ("chat_scopes", "0023_changes_to_data"),
        ("chat_scopes", "0024_chat_history"),
        ("chat_scopes", "0025_gaps_in_files"),
        ("chat_scopes", "0026_members_and_ratings"),
        ("chat_scopes", "0027_name_whose_ratings"),
        ("chat_scopes", "0028_drop_old_ratings"),
        ("chat_scopes", "0029_approvers_and_hand_overs"),
        ("chat_scopes", "0030_lookups_and_admin_lists"),
        ("chat_scopes", "0031_fold_messages_again"),
        ("chat_scopes", "0032_steering_and_models"),
        ("chat_scopes", "0033_keep_each_query"),
        ("chat_scopes", "0034_search_cards"),
    ]

    dependencies = [migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="Allowance",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=chat_scopes.models.cascade_in_batches,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("resets_at", models.BigIntegerField(default=0)),
                ("used", models.IntegerField(default=0)),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Discard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", chat_scopes.models.KeyField(db_index=True, max_length=255)),
                ("due_at", models.BigIntegerField()),
                ("owner_key", chat_scopes.models.KeyField(blank=True, default="", max_length=255)),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="FileFolder",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("path", models.TextField()),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Probe",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("target", models.CharField(choices=[("worker", "Worker"), ("upkeep", "Upkeep")], max_length=10)),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="ChatHistory",
            fields=[],
            options={
                "verbose_name": "chat history",
                "verbose_name_plural": "chat histories",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("chat_scopes.allowance",),
        ),
        migrations.CreateModel(
            name="Conversation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True, verbose_name="UUID")),
                ("kind", chat_scopes.models.KeyField(max_length=50, verbose_name="kind")),
                ("scope_key", chat_scopes.models.KeyField(max_length=255, verbose_name="scope key")),
                (
                    "account",
                    chat_scopes.models.KeyField(blank=True, default="", max_length=200, verbose_name="account"),
                ),
                ("title", models.CharField(blank=True, max_length=200, verbose_name="title")),
                ("title_is_custom", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="updated")),
                ("version", models.BigIntegerField(default=0)),
                ("epoch", models.IntegerField(default=0)),
                ("head_id", models.BigIntegerField(null=True)),
                ("length", models.IntegerField(default=0)),
                ("queued", models.IntegerField(default=0)),
                ("has_live_turn", models.BooleanField(default=False)),
                ("may_have_waiting_calls", models.BooleanField(default=False)),
                ("may_have_summary", models.BooleanField(default=False)),
                ("may_have_notes", models.BooleanField(default=False)),
                ("team_version", models.BigIntegerField(default=0)),
                ("member_count", models.IntegerField(default=0)),
                ("agent_paused", models.BooleanField(default=False)),
                ("unread", models.BooleanField(default=False)),
                ("chosen_model", models.CharField(blank=True, default="", max_length=100)),
                ("thread_key", models.CharField(max_length=64, null=True)),
                ("first_kind", chat_scopes.models.KeyField(blank=True, default="", max_length=50)),
                ("orphaned_at", models.DateTimeField(db_index=True, null=True)),
                ("learnt_window", chat_scopes.models.JSONText(null=True)),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
            ],
            options={"verbose_name": "conversation", "verbose_name_plural": "conversations"},
        ),
        migrations.CreateModel(
            name="DayTotal",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("day", models.DateField()),
                ("all_accounts", models.BooleanField(default=False)),
                ("account", chat_scopes.models.KeyField(blank=True, max_length=200)),
                ("figures", models.TextField()),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
                "constraints": [
                    models.UniqueConstraint(fields=("all_accounts", "account", "day"), name="chat_scopes_day")
                ],
            },
        ),
        migrations.CreateModel(
            name="HandOver",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("requested_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("reason", models.CharField(blank=True, max_length=2000)),
                (
                    "conversation",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="hand_over",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "taken_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=chat_scopes.models.cascade_in_batches,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={"abstract": False, "default_permissions": (), "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(max_length=10)),
                ("unread", models.BooleanField(default=False)),
                ("chosen_model", models.CharField(blank=True, default="", max_length=100)),
                ("joined_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={"abstract": False, "default_permissions": (), "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("role", models.CharField(max_length=10)),
                ("status", models.CharField(max_length=20)),
                ("parts", chat_scopes.models.JSONText(default=list)),
                ("text", models.TextField(blank=True)),
                ("folded_text", models.TextField(blank=True, default="")),
                ("folded_lookups", models.TextField(blank=True, default="")),
                ("cards_edition", models.CharField(blank=True, default="", max_length=8)),
                ("version", models.BigIntegerField()),
                ("parent_id", models.BigIntegerField(null=True)),
                ("position", models.IntegerField(null=True)),
                ("left_version", models.BigIntegerField(default=0)),
                ("siblings", chat_scopes.models.JSONText(default=list)),
                ("client_id", models.CharField(blank=True, max_length=64)),
                ("client_key", models.CharField(max_length=64, null=True, unique=True)),
                ("run_key", models.CharField(max_length=64, null=True, unique=True)),
                ("scheduled", models.BooleanField(default=False)),
                ("time_zone", models.CharField(blank=True, default="", max_length=64)),
                ("page", chat_scopes.models.JSONText(null=True)),
                ("is_note", models.BooleanField(default=False)),
                ("may_have_ratings", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True,
                        on_delete=chat_scopes.models.cascade_in_batches,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="chat_scopes.conversation",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AnswerRating",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("rating", models.CharField(max_length=10)),
                ("comment", models.CharField(blank=True, max_length=2000)),
                ("rated_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="ratings",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="ratings", to="chat_scopes.message"
                    ),
                ),
            ],
            options={
                "verbose_name": "rated answer",
                "verbose_name_plural": "rated answers",
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="SignOut",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("recent_until", models.DateTimeField()),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("unsent_since", models.DateTimeField(db_index=True, null=True)),
                ("kind", chat_scopes.models.KeyField(max_length=50)),
                ("scope_key", chat_scopes.models.KeyField(max_length=255)),
                ("from_agent", models.BooleanField(default=False)),
                ("name", models.CharField(max_length=255)),
                ("media_type", models.CharField(max_length=100)),
                ("size", models.BigIntegerField()),
                ("counted_size", models.BigIntegerField(default=0)),
                ("forms", chat_scopes.models.JSONText(default=dict)),
                ("width", models.IntegerField(null=True)),
                ("height", models.IntegerField(null=True)),
                ("image_type", models.CharField(blank=True, max_length=20)),
                ("pages", models.IntegerField(null=True)),
                ("gap", models.CharField(blank=True, default="", max_length=20)),
                ("guessed_encoding", models.CharField(blank=True, default="", max_length=20)),
                ("refused_by", models.CharField(blank=True, max_length=200)),
                (
                    "conversation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MessageFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="file_links", to="chat_scopes.message"
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="message_links",
                        to="chat_scopes.storedfile",
                    ),
                ),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("text", models.TextField()),
                ("still_needed", chat_scopes.models.JSONText(default=list)),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches, related_name="+", to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="summaries",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="chat_scopes.message"
                    ),
                ),
            ],
            options={"abstract": False, "base_manager_name": "objects"},
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True, verbose_name="UUID")),
                ("prompt", models.TextField(verbose_name="prompt")),
                ("time_zone", models.CharField(max_length=64, verbose_name="time zone")),
                ("cron", models.CharField(blank=True, max_length=200)),
                ("run_at", models.BigIntegerField(null=True)),
                ("due_at", models.BigIntegerField(db_index=True, null=True)),
                ("paused", models.BooleanField(default=False, verbose_name="paused")),
                ("pause_reason", chat_scopes.models.ErrorTextField(blank=True, verbose_name="pause reason")),
                ("failures", models.IntegerField(default=0, verbose_name="failures in a row")),
                ("held_by", models.CharField(blank=True, default="", max_length=20)),
                ("held_until", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tasks", to="chat_scopes.conversation"
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=chat_scopes.models.cascade_in_batches,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="owner",
                    ),
                ),
            ],
            options={"verbose_name": "scheduled task", "verbose_name_plural": "scheduled tasks"},
        ),
        migrations.AddField(
            model_name="message",
            name="task",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="messages", to="chat_scopes.task"
            ),
        ),
        migrations.CreateModel(
            name="Turn",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("account", chat_scopes.models.KeyField(blank=True, default="", max_length=200)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("stopped", "Stopped"),
                            ("failed", "Failed"),
                            ("interrupted", "Interrupted"),
                            ("awaiting_approval", "Awaiting Approval"),
                            ("awaiting_answer", "Awaiting Answer"),
                        ],
                        default="pending",
                        max_length=20,
                    ),
                ),
                (
                    "trigger",
                    models.CharField(
                        choices=[
                            ("message", "Message"),
                            ("retry", "Retry"),
                            ("approval", "Approval"),
                            ("continuation", "Continuation"),
                            ("resume", "Resume"),
                        ],
                        max_length=20,
                    ),
                ),
                ("scheduled", models.BooleanField(default=False)),
                ("origin_id", models.BigIntegerField(null=True)),
                ("crashes", models.IntegerField(default=0)),
                ("replaces_id", models.BigIntegerField(null=True)),
                ("opened_version", models.BigIntegerField()),
                ("stop_version", models.BigIntegerField(null=True)),
                ("stop_reason", models.CharField(blank=True, max_length=200)),
                ("steered", models.BooleanField(default=False)),
                ("model", models.CharField(blank=True, default="", max_length=100)),
                ("lease_until", models.DateTimeField()),
                ("draft", chat_scopes.models.JSONText(default=list)),
                ("draft_seq", models.IntegerField(default=0)),
                ("activity", models.CharField(blank=True, default="", max_length=20)),
                ("history", models.TextField(blank=True)),
                ("error_code", models.CharField(blank=True, max_length=20)),
                ("error_message", chat_scopes.models.ErrorTextField(blank=True)),
                ("error_cause", models.TextField(blank=True)),
                ("error_reason", models.CharField(blank=True, default="", max_length=20)),
                ("retry_at", models.BigIntegerField(null=True)),
                ("cut_short", models.CharField(blank=True, default="", max_length=20)),
                ("summarised_through", models.IntegerField(null=True)),
                ("left_out", models.BooleanField(default=False)),
                ("first_text_ms", models.IntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=chat_scopes.models.cascade_in_batches,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="turns", to="chat_scopes.conversation"
                    ),
                ),
                (
                    "live_for",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="live_turn",
                        to="chat_scopes.conversation",
                    ),
                ),
            ],
            options={
                "verbose_name": "turn",
                "verbose_name_plural": "turns",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="message",
            name="turn",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="messages", to="chat_scopes.turn"
            ),
        ),
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("type", models.CharField(max_length=10)),
                ("name", models.CharField(blank=True, max_length=200)),
                ("state", models.CharField(default="running", max_length=20)),
                ("failure", models.CharField(blank=True, max_length=20)),
                ("attempts", models.IntegerField(default=1)),
                ("message_id", models.BigIntegerField(null=True)),
                ("call_id", models.TextField(blank=True)),
                ("input", chat_scopes.models.JSONText(null=True)),
                ("output", chat_scopes.models.JSONText(null=True)),
                ("truncated", models.BooleanField(default=False)),
                ("shortened", models.BooleanField(default=False)),
                ("is_question", models.BooleanField(default=False)),
                ("approved", models.BooleanField(null=True)),
                ("denial_reason", models.CharField(blank=True, default="", max_length=2000)),
                ("approvers", chat_scopes.models.JSONText(null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                ("metadata", chat_scopes.models.JSONText(null=True)),
                ("query", chat_scopes.models.JSONText(null=True)),
                ("batch", chat_scopes.models.JSONText(null=True)),
                ("change_state", models.CharField(blank=True, default="", max_length=20)),
                ("undone_after", models.BigIntegerField(null=True)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                ("estimated", models.BooleanField(default=False)),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "conversation",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="jobs",
                        to="chat_scopes.conversation",
                    ),
                ),
                (
                    "decided_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "turn",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="jobs", to="chat_scopes.turn"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_uuid", models.UUIDField(unique=True)),
                (
                    "account",
                    chat_scopes.models.KeyField(blank=True, default="", max_length=200, verbose_name="account"),
                ),
                ("kind", chat_scopes.models.KeyField(max_length=50, verbose_name="kind")),
                ("scope_key", chat_scopes.models.KeyField(max_length=255, verbose_name="scope key")),
                ("type", models.CharField(max_length=10, verbose_name="type")),
                ("model", chat_scopes.models.KeyField(blank=True, max_length=200, verbose_name="model")),
                ("input_tokens", models.BigIntegerField(verbose_name="input tokens")),
                ("output_tokens", models.BigIntegerField(verbose_name="output tokens")),
                ("cache_read_tokens", models.BigIntegerField(default=0, verbose_name="cache read tokens")),
                ("cache_write_tokens", models.BigIntegerField(default=0, verbose_name="cache write tokens")),
                ("cost", models.DecimalField(decimal_places=10, max_digits=18, null=True, verbose_name="cost")),
                ("estimated", models.BooleanField(default=False, verbose_name="estimated")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="time")),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="user",
                    ),
                ),
            ],
            options={"verbose_name": "usage", "verbose_name_plural": "usage"},
        ),
        migrations.CreateModel(
            name="Overview",
            fields=[],
            options={
                "verbose_name": "Overview",
                "verbose_name_plural": "Overview",
                "proxy": True,
                "default_permissions": (),
                "indexes": [],
                "constraints": [],
            },
            bases=("chat_scopes.usage",),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["kind", "scope_key", "owner", "updated_at"], name="chat_scopes_listing"),
        ),
        migrations.AddIndex(
            model_name="conversation",
            index=models.Index(fields=["owner", "updated_at", "id"], name="chat_scopes_inbox"),
        ),
        migrations.AddIndex(
            model_name="conversation", index=models.Index(fields=["account", "id"], name="chat_scopes_of_account")
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(fields=("thread_key", "kind"), name="chat_scopes_thread"),
        ),
        migrations.AddConstraint(
            model_name="member",
            constraint=models.UniqueConstraint(fields=("conversation", "user"), name="chat_scopes_joined"),
        ),
        migrations.AddConstraint(
            model_name="answerrating",
            constraint=models.UniqueConstraint(fields=("message", "user"), name="chat_scopes_rating"),
        ),
        migrations.AddIndex(
            model_name="storedfile", index=models.Index(fields=["kind", "scope_key"], name="chat_scopes_uploads")
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                fields=["ended_at", "error_code", "error_reason", "first_text_ms", "conversation"],
                name="chat_scopes_endings",
            ),
        ),
        migrations.AddIndex(
            model_name="turn", index=models.Index(fields=["actor", "live_for"], name="chat_scopes_running")
        ),
        migrations.AddIndex(
            model_name="message", index=models.Index(fields=["conversation", "version"], name="chat_scopes_changes")
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(fields=("conversation", "position"), name="chat_scopes_branch"),
        ),
        migrations.AddIndex(
            model_name="job", index=models.Index(fields=["conversation", "id"], name="chat_scopes_activity")
        ),
        migrations.AddIndex(
            model_name="job", index=models.Index(fields=["state", "conversation"], name="chat_scopes_by_state")
        ),
        migrations.AddIndex(
            model_name="usage", index=models.Index(fields=["user", "created_at"], name="chat_scopes_spent")
        ),
        migrations.AddIndex(
            model_name="usage", index=models.Index(fields=["account", "created_at", "cost"], name="chat_scopes_billed")
        ),
        migrations.AddIndex(model_name="usage", index=models.Index(fields=["created_at"], name="chat_scopes_by_day")),
    ]
