"""Facts about a Pydantic AI model, which may be a string, or wrap other models."""

from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

# These settings are passed on as they are, and may hold a key that another provider must not see.
FOR_OWN_PROVIDER_ONLY = {"extra_headers", "extra_body"}


def underlying(model: Model) -> list[Model]:
    """The models that may serve a request to this one."""
    if isinstance(model, FallbackModel):
        return [each for candidate in model.models for each in underlying(candidate)]
    return underlying(model.wrapped) if isinstance(model, WrapperModel) else [model]


def own_model(agent: Any) -> Model | str | None:
    """The agent's model, which a capability may supply. One that is chosen at each step cannot be known here."""
    model = agent.model or agent.root_capability.get_model()
    return model if isinstance(model, Model | str) else None


def provider_of(model: Model | str) -> str:
    return model.partition(":")[0].partition("-")[0] if isinstance(model, str) else underlying(model)[0].system


def is_foreign(model: Model | str, agent: Any) -> bool:
    """Whether the agent has a model of its own, and that is another provider's."""
    own = own_model(agent) if agent else None
    return own is not None and provider_of(own) != provider_of(model)


def name_of(model: Model | str | None, answered: str | None = None) -> str:
    """The name that the provider gave for the model that answered or, before it has, that of the model asked.

    Either is without the provider's prefix.
    """
    asked = model.split(":", 1)[-1] if isinstance(model, str) else underlying(model)[0].model_name if model else ""
    return (answered or asked).removeprefix("models/")
