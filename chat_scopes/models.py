"""The tables. Their queries and transactions are in `chat_scopes.store`."""

from typing import Any, ClassVar, Self, TypeVar
from uuid import uuid4

from django.apps import apps
from django.conf import settings
from django.db import models, router
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from chat_scopes.fields import AccountField as AccountField  # Migrations look for these four here.
from chat_scopes.fields import ErrorTextField as ErrorTextField
from chat_scopes.fields import JSONText as JSONText
from chat_scopes.fields import KeyField as KeyField
from chat_scopes.values import privacy
from chat_scopes.values.context import TokenUsage

USER = settings.AUTH_USER_MODEL

M = TypeVar("M", bound=models.Model)


def database_alias() -> str:
    """The database that holds the chat's tables."""
    return router.db_for_write(Conversation)


def cascade_in_batches(collector: Any, field: Any, rows: Any, using: str) -> None:
    """An `on_delete` that leaves the rows to `upkeep.cascades.forget_owner`. Django would load them all at once.

    That receiver does not act for a migration's models, nor for a copy in another database.
    A page that lists what a deletion takes with it gets one `ChatHistory` for each user in place of the rows.
    """
    if field.model._meta.apps is not apps or using != database_alias():
        models.CASCADE(collector, field, rows, using)
    elif field.model is Conversation:
        collector.collect(ChatHistory.of_owners(rows), source=field.related_model, source_attr="user")


cascade_in_batches.lazy_sub_objs = True  # type: ignore[attr-defined]


class PrimaryManager(models.Manager[M]):
    """Reads from the database that is written to. Locks, leases and versions are useless on a replica that lags."""

    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().using(self._db or database_alias())


class ChatModel(models.Model):
    objects: ClassVar[PrimaryManager[Self]] = PrimaryManager()

    class Meta:
        abstract = True
        base_manager_name = "objects"  # Django follows foreign keys with this manager.


class Conversation(ChatModel):
    uuid = models.UUIDField("UUID", default=uuid4, unique=True)
    owner = models.ForeignKey(USER, cascade_in_batches, related_name="+", verbose_name=_("owner"))
    kind = KeyField(_("kind"), max_length=50)
    scope_key = KeyField(_("scope key"), max_length=255)
    # What `ACCOUNT` gave when the conversation began.
    account = KeyField(_("account"), max_length=200, blank=True, default="")
    title = models.CharField(_("title"), max_length=200, blank=True)
    title_is_custom = models.BooleanField(default=False)
    created_at = models.DateTimeField(_("created"), default=timezone.now)
    updated_at = models.DateTimeField(_("updated"), default=timezone.now)
    # Rises with every change. Changed messages get the new version, so a reader can ask for what is newer than its own.
    version = models.BigIntegerField(default=0)
    # Rises when messages leave the current branch. Readers then reload the conversation.
    epoch = models.IntegerField(default=0)
    # The current branch: its last message, its length, and how many messages at its end are queued.
    head_id = models.BigIntegerField(null=True)
    length = models.IntegerField(default=0)
    queued = models.IntegerField(default=0)
    # These spare the start of a turn three queries. The last two may be true when there is nothing to find.
    has_live_turn = models.BooleanField(default=False)
    may_have_waiting_calls = models.BooleanField(default=False)
    may_have_summary = models.BooleanField(default=False)
    may_have_notes = models.BooleanField(default=False)
    # The version at which its members or its `HandOver` last changed, or 0 if it has never had either.
    team_version = models.BigIntegerField(default=0)
    member_count = models.IntegerField(default=0)
    # Whether it has a `HandOver`. No turn begins while it has.
    agent_paused = models.BooleanField(default=False)
    # The owner's mark. It is set when an answer ends, and cleared when a client has shown the conversation.
    unread = models.BooleanField(default=False)
    chosen_model = models.CharField(max_length=100, blank=True, default="")  # The owner's last choice among `MODELS`.
    # If a client made up its own id for the conversation: a digest of that id, the owner and the scope.
    thread_key = models.CharField(max_length=64, null=True)  # noqa: DJ001
    # If it has been moved to another kind: the kind that it began in, which is part of that digest.
    first_kind = KeyField(max_length=50, blank=True, default="")
    # When upkeep first found that its object has no row.
    orphaned_at = models.DateTimeField(null=True, db_index=True)
    # What a provider's refusal for size has taught: `model`, `tokens`, and `until` in epoch milliseconds.
    learnt_window = JSONText(null=True)

    # Not a column: for whom `store.transcript` reads it. `service.access` sets this.
    reader = privacy.ANY_MEMBER
    # Not a column: its name on its own pages in the admin, for staff who may read its title.
    shown_as = ""

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        constraints = [models.UniqueConstraint(fields=["thread_key", "kind"], name="chat_scopes_thread")]
        indexes = [
            models.Index(fields=["kind", "scope_key", "owner", "updated_at"], name="chat_scopes_listing"),
            models.Index(fields=["owner", "updated_at", "id"], name="chat_scopes_inbox"),
            models.Index(fields=["account", "id"], name="chat_scopes_of_account"),
        ]

    def __str__(self) -> str:
        """Not the title: the admin shows this to staff who may not view conversations, and keeps it in its log."""
        return self.shown_as or str(self.uuid)


