"""Which language a client is answered in."""

from collections.abc import Iterator

from django.http import HttpRequest
from django.utils import translation


def asked_for(request: HttpRequest) -> str | None:
    """The language that the client named, if the site has it.

    The element names its page's language, which Django cannot tell from a socket's URL, or without `LocaleMiddleware`.
    """
    code = request.GET.get("language") or request.headers.get("X-Chat-Language")
    try:
        return translation.get_supported_language_variant(code.lower()) if code else None
    except LookupError:
        return None


def of_request(request: HttpRequest) -> str | None:
    return asked_for(request) or translation.get_language()


def of_socket(handshake: HttpRequest) -> str:
    """No middleware runs for a socket, so its language cookie and `Accept-Language` are read here."""
    return asked_for(handshake) or translation.get_language_from_request(handshake)


def speaking(language: str | None, pieces: Iterator[str]) -> Iterator[str]:
    """Make each piece of a streamed response in this language. The view has returned by then."""
    while True:
        with translation.override(language):
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece
