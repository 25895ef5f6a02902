"""The template and the translations keep up with the source. When they do not, run `make messages`."""

import ast
import gettext
import re
import shutil

import pytest
from babel.messages.pofile import read_po

from tests.languages.catalogues import PACKAGE, refresh
from tests.support.process import find_program

TEMPLATE = "locale/django.pot"
CATALOGUES = sorted(PACKAGE.glob("locale/*/LC_MESSAGES/django.po"))
TRANSLATIONS = pytest.mark.parametrize("path", CATALOGUES, ids=lambda path: path.parts[-3])


def messages(path):
    with path.open("rb") as file:
        return {(message.context, message.id): message for message in read_po(file) if message.id}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def placeholders(text):
    return sorted(re.findall(r"%(?:\(\w+\))?.", text))


def test_the_template_has_every_message_of_the_source(tmp_path):
    find_program("xgettext", "gettext")
    copy = shutil.copytree(PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))
    refresh(copy)
    assert set(messages(PACKAGE / TEMPLATE)) == set(messages(copy / TEMPLATE)), "Run `make messages`."


def test_no_message_is_in_an_f_string_where_xgettext_would_miss_it():
    nodes = (node for path in PACKAGE.rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    fields = [ast.unparse(node.value) for node in nodes if isinstance(node, ast.FormattedValue)]
    assert [field for field in fields if re.search(r"\b(_|\w*gettext\w*)\(", field)] == []


@TRANSLATIONS
def test_every_message_is_translated_with_the_same_placeholders(path):
    translated = messages(path)
    assert set(translated) == set(messages(PACKAGE / TEMPLATE)), "Run `make messages`."
    assert [message.id for message in translated.values() if message.fuzzy or not all(forms(message.string))] == []
    for message in translated.values():
        for text in forms(message.string):
            assert placeholders(text) == placeholders(forms(message.id)[-1]), message.id


@TRANSLATIONS
def test_the_compiled_catalogue_is_current(path):
    with path.with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for (context, english), message in messages(path).items():
        english = f"{context}\x04{forms(english)[0]}" if context else forms(english)[0]
        assert compiled.gettext(english) == forms(message.string)[0], "Run `make messages`."