class Member(ChatModel):
    """A writer or a reader of someone else's conversation."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="members")
    user = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    role = models.CharField(max_length=10)
    unread = models.BooleanField(default=False)
    chosen_model = models.CharField(max_length=100, blank=True, default="")
    joined_at = models.DateTimeField(default=timezone.now)

    class Meta(ChatModel.Meta):
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["conversation", "user"], name="chat_scopes_joined")]

    def __str__(self) -> str:
        return f"{self.role} {self.user_id}"


class HandOver(ChatModel):
    """A request for a person to answer in the agent's place. It is deleted when the agent is resumed."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, related_name="hand_over")
    requested_by = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    requested_at = models.DateTimeField(default=timezone.now)
    reason = models.CharField(max_length=2000, blank=True)
    taken_by = models.ForeignKey(USER, cascade_in_batches, null=True, related_name="+")  # Null while it waits.

    class Meta(ChatModel.Meta):
        default_permissions = ()

    def __str__(self) -> str:
        return f"hand-over of conversation {self.conversation_id}"


class Turn(ChatModel):
    class Status(models.TextChoices):
        PENDING = "pending"
        RUNNING = "running"
        COMPLETED = "completed"
        STOPPED = "stopped"
        FAILED = "failed"
        INTERRUPTED = "interrupted"
        AWAITING_APPROVAL = "awaiting_approval"
        AWAITING_ANSWER = "awaiting_answer"

    class Trigger(models.TextChoices):
        MESSAGE = "message"
        RETRY = "retry"
        APPROVAL = "approval"  # The user has decided every call and answered every question that waited.
        CONTINUATION = "continuation"
        RESUME = "resume"  # A retry that goes on from the tool calls of a turn that failed.

    uuid = models.UUIDField(default=uuid4, unique=True)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="turns")
    # As whom the agent acts, and who pays.
    actor = models.ForeignKey(USER, cascade_in_batches, related_name="+", db_index=False)
    # The actor's account, if they are not the owner. Otherwise the conversation's pays.
    account = KeyField(max_length=200, blank=True, default="")
    # Null once the turn has ended. It is unique, so a conversation has at most one live turn.
    live_for = models.OneToOneField(Conversation, models.DO_NOTHING, null=True, related_name="live_turn")
    status = models.CharField(max_length=20, choices=Status, default=Status.PENDING)
    trigger = models.CharField(max_length=20, choices=Trigger)
    scheduled = models.BooleanField(default=False)
    # For a turn that follows an approval or a crash: the turn that took the prompt, and the crashes since.
    origin_id = models.BigIntegerField(null=True)
    crashes = models.IntegerField(default=0)
    # The answer that becomes current again if this retry fails.
    replaces_id = models.BigIntegerField(null=True)
    # The conversation's version when the turn began, and when a stop was asked for.
    opened_version = models.BigIntegerField()
    stop_version = models.BigIntegerField(null=True)
    stop_reason = models.CharField(max_length=200, blank=True)
    # It is to give way to the queue once no tool call is under way or, if it has ended, it did.
    steered = models.BooleanField(default=False)
    model = models.CharField(max_length=100, blank=True, default="")  # A name in `MODELS`.
    lease_until = models.DateTimeField()
    # The checkpoint of a streaming answer: its parts as of the batch numbered `draft_seq`.
    draft = JSONText(default=list)
    draft_seq = models.IntegerField(default=0)
    activity = models.CharField(max_length=20, blank=True, default="")
    # The backend's own record of the turn: a `values.memory.State` as JSON.
    history = models.TextField(blank=True)
    error_code = models.CharField(max_length=20, blank=True)
    error_message = ErrorTextField(blank=True)
    error_cause = models.TextField(blank=True)
    error_reason = models.CharField(max_length=20, blank=True, default="")
    retry_at = models.BigIntegerField(null=True)  # Epoch milliseconds.
    cut_short = models.CharField(max_length=20, blank=True, default="")
    # The position of the last message of which the model was given only a summary.
    summarised_through = models.IntegerField(null=True)
    # No summary could be made, so most of those messages were left out.
    left_out = models.BooleanField(default=False)
    first_text_ms = models.IntegerField(null=True)  # From `created_at` to the answer's first text.
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta(ChatModel.Meta):
        verbose_name = _("turn")
        verbose_name_plural = _("turns")
        indexes = [
            # Covers all that the admin's overview reads, so that it never loads a turn's large columns.
            models.Index(
                fields=["ended_at", "error_code", "error_reason", "first_text_ms", "conversation"],
                name="chat_scopes_endings",
            ),
            models.Index(fields=["actor", "live_for"], name="chat_scopes_running"),
        ]

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def paying_account(self) -> str:
        return self.account or self.conversation.account


