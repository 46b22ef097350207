"""Converts a `.pt` file given to `--model`, in another process so that the tracker never loads torch."""

import subprocess
import sys
from pathlib import Path

from skytrail.errors import SkytrailError


def convert_weights(weights: Path, out: Path, size: tuple[int, int]) -> None:
    """Write the one graph, for an input of this width and height, to `out`."""
    command = [sys.executable, "-m", __name__, str(weights.absolute()), str(out.absolute()), *map(str, size)]
    # `-m` imports from the working folder, so that must not be one that holds the user's scripts.
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", cwd=out.parent)
    if result.returncode:
        stopped = f"converting {weights} stopped with status {result.returncode}"
        raise SkytrailError([stopped, *result.stderr.splitlines()][-1])


def _main(weights: str, out: str, width: str, height: str) -> None:
    from skytrail_export.export import export_graph

    try:
        Path(out).write_bytes(export_graph(Path(weights), (int(width), int(height))).graph)
    except (SkytrailError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
