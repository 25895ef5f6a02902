"""For the test client: has a script answer in place of every LangChain chat model that would call a provider."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch
from uuid import uuid4

from langchain_core.language_models import BaseChatModel, fake_chat_models
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from chat_scopes.values.context import ToolCall

NextStep = Callable[[list[Any]], list[str | ToolCall]]

# Every way to ask a chat model, `invoke` and `batch` included, ends in one of these.
ENTRY_POINTS = ("generate", "agenerate", "stream", "astream")


@contextmanager
def answering_for_all_models(next_step: NextStep) -> Iterator[None]:
    """A graph holds its models inside its nodes, where nothing can replace them. So their base class is patched."""
    scripted = _Scripted(next_step=next_step, cache=False)
    with ExitStack() as patches:
        for name in ENTRY_POINTS:
            patches.enter_context(patch.object(BaseChatModel, name, _redirect(getattr(BaseChatModel, name), scripted)))
        yield


def _redirect(method: Callable[..., Any], scripted: BaseChatModel) -> Callable[..., Any]:
    def redirected(model: BaseChatModel, *args: Any, **kwargs: Any) -> Any:
        is_fake = any(base.__module__ == fake_chat_models.__name__ for base in type(model).__mro__)
        return method(model if is_fake else scripted, *args, **kwargs)

    return redirected


class _Scripted(BaseChatModel):
    next_step: NextStep
    model_name: str = "scripted"

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        step = self.next_step(messages)
        text = "".join(item for item in step if isinstance(item, str))
        calls = [item for item in step if isinstance(item, ToolCall)]
        made = [{"id": f"call_{uuid4().hex}", "name": call.name, "args": call.input} for call in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=made))])
