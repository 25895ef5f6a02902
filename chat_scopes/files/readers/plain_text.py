"""Plain text of any kind, web pages, and e-mail, whose text is packed in MIME."""

import re
from collections.abc import Iterator
from dataclasses import replace
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.parser import BytesHeaderParser
from typing import cast

from chardet import detect

from . import marks
from .job import Facts, ReaderJob, Unusable

HEADER_BYTES = 200_000
SHOWN_HEADERS = ("From", "To", "Cc", "Date", "Subject")
BODIES = ("text/plain", "text/html")
WEB_PAGE = re.compile(r"(\s|<\?xml[^>]*>|<!--.*?-->)*+<(!doctype html|html|head|body)[\s>]", re.DOTALL | re.IGNORECASE)
BLANK_PAGE = re.compile(r"(\s|<!--.*?-->|</?(!doctype|html|head|meta|body)\b[^>]*>)*+", re.DOTALL | re.IGNORECASE)
DECLARED = re.compile(rb"<meta[^>]{1,200}charset\s*=|<\?xml[^>]{1,200}encoding\s*=", re.IGNORECASE)
TEMPLATE_TAG = re.compile(r"\{%.*%\}")
CODE = re.compile(r"(`+).*?\1", re.DOTALL)  # A page may quote a template.
# A log's colours, and the NULs that a crash leaves in it, would count as binary. UTF-16 needs them taken in pairs.
NOT_WORDS = re.compile(rb"\x1b\[|\0{8}(?:\0\0)*")
NULS = re.compile("\0\0\0\0+")

UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
OTHER_SCRIPTS = ["cp932", "euc-jp", "iso-2022-jp", "gb18030", "big5", "cp949", "cp874"]
OTHER_SCRIPTS += ["cp1251", "koi8-r", "koi8-u", "cp1253", "cp1255", "cp1256"]
# A few words do not tell the encodings of the Latin script apart, so only those of the user's language take part.
LATIN = {
    **dict.fromkeys(("bs", "cs", "hr", "hu", "pl", "ro", "sk", "sl", "sq", "sr"), ("cp1250", "iso-8859-2")),
    **dict.fromkeys(("et", "lt", "lv"), ("cp1257",)),
    **dict.fromkeys(("az", "tr"), ("cp1254",)),
    "vi": ("cp1258",),
}
WESTERN = ("cp1252",)


def read(job: ReaderJob) -> Facts:
    data, decoder = job.path().read_bytes(), Decoder(job.language)
    if not data.strip(b"\0"):
        raise Unusable("blank")
    headers = BytesHeaderParser().parsebytes(data[:HEADER_BYTES])
    is_mailbox = headers.get_unixfrom() and b"\nFrom " in data  # It holds many messages, and is read as plain text.
    if "From" in headers and "MIME-Version" in headers and not is_mailbox:
        facts = job.write_text(_mail(message_from_bytes(data, policy=policy.default), decoder), "message/rfc822")
    else:
        text = decoder.decode(data)
        facts = job.write_text([_page(text) if WEB_PAGE.match(text) else text.rstrip("\r\n")], "text/plain")
    return replace(facts, guessed_encoding=decoder.guessed)


class Decoder:
    """Turns bytes into text, and remembers the encoding if that was a guess."""

    def __init__(self, language: str) -> None:
        self.guessed = ""
        self._latin = LATIN.get(language.partition("-")[0], WESTERN)

    def decode(self, data: bytes) -> str:
        words = NOT_WORDS.sub(b"", data) if b"\0" in data or b"\x1b" in data else data
        # chardet follows what a page or an XML file declares, unless that is ruled out here.
        candidates = None if DECLARED.search(data, 0, 4096) else [*UNICODE, *OTHER_SCRIPTS, *self._latin]
        found = detect(words, include_encodings=candidates, max_bytes=len(data), no_match_encoding=self._latin[0])
        if (encoding := found["encoding"]) is None:
            raise Unusable("unknown")
        if encoding.lower() not in UNICODE:
            self.guessed = encoding
        return NULS.sub("[A run of NUL characters]", data.decode(encoding, "replace"))


def _page(source: str) -> str:
    """A template, or a page that shows nothing without its scripts, is of use only as source."""
    from . import web_page  # Its libraries are slow to import, and most text is no page.

    shown = web_page.text(source)
    is_template = TEMPLATE_TAG.search(CODE.sub("", shown))
    return source if is_template or not shown else f"[A web page, without its markup]\n{shown}"


def _mail(message: EmailMessage, decoder: Decoder) -> Iterator[str]:
    yield from (f"{name}: {message[name]}" for name in SHOWN_HEADERS if name in message)
    yield ""
    yield from _mail_part(message, decoder)


def _mail_part(part: EmailMessage, decoder: Decoder) -> Iterator[str]:
    name, kind = part.get_filename(), part.get_content_type()
    if kind == "message/rfc822":
        yield "[An attached e-mail]"
        yield from _mail(part.get_content(), decoder)
    elif kind == "multipart/alternative":
        # A mail program shows the last form, which has the colours and the pictures, and any invitation beside it.
        forms = [each for each in part.iter_parts() if each.get_content_type() in BODIES or each.is_multipart()]
        texts = (list(_mail_part(each, decoder)) for each in reversed(forms))
        yield from next(filter(any, texts), [])  # Some senders leave a form empty.
        for inner in part.iter_parts():
            if inner.get_content_type() == "text/calendar":
                yield from _mail_part(inner, decoder)  # type: ignore[arg-type]
    elif part.is_multipart():
        for inner in part.iter_parts():
            if inner.get_content_type() != "text/css" or inner.is_attachment():  # A page that is saved as MHTML.
                yield from _mail_part(inner, decoder)  # type: ignore[arg-type]
    elif part.get_content_maintype() == "text":
        yield from [f"[Attached: {name}]"] if name else []
        text = _mail_text(part, decoder).rstrip()
        if kind != "text/html":
            yield text
        elif not BLANK_PAGE.fullmatch(text):
            yield _page(text)
    else:
        yield marks.unread(f"An attached file ({name or kind})")


def _mail_text(part: EmailMessage, decoder: Decoder) -> str:
    data = cast(bytes, part.get_payload(decode=True))
    try:
        return data.decode(part.get_content_charset("us-ascii"))
    except (LookupError, UnicodeError):  # Many senders name no charset, a wrong one, or one that Python does not know.
        return decoder.decode(data)
