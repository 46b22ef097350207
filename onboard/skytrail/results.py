"""Output folders and files that never lose, or pose as, a result."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from skytrail.errors import SkytrailError

_PARTIAL = ".partial-"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


def refuse_earlier(folder: Path, names: Iterable[str], *, overwrite: bool) -> list[Path]:
    """The earlier results among `names`, which are an error unless they may be replaced."""
    earlier = [folder / name for name in names if (folder / name).exists()]
    if earlier and not overwrite:
        raise SkytrailError(f"{earlier[0]} already exists; choose another --out, or pass --overwrite")
    return earlier


def claim_files(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse to replace them unasked. Nothing is removed yet, so a failure loses nothing."""
    for path in paths:
        if path.is_dir():
            raise SkytrailError(f"{path} is a folder; --out names a file")
        refuse_earlier(path.parent, [path.name], overwrite=overwrite)


def claim_folder(folder: Path, names: Iterable[str], *, overwrite: bool) -> None:
    """Make `folder` ready for the results called `names`, refusing to replace earlier ones unasked."""
    earlier = refuse_earlier(folder, names, overwrite=overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for path in earlier:
        path.unlink()


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Give a scratch path, with the same suffix, that becomes `path` only if the block succeeds."""
    with scratch_folder(path) as scratch:
        yield (partial := scratch / path.name)
        with partial.open("rb") as file:
            os.fsync(file.fileno())  # A drone is switched off by pulling its battery.
        partial.replace(path)


@contextmanager
def scratch_folder(result: Path) -> Iterator[Path]:
    """A hidden folder beside `result`, from which files can be moved into place at once."""
    with naming(result), TemporaryDirectory(dir=result.parent, prefix=_PARTIAL) as scratch:
        yield Path(scratch)


@contextmanager
def naming(result: Path) -> Iterator[None]:
    """The system's errors name no file, or one in a hidden folder. Within this, they name the result."""
    try:
        yield
    except OSError as error:
        if (error.errno in _NO_ROOM and (error.filename2 or not error.filename)) or _PARTIAL in str(
            error.filename
        ):
            raise OSError(error.errno, error.strerror, str(result)) from error
        raise
