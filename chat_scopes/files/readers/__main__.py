"""Takes a `ReaderJob` as JSON in its one argument, and leaves `Facts`, or the cause of a refusal, in `answer.json`."""

import json
import math
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from .formats import read
from .job import ReaderJob, Unusable


def main() -> None:
    job = ReaderJob(**json.loads(sys.argv[1]))
    _confine(job)
    job.path("answer.json").write_text(json.dumps(_answer(job)))


def _confine(job: ReaderJob) -> None:
    """Cap the memory, and give way to the server. The cap on CPU time ends a reader whose server has died."""
    if sys.platform == "win32":
        return
    import os
    import resource

    os.nice(5)
    seconds = math.ceil(job.max_seconds) * 2
    caps = {resource.RLIMIT_DATA: job.max_memory_bytes, resource.RLIMIT_CPU: seconds, resource.RLIMIT_CORE: 0}
    for name, cap in caps.items():
        with suppress(ValueError):  # The system's own cap is lower.
            resource.setrlimit(name, (cap, cap))


def _answer(job: ReaderJob) -> dict[str, Any]:
    try:
        return asdict(read(job))
    except Unusable as refusal:
        return {"cause": refusal.cause}
    except MemoryError:
        return {"cause": "memory"}
    except ModuleNotFoundError:  # The site's fault, not the file's.
        raise
    except Exception:  # Each library has its own errors for a broken file, and lets Python's through as well.
        return {"cause": "damaged"}


if __name__ == "__main__":
    main()
