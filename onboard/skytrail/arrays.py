"""Array types, and the one way in which functions over them are compiled."""

from collections.abc import Callable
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


def _compile(function: _Function, fastmath: set[str]) -> _Function:
    import numba

    return cast(
        _Function, numba.njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")(function)
    )
