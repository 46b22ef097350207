"""A full disk, or a kill in the middle of a write, for the real command.

@faults
def test_nothing_half_written(kill, tmp_path):
    cut_off("fuse", shoot, "--out", tmp_path, at_bytes=2000, kill=kill)
    assert results_in(tmp_path) == {}
"""

import signal
import subprocess
import sys

import pytest

faults = pytest.mark.parametrize("kill", [False, True], ids=["full disk", "kill"])

# A write beyond the limit raises SIGXFSZ. Python ignores it, so the write fails; by default it kills.
_LIMITED = """
import resource, signal
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({at_bytes}, {at_bytes}))
from skytrail.cli import main
main()
"""


def cut_off(*arguments, at_bytes, kill, **options):
    """Run `skytrail` until any one file grows past `at_bytes`, and check that it ends as it should.

    Caches count too, so run the command once before, unhindered, if it compiles or converts anything.
    """
    code = _LIMITED.format(action="SIG_DFL" if kill else "SIG_IGN", at_bytes=at_bytes)
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    if kill:
        assert result.returncode == -signal.SIGXFSZ, result.stderr
    else:
        assert result.returncode == 1, result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        assert "File too large" in result.stderr
    return result


def results_in(folder):
    """The contents of every file that a user would see there, by its path within."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return {str(path): (folder / path).read_bytes() for path in visible}
