"""Files that a command is about to write."""

from collections.abc import Iterable
from pathlib import Path

from skytrail.errors import SkytrailError


def claim_files(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse to replace them unasked. Nothing is removed yet, so a failure loses nothing."""
    for path in paths:
        if path.is_dir():
            raise SkytrailError(f"{path} is a folder; --out names a file")
        if path.exists() and not overwrite:
            raise SkytrailError(f"{path} already exists; choose another --out, or pass --overwrite")
