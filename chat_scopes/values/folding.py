"""Folds text for search, so that spellings which a reader takes for the same word become the same string.

Folding is done here and not by the database, because the three databases disagree about case and about Unicode.
Messages are stored folded, so a change to `fold` needs a migration that folds them again.
"""

import re
from bisect import bisect_left
from unicodedata import normalize

from chat_scopes.values.text import storable

MAX_QUERY_CHARACTERS = 200
MAX_QUERY_WORDS = 10

# Soft hyphens, joiners, direction marks and variation selectors.
INVISIBLE = r"[\u00ad\u034f\u061c\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]"
# The vowel points of Hebrew and Arabic, and the stroke that stretches an Arabic word. Most writers leave them out.
OPTIONAL = r"[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0640\u064b-\u0652\u0670]"
# Marks that come and go with case: Greek capitals are written without accents, and Turkish İ leaves a dot on its i.
OF_CASE = r"(?<=[\u03b1-\u03c9])[\u0300-\u0345]+|(?<=i)\u0307"
IGNORED = re.compile(f"{INVISIBLE}|{OPTIONAL}|{OF_CASE}")
# Models write typographic dashes and quotes, and keyboards the plain ones. The capital of the dotless i is the usual I.
PLAIN_FORMS = {
    "-": "\u058a\u05be\u2010\u2012\u2013\u2014\u2015\u2043\u2212",
    "'": "\u02bc\u2018\u2019\u201a\u201b\u2032",
    '"': "\u201c\u201d\u201e\u201f",
    "i": "\u0131",
}
TO_PLAIN = {ord(form): plain for plain, forms in PLAIN_FORMS.items() for form in forms}
# The backslash with which Markdown escapes a character that codes are made of, as in ERR\_4471.
ESCAPE = re.compile(r"\\+(?=[-_*#|])")

# What stands around a word in a sentence, and is no part of what is sought.
AROUND = "\"'`*()[]{}<>\u2018\u2019\u201a\u201c\u201d\u201e«»\u2039\u203a「」『』【】《》\uff08\uff09¿¡"
AFTER = ".,;:!?…。、\uff0c\uff1a\uff1b\uff01\uff1f،؛؟।"


def fold(text: str) -> str:
    """Remove differences of case, of Unicode form, width and punctuation's shape. Accents stay: "año" is not "ano"."""
    text = ESCAPE.sub("", text)
    if text.isascii():
        return text.lower()
    bare = IGNORED.sub("", normalize("NFKD", text).casefold())
    return normalize("NFC", bare.translate(TO_PLAIN))


def query_words(query: str) -> list[str]:
    """The words of a search, without the punctuation around them. A search of nothing else is taken as typed."""
    typed = storable(query[:MAX_QUERY_CHARACTERS]).split()
    bare = [word for each in typed if (word := each.lstrip(AROUND).rstrip(AROUND + AFTER))]
    return (bare or typed)[:MAX_QUERY_WORDS]


def folded_words(query: str) -> list[str]:
    return fold(" ".join(query_words(query))).split()


def find(text: str, word: str) -> int | None:
    """Where in the text a folded word first starts. Folding changes lengths, so its own offsets are of no use."""
    offset = fold(text).find(word)
    if offset < 0:
        return None
    return bisect_left(range(len(text)), offset + 1, key=lambda index: len(fold(text[: index + 1])))
