"""The shipped files, without a browser."""

import gzip
import re
import shutil

import pytest

from chat_scopes.web import assets
from chat_scopes.web.strings import STRINGS
from tests.js import size


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.setattr(assets, "ROOT", shutil.copytree(assets.ROOT, tmp_path / "static"))
    assets.read.cache_clear()
    yield assets.ROOT
    assets.read.cache_clear()


def test_a_file_is_served_for_good_under_its_hash(client):
    url = assets.bundle().url("views/chat.js")
    plain, packed = client.get(url), client.get(url, headers={"Accept-Encoding": "gzip, br"})
    assert plain.content == gzip.decompress(packed.content) == (assets.ROOT / "views" / "chat.js").read_bytes()
    assert plain["Content-Type"].startswith("text/javascript")
    assert "immutable" in plain["Cache-Control"]
    assert plain["Vary"] == "Accept-Encoding"


@pytest.mark.parametrize("name", ["missing.js", "views", "types.d.ts", "../../assets.py"])
def test_nothing_else_is_served(client, name):
    assert client.get(assets.bundle().url(name)).status_code == 404


def test_a_change_to_one_file_moves_them_all(client, copy, settings):
    settings.DEBUG = True
    old = assets.bundle().url("element.js")
    (copy / "dom.js").write_text("// changed")
    new = assets.bundle().url("element.js")
    assert (client.get(old).status_code, client.get(new).status_code) == (404, 200)


def test_the_stylesheet_holds_the_styles_of_every_view(client):
    served = client.get(assets.bundle().url("chat.css")).content
    assert b"@import" not in served
    parts = list((assets.ROOT / "styles").iterdir())
    assert parts
    assert [part.name for part in parts if part.read_bytes() not in served] == []


def test_the_first_view_fits_its_budget():
    assert size.minified() <= size.BUDGET


def test_the_scripts_and_the_catalogue_have_the_same_strings():
    source = b"".join(assets.bundle().files.values()).decode()
    used = set(re.findall(r'\b(?:t|button|iconButton|textField|ask|download)\("([\w.]+)"', source))
    assert used - set(STRINGS) == set()
    quoted = {*re.findall(r'"(\w+)"', source), *re.findall(r"`(\w+)\.\$\{", source)}
    assert {key.partition(".")[0] for key in STRINGS} - quoted == set()
