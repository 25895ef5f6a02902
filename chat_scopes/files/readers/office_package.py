"""The XML parts of a Word, Excel or PowerPoint file, to be read and edited before a library gets them."""

import posixpath
import re
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

from lxml import etree

Element = Any  # One of lxml's, whose class has no public name.

R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
TRUE = ("1", "true", "on")
# Strict OOXML differs from the usual kind in its namespaces.
STRICT = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
USUAL = rb"http://schemas.openxmlformats.org/\1/2006/"


class Package:
    def __init__(self, path: Path) -> None:
        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if name.endswith((".xml", ".rels", ".vml"))]
            self.parts = {name: STRICT.sub(USUAL, archive.read(name)) for name in names}
        self._trees: dict[str, Element] = {}
        self.main = min(self.related("", "officeDocument").values())

    def xml(self, name: str) -> Element:
        """A part's root element. Changes to it are kept."""
        if name not in self._trees:
            self._trees[name] = parse(self.parts[name])
        return self._trees[name]

    def relationships(self, name: str) -> Element:
        folder, file = posixpath.split(name)
        path = posixpath.join(folder, "_rels", f"{file}.rels")
        self.parts.setdefault(
            path, b'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"/>'
        )
        return self.xml(path)

    def related(self, name: str, *types: str) -> dict[str, str]:
        """The parts of these types that a part refers to, by the relationship's id. Missing ones are left out."""
        found = {
            each.get("Id"): posixpath.join("/", posixpath.dirname(name), unquote(each.get("Target")))
            for each in self.relationships(name)
            if each.get("Type", "").rpartition("/")[2] in types
        }
        names = {key: posixpath.normpath(target).lstrip("/") for key, target in found.items()}
        return {key: target for key, target in names.items() if target in self.parts}

    def data(self, name: str) -> bytes:
        """A part with the changes that were made to it."""
        return etree.tostring(self._trees[name]) if name in self._trees else self.parts[name]

    def saved(self) -> bytes:
        return zipped({name: self.data(name) for name in self.parts})


def zipped(parts: dict[str, bytes]) -> bytes:
    with ZipFile(file := BytesIO(), "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def parse(data: bytes, *, leniently: bool = False) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, recover=leniently)
    return etree.fromstring(data, parser)


def words(element: Element) -> str:
    """The text of a comment or a shape, on one line."""
    paragraphs = list(element.iter(f"{A}p")) or [element]
    return " ".join("".join(each.text or "" for each in one.iter("{*}t", "{*}text")) for one in paragraphs).strip()
