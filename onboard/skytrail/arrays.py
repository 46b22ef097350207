"""Array types, and the one way in which functions over them are compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Image: TypeAlias = NDArray[np.uint8]
"""Height x width x 3, blue-green-red, as OpenCV has it."""

Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.int64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile with Numba, keeping the signature visible to type checkers.

    Compiled functions that call each other must share a file: the disk cache misses an edit to a
    callee elsewhere.
    """
    return _compile(function, {"arcp", "contract"})


def compiled_for_sums(function: _Function) -> _Function:
    """Also let sums be reordered, so that they run as vectors. Such code may not notice a NaN."""
    return _compile(function, {"arcp", "contract", "nsz", "reassoc"})


def told_of_compiling(say: Callable[[str], None]) -> AbstractContextManager[object]:
    """Within it, the first function that is not in the disk cache makes `say` explain the wait."""
    from numba.core import event

    class Once(event.Listener):  # type: ignore[misc]
        lines = iter(["Compiling for this computer: up to a minute, the first time only"])

        def on_start(self, _: object) -> None:
            for line in self.lines:
                say(line)

        def on_end(self, _: object) -> None:
            pass

    return cast(AbstractContextManager[object], event.install_listener("numba:compile", Once()))


def _compile(function: _Function, fastmath: set[str]) -> _Function:
    import numba

    jit = partial(numba.njit, function, nogil=True, fastmath=fastmath, error_model="numpy")
    try:
        return cast(_Function, jit(cache=True))
    except RuntimeError:  # Numba can write neither beside the code nor in the user's cache.
        from skytrail.cache import cache_folder

        with suppress(OSError):
            numba.config.CACHE_DIR = str(cache_folder("numba"))
            return cast(_Function, jit(cache=True))
        return cast(_Function, jit())
