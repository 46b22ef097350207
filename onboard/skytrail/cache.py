"""Where things that are slow to make, and can be made again, are kept."""

import os
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

from platformdirs import user_cache_path


def cache_path(name: str) -> Path:
    """In the user's cache, which may not be there."""
    return user_cache_path("skytrail", appauthor=False) / name


def cache_folder(name: str) -> Path:
    """A folder to write in. An account without a writable home gets one among the temporary files."""
    folder = cache_path(name)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        folder = _private_folder() / name
        folder.mkdir(exist_ok=True)
    return folder


def _private_folder() -> Path:
    """Cached code is run, so nobody else may have put it there."""
    folder = Path(gettempdir(), f"skytrail-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise PermissionError(f"others can write to {folder}; name a folder of your own in XDG_CACHE_HOME")
    return folder