class Task(ChatModel):
    uuid = models.UUIDField("UUID", default=uuid4, unique=True)
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="tasks")
    # Its runs are this user's prompts.
    owner = models.ForeignKey(USER, cascade_in_batches, related_name="+", verbose_name=_("owner"))
    prompt = models.TextField(_("prompt"))
    time_zone = models.CharField(_("time zone"), max_length=64)
    cron = models.CharField(max_length=200, blank=True)
    # Epoch milliseconds: with USE_TZ off, a datetime column is ambiguous for an hour each autumn.
    run_at = models.BigIntegerField(null=True)
    due_at = models.BigIntegerField(null=True, db_index=True)
    paused = models.BooleanField(_("paused"), default=False)
    pause_reason = ErrorTextField(_("pause reason"), blank=True)
    failures = models.IntegerField(_("failures in a row"), default=0)
    # The code of the refusal that put a due run off, and until when. It applies while `due_at` is still that time.
    held_by = models.CharField(max_length=20, blank=True, default="")
    held_until = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(_("created"), default=timezone.now)

    class Meta:
        verbose_name = _("scheduled task")
        verbose_name_plural = _("scheduled tasks")

    def __str__(self) -> str:
        return str(self.uuid)


class Message(ChatModel):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages", db_index=False)
    turn = models.ForeignKey(Turn, models.CASCADE, null=True, related_name="messages")
    role = models.CharField(max_length=10)
    author = models.ForeignKey(USER, cascade_in_batches, null=True, related_name="+")  # Null for the agent's.
    status = models.CharField(max_length=20)
    parts = JSONText(default=list)
    text = models.TextField(blank=True)  # The text parts, joined. Empty while an answer streams.
    # What a search finds, from `values.searchable`: for any member, and for the turn's actor alone.
    folded_text = models.TextField(blank=True, default="")
    folded_lookups = models.TextField(blank=True, default="")
    # The `rendering.cards.edition` in which a search has added the text of its cards to `folded_lookups`, or "".
    cards_edition = models.CharField(max_length=8, blank=True, default="")
    version = models.BigIntegerField()
    # Messages form a tree. `position` is the index on the current branch, or null on any other branch.
    # `left_version` is when the message left the current branch, which tells the sibling that was shown last.
    parent_id = models.BigIntegerField(null=True)
    position = models.IntegerField(null=True)
    left_version = models.BigIntegerField(default=0)
    siblings = JSONText(default=list)
    client_id = models.CharField(max_length=64, blank=True)
    # A digest of the author and `client_id`, which is unique whatever the database's collation.
    client_key = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001
    # For a message that an AG-UI run added: a digest of the thread and the `runId`, so that the run is done only once.
    run_key = models.CharField(max_length=64, null=True, unique=True)  # noqa: DJ001
    scheduled = models.BooleanField(default=False)
    # For a prompt: the IANA zone of the browser or the task that sent it.
    time_zone = models.CharField(max_length=64, blank=True, default="")
    # For a prompt: the `context` that the host's page sent with it.
    page = JSONText(null=True)
    # A user's message that no turn answers. If it was a prompt that has been skipped, its status is "stopped".
    is_note = models.BooleanField(default=False)
    may_have_ratings = models.BooleanField(default=False)
    task = models.ForeignKey(Task, models.SET_NULL, null=True, related_name="messages")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["conversation", "position"], name="chat_scopes_branch")]
        indexes = [models.Index(fields=["conversation", "version"], name="chat_scopes_changes")]

    def __str__(self) -> str:
        return f"{self.role} message {self.pk}"


