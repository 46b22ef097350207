"""A table that grows while it is recorded."""

from contextlib import suppress
from pathlib import Path


class RowFile:
    """Each row goes to the system at once and whole, so a killed process or a full disk spoils none."""

    def __init__(self, path: Path, header: str) -> None:
        self._file = path.open("wb", buffering=0)
        self._length = 0
        self.write(header)

    def write(self, row: str) -> None:
        rest = f"{row}\n".encode()
        length = self._length + len(rest)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            with suppress(OSError):  # The first error is the cause.
                self._file.truncate(self._length)
            raise OSError(error.errno, error.strerror, str(self._file.name)) from error
        self._length = length

    def close(self) -> None:
        self._file.close()
