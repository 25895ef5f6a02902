"""The `CHAT_SCOPES` setting, typed."""

from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal

from django.conf import settings
from django.core.signals import setting_changed
from django.dispatch import receiver
from django.utils.functional import Promise
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
)


def is_wording(value: Any) -> bool:
    """Whether this is text for people. A `gettext_lazy` string is left as it is, for each reader's language."""
    return isinstance(value, Promise) or (isinstance(value, str) and bool(value.strip()))


def _wording(value: Any) -> Any:
    if not is_wording(value):
        raise ValueError("give text that is not blank")
    return value


def _starters(value: Any) -> Any:
    if not (isinstance(value, str) or (isinstance(value, list | tuple) and all(map(is_wording, value)))):
        raise ValueError("give a list of prompts that are not blank, or the dotted path of a function")
    return value


def _llm(value: Any) -> Any:
    """A `Model` is known by a method, since importing Pydantic AI takes seconds."""
    if not (value.strip() if isinstance(value, str) else hasattr(value, "request_stream")):
        raise ValueError('give a string such as "openai:gpt-5", or a Pydantic AI Model')
    return value


def _models(value: Any) -> Any:
    return value if isinstance(value, str) else MODEL_CHOICES.validate_python(value)


Wording = Annotated[str | Promise, PlainValidator(_wording)]
Dollars = Annotated[Decimal, Field(ge=0)]


class Price(BaseModel):
    """For a million tokens. Cached tokens cost as much as other input, unless they have a price of their own."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    INPUT: Dollars
    OUTPUT: Dollars
    CACHE_READ: Dollars | None = None
    CACHE_WRITE: Dollars | None = None


MEGABYTE = 1024 * 1024


class ToolSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    LABEL: Wording | None = None
    TEMPLATE: str | None = None
    APPROVERS: str | None = None


class ModelChoice(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    LLM: Annotated[Any, PlainValidator(_llm)]
    LABEL: Wording | None = None


MODEL_CHOICES = TypeAdapter(dict[Annotated[str, Field(min_length=1, max_length=100)], ModelChoice])


class DeleteSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    ACCESS: str


class SaveSettings(DeleteSettings):
    FORM: str | None = None


class TableSettings(BaseModel):
    """Without `ADMIN`, the system checks require `ACCESS` and `FIELDS`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    MODEL: str
    ACCESS: str | None = None
    FIELDS: list[str] | None = None
    DESCRIPTION: Wording | None = None
    CHANGE: SaveSettings | None = None
    ADD: SaveSettings | None = None
    DELETE: DeleteSettings | None = None
    ADMIN: bool = False


class KindSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    MODEL: str | None = None
    ACCESS: str
    AGENT: str | None = None
    LLM: str | None = None
    FIELDS: list[str] | None = None
    INSTRUCTIONS: str = ""
    LABEL: Wording | None = None
    STARTERS: Annotated[str | list[str | Promise], PlainValidator(_starters)] = []
    INFO: str | None = None
    SEARCH: list[str] = []
    LLM_FOR: str | None = None
    MODELS: Annotated[str | dict[str, ModelChoice], PlainValidator(_models)] = {}
    TOOL_VIEW: str | None = None
    ATTACHMENTS: bool = False
    TOOLS: dict[str, ToolSettings] = {}
    DATA: dict[str, TableSettings] = {}
    SHARE_WITH: str | None = None
    HAND_OVER_TO: str | None = None

    def approvers_of(self, tool: str) -> str | None:
        return self.TOOLS[tool].APPROVERS if tool in self.TOOLS else None


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    SCOPES: dict[str, KindSettings] = {}
    AUTHENTICATE: str | None = None
    TURN_WRAPPER: str | None = None
    THREAD_WRAPPER: str | None = None
    BUDGET: str | None = None
    ACCOUNT: str | None = None
    ADMIN_ACCOUNTS: str | None = None
    PRICES: dict[str, Price] = {}
    TITLE_LLM: str | None = None
    RENDERER: Literal["markdown-it", "python-markdown"] = "markdown-it"
    MARKDOWN_EXTENSIONS: list[str] = []
    LINK_PREFIXES: list[str] = []
    CARD_STYLESHEET: str | None = None

    RUNNER: Literal["inline", "celery", "tasks"] = "inline"
    UPKEEP: bool = True
    LEASE_SECONDS: PositiveFloat = 30
    MAX_CONTINUATIONS: NonNegativeInt = 2
    TOOL_THREADS: PositiveInt = 10
    SERVICE_THREADS: PositiveInt = 4
    RETENTION_DAYS: Annotated[int, Field(ge=1, le=36_500)] | None = None

    MAX_MESSAGE_CHARACTERS: PositiveInt = 100_000
    MAX_ANSWER_CHARACTERS: PositiveInt = 1_000_000
    MAX_REQUEST_BYTES: PositiveInt = 50_000_000
    MAX_SOCKETS: PositiveInt = 200
    MAX_READS_PER_SECOND: PositiveInt = 20
    MAX_MESSAGES_PER_MINUTE: PositiveInt = 60
    MAX_QUEUED_MESSAGES: PositiveInt = 20
    MAX_RUNNING_TURNS: PositiveInt = 10
    MAX_TURN_SECONDS: PositiveFloat = 900
    MAX_SILENCE_SECONDS: PositiveFloat = 300
    MAX_TOOL_CHARACTERS: PositiveInt = 20_000
    MAX_HIGHLIGHT_CHARACTERS: NonNegativeInt = 40_000
    MAX_QUERY_ROWS: PositiveInt = 1000
    MAX_QUERY_SECONDS: PositiveFloat = 10

    MAX_TOKENS_PER_DAY: NonNegativeInt | None = 50_000_000
    MAX_COST_PER_DAY: Dollars | None = None
    MAX_COST_PER_MONTH: Dollars | None = None
    MAX_ACCOUNT_COST_PER_DAY: Dollars | None = None
    MAX_ACCOUNT_COST_PER_MONTH: Dollars | None = None
    MAX_MODEL_REQUESTS: PositiveInt = 50
    MAX_MODEL_RETRIES: NonNegativeInt = 3
    MAX_TOOL_CALLS: NonNegativeInt = 200
    CONTEXT_TOKENS: PositiveInt = 100_000
    CONTEXT_MESSAGES: PositiveInt = 200

    FILE_STORAGE: str = "default"
    MAX_FILE_BYTES: PositiveInt = 20 * MEGABYTE
    MAX_FILES_PER_MESSAGE: PositiveInt = 20
    MAX_STORED_BYTES: PositiveInt = 2048 * MEGABYTE
    MAX_IMAGE_PIXELS: PositiveInt = 120_000_000
    MAX_FILE_PAGES: PositiveInt = 3000
    MAX_UNPACKED_BYTES: PositiveInt = 250 * MEGABYTE
    MAX_READER_BYTES: PositiveInt = 1024 * MEGABYTE
    MAX_READER_SECONDS: PositiveFloat = 30
    UNSENT_FILE_HOURS: PositiveFloat = 72
    CONTEXT_IMAGES: NonNegativeInt = 20

    MAX_TASKS: NonNegativeInt = 20
    MAX_RUNNING_TASKS: PositiveInt = 50
    MIN_TASK_INTERVAL_SECONDS: NonNegativeInt = 900
    MAX_TASK_FAILURES: PositiveInt = 3

    @property
    def limits_account_cost(self) -> bool:
        return self.MAX_ACCOUNT_COST_PER_DAY is not None or self.MAX_ACCOUNT_COST_PER_MONTH is not None

    @property
    def limits_cost(self) -> bool:
        return self.MAX_COST_PER_DAY is not None or self.MAX_COST_PER_MONTH is not None or self.limits_account_cost

    @property
    def has_budget(self) -> bool:
        return self.MAX_TOKENS_PER_DAY is not None or self.limits_cost or bool(self.BUDGET)


@cache
def conf() -> Settings:
    return Settings.model_validate(getattr(settings, "CHAT_SCOPES", {}))


@receiver(setting_changed)
def forget(*, setting: str, **kwargs: Any) -> None:
    if setting == "CHAT_SCOPES":
        conf.cache_clear()