class AnswerRating(ChatModel):
    """One member's feedback on one answer. `rating` is "up" or "down"."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="ratings")
    message = models.ForeignKey(Message, models.CASCADE, related_name="ratings")
    user = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    rating = models.CharField(max_length=10)
    comment = models.CharField(max_length=2000, blank=True)
    rated_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta(ChatModel.Meta):
        default_permissions = ()
        verbose_name = _("rated answer")
        verbose_name_plural = _("rated answers")
        constraints = [models.UniqueConstraint(fields=["message", "user"], name="chat_scopes_rating")]

    def __str__(self) -> str:
        return f"rating of message {self.message_id}"


class Job(ChatModel):
    uuid = models.UUIDField(default=uuid4, unique=True)
    # No constraint, here and on Summary: a runner adds these rows while it holds the turn's row. A constraint would
    # make MariaDB lock the conversation next, and deadlock with others, who lock the conversation first.
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="jobs", db_index=False, db_constraint=False
    )
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="jobs")
    type = models.CharField(max_length=10)
    name = models.CharField(max_length=200, blank=True)
    state = models.CharField(max_length=20, default="running")
    failure = models.CharField(max_length=20, blank=True)
    attempts = models.IntegerField(default=1)
    # For a tool call: the message that shows it, the provider's id for it, and what a client may see of it.
    message_id = models.BigIntegerField(null=True)
    call_id = models.TextField(blank=True)
    input = JSONText(null=True)
    output = JSONText(null=True)
    truncated = models.BooleanField(default=False)
    shortened = models.BooleanField(default=False)  # The model got only a part of the result.
    is_question = models.BooleanField(default=False)  # Its `output` is the user's answer.
    approved = models.BooleanField(null=True)
    denial_reason = models.CharField(max_length=2000, blank=True, default="")  # An approver may give one either way.
    # For a call of a tool with `APPROVERS`: the keys, as text, of those whom its part names while it waits.
    approvers = JSONText(null=True)
    decided_by = models.ForeignKey(USER, models.SET_NULL, null=True, related_name="+")
    decided_at = models.DateTimeField(null=True)
    # What the host's tool attached to its request for approval. Only its card and the approved call get it.
    metadata = JSONText(null=True)
    # For a call of `query_data`: its `arguments` before `TOOL_VIEW` and its `time_zone`, from which it is run again.
    query: Any = JSONText(null=True)
    # For a call that changes the site's data: a `values.row_changes.ChangeBatch`, and what has become of it.
    batch: Any = JSONText(null=True)
    change_state = models.CharField(max_length=20, blank=True, default="")
    # The id of the conversation's newest message when the batch was undone. The agent is told with the next prompt.
    undone_after = models.BigIntegerField(null=True)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    estimated = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    # Not a column: what a model request used, on its way to the request's `Usage` row.
    used: TokenUsage | None = None

    class Meta:
        indexes = [
            models.Index(fields=["conversation", "id"], name="chat_scopes_activity"),
            models.Index(fields=["state", "conversation"], name="chat_scopes_by_state"),
        ]

    def __str__(self) -> str:
        return str(self.uuid)


class Summary(ChatModel):
    """What the model is told in `actor`'s turns in place of the branch up to and including `message`."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="summaries", db_constraint=False)
    message = models.ForeignKey(Message, models.CASCADE, related_name="+")
    actor = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    text = models.TextField()
    # The positions of those messages whose files or state later turns still need.
    still_needed = JSONText(default=list)

    def __str__(self) -> str:
        return f"summary {self.pk}"


