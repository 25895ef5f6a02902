import json
from datetime import UTC, datetime

from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from chat_scopes import ChatScopeInfo
from tests.site.workshop import generator
from tests.site.workshop.models import Entry
from tests.site.workshop.sdk import client


def strict_policy(get_response):
    def middleware(request):
        response = get_response(request)
        response["Content-Security-Policy"] = "default-src 'self'"
        return response

    return middleware


def budget(user, scope):
    if Entry.objects.filter(author=user.username, text="over budget").exists():
        return datetime(2099, 3, 4, 17, 30, tzinfo=UTC)
    return None


def describe(project, user):
    description = "Ask about the plan, the people or what is due next."
    return ChatScopeInfo(
        id=project.pk, title=project.name, subtitle=f"Project {project.pk}", description=description, status="open"
    )


def anyone(user):
    return True


async def assistant(context):
    """Plays a script if the prompt names one, and else tells the page's context."""
    if "script-" not in context.prompt:
        yield f"`{json.dumps(context.page)}`"
        return
    async for event in generator.answer(context):
        yield event


def models(project, user):
    provider = OpenAIProvider(openai_client=client)
    labels = {"quick": "Quick", "deep": "Deep <think>"}
    return {name: {"LLM": OpenAIChatModel(name, provider=provider), "LABEL": label} for name, label in labels.items()}
