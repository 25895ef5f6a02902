"""How many bytes of script and style the element's first view loads. A test and the browser benchmark read it."""

import subprocess
import tempfile
from pathlib import Path

from chat_scopes.web import assets
from tests.support.process import missing

BUDGET = 50_000
ESBUILD = Path(__file__).parents[2] / "node_modules" / ".bin" / "esbuild"


def first_view() -> list[str]:
    """The files that the full page loads before it shows anything."""
    return ["chat.css", "page.css", *assets.read().first_view_modules]


def esbuild(*arguments: str, folder: Path) -> None:
    if not ESBUILD.exists():
        missing("esbuild is missing: run `npm install`.")
    subprocess.run([ESBUILD, "--log-level=warning", *arguments], cwd=folder, check=True)


def served() -> int:
    """Each file gzipped, as the package sends it."""
    return sum(len(assets.compress(assets.read().files[name])) for name in first_view())


def minified() -> int:
    """Each file minified and then gzipped. The budget counts this, so that comments and long names cost nothing."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in first_view():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(assets.read().files[name])
        esbuild(*first_view(), "--minify", "--format=esm", "--outdir=minified", folder=folder)
        return sum(len(assets.compress((folder / "minified" / name).read_bytes())) for name in first_view())