class StoredFile(ChatModel):
    """A file that a user has uploaded or an agent has given. Messages show it as a part, and name it by `uuid`."""

    uuid = models.UUIDField(default=uuid4, unique=True)
    owner = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="files")
    # Set until a prompt takes the file, which then gets its conversation.
    unsent_since = models.DateTimeField(null=True, db_index=True)
    kind = KeyField(max_length=50)
    scope_key = KeyField(max_length=255)
    from_agent = models.BooleanField(default=False)
    name = models.CharField(max_length=255)
    media_type = models.CharField(max_length=100)
    size = models.BigIntegerField()
    counted_size = models.BigIntegerField(default=0)  # Toward `MAX_STORED_BYTES`.
    # For each `values.file_contents.Form` that it has: `name` in the storage, and `size`.
    forms = JSONText(default=dict)
    # What its reader found, as `files.readers.job.Facts` has it.
    width = models.IntegerField(null=True)
    height = models.IntegerField(null=True)
    image_type = models.CharField(max_length=20, blank=True)
    pages = models.IntegerField(null=True)
    gap = models.CharField(max_length=20, blank=True, default="")  # The name of a notice.
    guessed_encoding = models.CharField(max_length=20, blank=True, default="")
    # The model that has refused it as an image or a document, and is not sent it again.
    refused_by = models.CharField(max_length=200, blank=True)

    class Meta:
        indexes = [models.Index(fields=["kind", "scope_key"], name="chat_scopes_uploads")]

    def __str__(self) -> str:
        return str(self.uuid)


