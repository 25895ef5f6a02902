"""Tells apart the two causes for which a provider rejects a request."""

import re
from typing import Literal

# A 400 that is about the site's model settings or tools, not about the conversation. Only OpenAI has codes for it.
ABOUT_SETTINGS = re.compile(
    r"(unsupported|unknown)_(parameter|value)|invalid_function_parameters|function_declarations|input_schema"
    r"|temperature|top_[pk]|max_(output_|completion_)?tokens|budget_tokens|thinking_(budget|level)|tool_choice"
)
ABOUT_MEDIA = re.compile(r"image|\bvision|multi-?modal|\bpdf\b", re.IGNORECASE)


def reason_for_rejection(providers_words: str) -> Literal["misconfigured", "refused"]:
    return "misconfigured" if ABOUT_SETTINGS.search(providers_words) else "refused"
