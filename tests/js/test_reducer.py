import subprocess
from pathlib import Path

from tests.support.process import find_program


def test_the_reducer_holds_its_properties():
    command = [find_program("node", "nodejs"), "--test", *Path(__file__).parent.glob("*.test.js")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