class MessageFile(ChatModel):
    """Says that a message has this file among its parts. The versions of an edited prompt can share one."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="file_links")
    file = models.ForeignKey(StoredFile, models.CASCADE, related_name="message_links")

    def __str__(self) -> str:
        return f"file {self.file_id} of message {self.message_id}"


class Discard(ChatModel):
    """A name in the file storage that no `StoredFile` refers to, and that is to be deleted there."""

    name = KeyField(max_length=255, db_index=True)
    due_at = models.BigIntegerField()  # Epoch milliseconds.
    # The key of the user whose bytes these are, so that an erasure can tell whether any are left.
    owner_key = KeyField(max_length=255, blank=True, default="")

    def __str__(self) -> str:
        return self.name


class FileFolder(ChatModel):
    """A folder that holds files. Only a storage with a relative location has these: it depends on who runs where."""

    path = models.TextField()

    def __str__(self) -> str:
        return self.path


class Usage(ChatModel):
    """Tokens and money spent. It holds no text, and outlives its conversation and its user, so that bills hold."""

    job_uuid = models.UUIDField(unique=True)
    user = models.ForeignKey(USER, models.SET_NULL, null=True, related_name="+", verbose_name=_("user"))
    account = KeyField(_("account"), max_length=200, blank=True, default="")
    kind = KeyField(_("kind"), max_length=50)
    scope_key = KeyField(_("scope key"), max_length=255)
    type = models.CharField(_("type"), max_length=10)
    model = KeyField(_("model"), max_length=200, blank=True)
    input_tokens = models.BigIntegerField(_("input tokens"))
    output_tokens = models.BigIntegerField(_("output tokens"))
    # Both are part of `input_tokens`.
    cache_read_tokens = models.BigIntegerField(_("cache read tokens"), default=0)
    cache_write_tokens = models.BigIntegerField(_("cache write tokens"), default=0)
    # In US dollars, and null where the price is unknown.
    cost = models.DecimalField(_("cost"), max_digits=18, decimal_places=10, null=True)
    estimated = models.BooleanField(_("estimated"), default=False)
    created_at = models.DateTimeField(_("time"), default=timezone.now)

    class Meta:
        verbose_name = verbose_name_plural = _("usage")
        indexes = [
            models.Index(fields=["user", "created_at"], name="chat_scopes_spent"),
            models.Index(fields=["account", "created_at", "cost"], name="chat_scopes_billed"),
            models.Index(fields=["created_at"], name="chat_scopes_by_day"),
        ]

    def __str__(self) -> str:
        return str(self.job_uuid)


class Overview(Usage):
    """Gives the overview a line on the admin's home page, which lists only models."""

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = verbose_name_plural = _("Overview")


class DayTotal(ChatModel):
    """What the admin's overview shows for a day that is over: a row for each account, and one for all of them."""

    day = models.DateField()
    all_accounts = models.BooleanField(default=False)
    account = KeyField(max_length=200, blank=True)
    figures = models.TextField()  # A `values.figures.Figures` as JSON.

    class Meta(ChatModel.Meta):
        constraints = [models.UniqueConstraint(fields=["all_accounts", "account", "day"], name="chat_scopes_day")]

    def __str__(self) -> str:
        return f"totals of {self.day}"


class SignOut(ChatModel):
    """Says for a few seconds that a user has signed out somewhere, so that their sockets are checked at once."""

    user = models.ForeignKey(USER, cascade_in_batches, related_name="+")
    recent_until = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-out of {self.user_id}"


class Probe(ChatModel):
    """The smoke test's request for a sign of life. The process that it is meant for deletes it."""

    class Target(models.TextChoices):
        WORKER = "worker"
        UPKEEP = "upkeep"

    target = models.CharField(max_length=10, choices=Target)

    def __str__(self) -> str:
        return f"probe of the {self.target}"


class Allowance(ChatModel):
    """Counts a user's messages in the current minute. The row is also locked while their other limits are checked."""

    user = models.OneToOneField(USER, cascade_in_batches, primary_key=True, related_name="+")
    resets_at = models.BigIntegerField(default=0)
    used = models.IntegerField(default=0)

    def __str__(self) -> str:
        return f"allowance of {self.pk}"


class ChatHistory(Allowance):
    """Stands for all of a user's conversations on a delete page, so that they are counted and not loaded.

    Django's collector holds only rows, so this borrows the table that has one row for each user.
    """

    conversations = 0

    class Meta:
        proxy = True
        default_permissions = ()
        verbose_name = _("chat history")
        verbose_name_plural = _("chat histories")

    def __str__(self) -> str:
        return ngettext("%d conversation", "%d conversations", self.conversations) % self.conversations

    @classmethod
    def of_owners(cls, conversations: models.QuerySet[Conversation]) -> list[Self]:
        histories = []
        for owner_id, count in conversations.values_list("owner").annotate(models.Count("pk")):
            history = cls(user_id=owner_id)
            history.conversations = count
            histories.append(history)
        return histories
