"""What the offline model makes of attached files. It reads only text, so that is how chat_scopes gives them to it."""

import json
import re
from dataclasses import dataclass

ATTACHMENT = re.compile(r'<attachment name=(".*") id="\w+">\n((?s:.*?))</attachment>\s*')
# The last line may be a note to the model, as that it cannot see the file or got only its start.
NOTE = re.compile(r"^\[(An image|This PDF|This file|This is only) .*\]\n\Z", re.MULTILINE)
TROUBLE = re.compile(r"\b(error|fatal|critical|exception|traceback|fail(ed|ure)?|warn(ing)?)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Attached:
    name: str
    lines: list[str]

    @property
    def trouble(self) -> list[str]:
        return [line for line in self.lines if TROUBLE.search(line)]


def files_in(prompt: str) -> list[Attached]:
    return [Attached(json.loads(name), NOTE.sub("", text).splitlines()) for name, text in ATTACHMENT.findall(prompt)]
