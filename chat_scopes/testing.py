"""For a host's own tests: a scripted model, and a client that needs no key and no server."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, asynccontextmanager, contextmanager
from importlib.util import find_spec
from typing import Any, TypeVar
from uuid import UUID

from asgiref.sync import async_to_sync, sync_to_async
from django.db.models import Model
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models import override_allow_model_requests
from pydantic_ai.models.function import AgentInfo, DeltaToolCall, FunctionModel
from pydantic_ai.models.test import TestModel

from chat_scopes import service
from chat_scopes.backends import executors
from chat_scopes.models import Turn
from chat_scopes.policy.scopes import kind_of
from chat_scopes.runtime import process
from chat_scopes.runtime.pools import Pools
from chat_scopes.runtime.runner import Runner
from chat_scopes.service.file_transfers import download
from chat_scopes.values.context import ToolCall, TurnContext
from chat_scopes.values.file_contents import File
from chat_scopes.values.shapes import ChatMessage, FilePart

__all__ = ["ChatClient", "ScriptedModel", "call"]

T = TypeVar("T")


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """A step in which the model calls one of the agent's tools."""
    return ToolCall(id="", name=tool, input=arguments)


class ScriptedModel(FunctionModel):
    """Answers each request with its next step: text, a `call`, a list of those, or an exception to raise."""

    def __init__(self, *steps: str | ToolCall | list[str | ToolCall] | Exception) -> None:
        super().__init__(self._aside, stream_function=self._stream, model_name="scripted")
        self.steps = list(steps)
        self.requests: list[list[Any]] = []
        self._answers_turns = False

    async def _aside(self, messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
        """A request that is not streamed. It takes a step only if this model was made for a sub-agent."""
        if self._answers_turns or messages[-1].run_id is None:  # A title or a summary belongs to no agent's run.
            return ModelResponse([TextPart("Scripted")])
        step = self._next_step(messages)
        return ModelResponse([TextPart(x) if isinstance(x, str) else ToolCallPart(x.name, x.input) for x in step])

    async def _stream(self, messages: list[ModelMessage], info: AgentInfo) -> AsyncIterator[Any]:
        self._answers_turns = True
        for index, item in enumerate(self._next_step(messages)):
            yield item if isinstance(item, str) else {index: DeltaToolCall(item.name, json.dumps(item.input))}

    def _next_step(self, messages: list[Any]) -> list[str | ToolCall]:
        self.requests.append(list(messages))
        if not self.steps:
            raise AssertionError(f"The script has no step for model request {len(self.requests)}.")
        step = self.steps.pop(0)
        if isinstance(step, Exception):
            raise step
        return step if isinstance(step, list) else [step]


class ChatClient:
    """One user's conversation about one scope. Turns run to their end on the test's own thread and connection."""

    def __init__(self, user: Any, scope: Model | None = None, *, kind: str | None = None, model: Any = None) -> None:
        """`model` stands in for the kind's own, while the agent's tools and instructions stay real."""
        self.user, self.scope, self.kind, self.model = user, scope, kind, model
        if scope is None:
            self.kind = kind_of(None, kind).name
        self.conversation_id: UUID | None = None

    @property
    def messages(self) -> list[ChatMessage]:
        return service.replay(self.user, self.conversation_id).results if self.conversation_id else []

    def ask(
        self,
        content: str = "",
        *,
        context: dict[str, Any] | None = None,
        files: Sequence[File] = (),
        model: str | None = None,
    ) -> ChatMessage:
        """Returns the answer. Raises `Refused` as the service does, and `AssertionError` if the turn fails.

        `model` is a name in `MODELS`.
        """

        def send() -> None:
            where: dict[str, Any] = {"scope": self.scope, "kind": self.kind, "conversation_id": self.conversation_id}
            ids = [
                service.upload(self.user, file.name, file.data, scope=self.scope, kind=self.kind).id for file in files
            ]
            sent = service.send(self.user, content, context=context, files=ids, model=model, **where)
            self.conversation_id = sent.conversation_id

        return self._answer(send)

    def download(self, file: FilePart) -> bytes:
        """The bytes of a prompt's or an answer's file."""
        with download(self.user, file["id"]).content as content:
            return content.read()

    def retry(self, *, repeat: bool = False, model: str | None = None) -> ChatMessage:
        return self._answer(lambda: service.retry(self.user, self.conversation_id or "", repeat=repeat, model=model))

    def edit(self, message_id: int, content: str) -> ChatMessage:
        return self._answer(lambda: service.edit(self.user, self.conversation_id or "", message_id, content))

    def continue_answer(self, *, repeat: bool = False) -> ChatMessage:
        return self._answer(lambda: service.continue_answer(self.user, self.conversation_id or "", repeat=repeat))

    def decide(self, approved: bool, reason: str = "", *, by: Any = None) -> ChatMessage:
        """Approve or deny the first call that waits. `by` is a user among its `APPROVERS`."""
        call_id = self._first_waiting("awaiting_approval", "No tool call is waiting for approval.")
        return self._answer(
            lambda: service.decide(by or self.user, self.conversation_id or "", call_id, approved, reason=reason)
        )

    def answer(self, text: str) -> ChatMessage:
        """Answer the first question that waits."""
        call_id = self._first_waiting("awaiting_answer", "No question is waiting for an answer.")
        return self._answer(lambda: service.answer(self.user, self.conversation_id or "", call_id, text))

    def _first_waiting(self, state: str, complaint: str) -> str:
        for part in self._last_taken().parts:
            if part["type"] == "tool" and part["state"] == state and part["approved"] is None:
                return part["toolCallId"]
        raise AssertionError(complaint)

    def _answer(self, start: Callable[[], object]) -> ChatMessage:
        runtime = _TestRuntime(self.model)
        with process.using(runtime), _no_other_models(self.model):
            start()
            turns = Turn.objects.filter(conversation__uuid=self.conversation_id or "")
            while turn := turns.filter(status=Turn.Status.PENDING).first():
                async_to_sync(runtime.runner.claim_and_run)(turn.pk)
                if failed := turns.filter(pk=turn.pk, status=Turn.Status.FAILED).first():
                    raise AssertionError(f"The turn failed: {failed.error_message}\n\n{failed.error_cause}")
        return self._last_taken()

    def _last_taken(self) -> ChatMessage:
        return next(message for message in reversed(self.messages) if message.status != "queued" and message.to_agent)


@contextmanager
def _no_other_models(model: Any) -> Iterator[None]:
    """While a stand-in answers, no model of a sub-agent or a graph may call its provider."""
    with ExitStack() as stack:
        if isinstance(model, FunctionModel | TestModel):
            stack.enter_context(override_allow_model_requests(False))
            if find_spec("langchain_core"):
                from chat_scopes.backends.langgraph.scripted_models import answering_for_all_models

                script = model if isinstance(model, ScriptedModel) else ScriptedModel()
                stack.enter_context(answering_for_all_models(script._next_step))
        yield


class _TestRuntime(process.Runtime):
    """Uses no thread of its own, since the rows of a `TestCase` are visible only to the test's connection."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.bus, self.pools = process.current().bus, _CallingThread(self.limiter)
        self.runner = _ManualRunner(self, model)


class _CallingThread(Pools):
    async def run(self, pool: Executor, work: Callable[[], T]) -> T:
        return await sync_to_async(work)()

    @asynccontextmanager
    async def for_agent_of(self, user_id: Any) -> AsyncIterator[None]:
        executors.tools_share_the_stores_thread.set(True)  # For the agent's task alone.
        with executors.through_asgiref():
            yield


class _ManualRunner(Runner):
    """Leaves every turn pending, for `ChatClient` to run."""

    def __init__(self, runtime: process.Runtime, model: Any) -> None:
        super().__init__(runtime.loop, runtime.pools, runtime.bus, runtime.is_short_lived)
        self._model = model

    def can_claim(self) -> bool:
        return False

    def dispatch(self, turn_id: int) -> None:
        pass

    def choose_model(self, context: TurnContext, picked: Any = None) -> Any:
        return self._model or super().choose_model(context, picked)
