from django.conf import settings
from openai import AsyncOpenAI, DefaultAsyncHttpxClient

client = AsyncOpenAI(
    base_url=settings.PROVIDER_URL,
    api_key="unused",
    max_retries=0,
    http_client=DefaultAsyncHttpxClient(trust_env=False),
)
