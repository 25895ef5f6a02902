import time

PATIENCE = 30
"""Seconds that a test waits for what must happen. Only a failing test uses them up."""


def eventually(check, timeout=PATIENCE):
    """Poll until `check()` is true, and return its value."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {value!r} after {timeout} s")
        time.sleep(pause := min(pause * 2, 0.05))
    return value
