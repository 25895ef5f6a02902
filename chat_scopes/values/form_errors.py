"""Django's `ValidationError` as text for a model."""

from django.core.exceptions import NON_FIELD_ERRORS, ValidationError


def in_sentences(error: ValidationError) -> str:
    """Each message, after the name of its field if it has one."""
    by_field = error.message_dict if hasattr(error, "error_dict") else {NON_FIELD_ERRORS: error.messages}
    return " ".join(
        message if name == NON_FIELD_ERRORS else f"{name}: {message}"
        for name, messages in by_field.items()
        for message in messages
    )
