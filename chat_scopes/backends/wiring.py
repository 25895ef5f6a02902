"""Builds a kind's backend and plain models from its settings.

Importing Pydantic AI takes seconds, so it is imported only once a kind needs it, and never while a prompt is stored.
"""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import isasyncgenfunction
from typing import Any

from django.utils.module_loading import import_string

from chat_scopes.backends.base import AgentBackend, PlainModel
from chat_scopes.backends.generator import GeneratorBackend
from chat_scopes.backends.refitting import Refitting
from chat_scopes.conf import KindSettings, conf
from chat_scopes.values.context import TurnContext


@dataclass(frozen=True, kw_only=True)
class Wiring:
    backend: AgentBackend
    title_model: PlainModel | None
    summary_model: PlainModel | None
    model: PlainModel | None = None  # The one that answers. A generator or a graph chooses its own.


def wire(settings: KindSettings, chosen_model: Any = None, context: TurnContext | None = None) -> Wiring:
    """`chosen_model`, from `LLM_FOR` or `MODELS`, takes the place of every other model."""
    agent = import_string(settings.AGENT) if settings.AGENT else None
    if isasyncgenfunction(agent):
        plain = _plain(chosen_model or conf().TITLE_LLM, None, context)
        return Wiring(backend=Refitting(GeneratorBackend(agent), plain), title_model=plain, summary_model=plain)
    if is_graph(agent):
        from chat_scopes.backends.langgraph.backend import LangGraphBackend

        plain = _plain(chosen_model or conf().TITLE_LLM, None, context)
        return Wiring(backend=LangGraphBackend(agent, plain), title_model=plain, summary_model=plain)

    from chat_scopes.backends.pydantic_ai.backend import PydanticBackend
    from chat_scopes.backends.pydantic_ai.field_agent import FieldBackend, field_agent
    from chat_scopes.backends.pydantic_ai.model_facts import own_model

    backend = PydanticBackend if agent else partial(FieldBackend, settings=settings)
    agent = agent or field_agent(settings.LLM)
    summary_model = _plain(chosen_model or own_model(agent) or conf().TITLE_LLM, agent, context)
    return Wiring(
        backend=backend(agent, chosen_model, summary_model),
        title_model=_plain(chosen_model or conf().TITLE_LLM or own_model(agent), agent, context),
        summary_model=summary_model,
        model=_plain(chosen_model or own_model(agent), agent, context),
    )


def name_of_writer(offered: Mapping[str, Any], chosen: str, reported: Collection[str]) -> str:
    """Which of `MODELS` a generator or a graph has called, going by the models in its usage, or "" if none.

    Providers add a version to a name. One name may also be part of another, so the longest that fits counts.
    """
    from chat_scopes.backends.pydantic_ai.model_facts import name_of

    asked = {name: name_of(llm).removesuffix("-latest") for name, llm in offered.items()}
    used = {max((each for each in asked.values() if each in model), key=len, default=None) for model in reported}
    return next((name for name in (chosen, *offered) if asked[name] in used), "")


def may_have_title_model(settings: KindSettings) -> bool:
    return bool(conf().TITLE_LLM or settings.LLM_FOR or settings.MODELS) or not calls_its_own_model(settings)


def calls_its_own_model(settings: KindSettings) -> bool:
    agent = import_string(settings.AGENT) if settings.AGENT else None
    return isasyncgenfunction(agent) or is_graph(agent)


def is_graph(agent: Any) -> bool:
    """LangGraph is an extra. If the agent is a compiled graph, the host has imported it."""
    pregel = sys.modules.get("langgraph.pregel")
    return pregel is not None and isinstance(agent, pregel.Pregel)


def problem_with_graph(agent: Any) -> str | None:
    from chat_scopes.backends.langgraph.backend import problem_with

    return problem_with(agent)


def can_hold_for_approval(agent: Any, tool: str) -> bool:
    """Whether every call of this tool is sure to wait for approval. Nobody can tell that of a generator."""
    if is_graph(agent):
        from chat_scopes.backends.langgraph.structure import Structure

        return Structure(agent).asks_before(tool)
    return not isasyncgenfunction(agent)


def _plain(model: Any, agent: Any, context: TurnContext | None) -> PlainModel | None:
    if model is None:
        return None
    from chat_scopes.backends.pydantic_ai.plain_model import PydanticPlainModel

    return PydanticPlainModel(model, agent, context)
