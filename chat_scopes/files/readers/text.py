"""Plain text of any kind, and e-mail, whose text is packed in MIME."""

from collections.abc import Iterator
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.parser import BytesHeaderParser
from typing import cast

from chardet import EncodingEra, detect

from .job import Facts, Job, Unusable

HEADER_BYTES = 200_000
SHOWN_HEADERS = ("From", "To", "Cc", "Date", "Subject")


def read(job: Job) -> Facts:
    data = job.path().read_bytes()
    headers = BytesHeaderParser().parsebytes(data[:HEADER_BYTES])
    is_mailbox = headers.get_unixfrom() and b"\nFrom " in data  # It holds many messages, and is read as plain text.
    if "From" in headers and "MIME-Version" in headers and not is_mailbox:
        job.write_text(_mail(message_from_bytes(data, policy=policy.default)))
        return Facts(media_type="message/rfc822")
    text = _decoded(data)
    if not text.strip():
        raise Unusable("blank")
    job.write_text([text.rstrip("\r\n")])
    return Facts(media_type="text/plain")


def _decoded(data: bytes) -> str:
    words = data.replace(b"\x1b[", b"")  # A log's colours would count as binary.
    encoding = detect(words, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(data), prefer_superset=True)["encoding"]
    if encoding is None:
        raise Unusable("unknown")
    return data.decode(encoding, "replace")


def _mail(message: EmailMessage) -> Iterator[str]:
    yield from (f"{name}: {message[name]}" for name in SHOWN_HEADERS if name in message)
    yield ""
    yield from _mail_part(message)


def _mail_part(part: EmailMessage) -> Iterator[str]:
    name, kind = part.get_filename(), part.get_content_type()
    if kind == "message/rfc822":
        yield "[An attached e-mail]"
        yield from _mail(part.get_content())
    elif kind == "multipart/alternative" and (body := part.get_body(("plain", "html"))):
        yield from _mail_part(body)  # type: ignore[arg-type]
    elif part.is_multipart():
        for inner in part.iter_parts():
            yield from _mail_part(inner)  # type: ignore[arg-type]
    elif part.get_content_maintype() == "text":
        yield from [f"[Attached: {name}]"] if name else []
        yield _mail_text(part).rstrip()
    else:
        yield f"[Attached, and not read: {name or kind}]"


def _mail_text(part: EmailMessage) -> str:
    data = cast(bytes, part.get_payload(decode=True))
    try:
        return data.decode(part.get_content_charset("us-ascii"))
    except (LookupError, UnicodeError):  # Many senders name no charset, a wrong one, or one that Python does not know.
        return _decoded(data)
