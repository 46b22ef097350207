"""Failures that the user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager


class SkytrailError(Exception):
    """Bad input or a missing prerequisite. The message is one line that names the cause."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an optional feature, so that a missing package names what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SkytrailError(f"{error.name} is not installed; run: pip install 'skytrail[{extra}]'") from error
