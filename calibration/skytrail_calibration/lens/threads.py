"""Decoding and searching pictures let go of Python's lock, so threads share that work."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

THREADS = min(os.cpu_count() or 1, 4)

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def mapped(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """In order. Unlike an executor's `map`, it keeps only a few in memory."""
    with ThreadPoolExecutor(THREADS) as threads:
        waiting: deque[Future[_Result]] = deque()
        for item in items:
            waiting.append(threads.submit(function, item))
            if len(waiting) > 2 * THREADS:
                yield waiting.popleft().result()
        yield from (outcome.result() for outcome in waiting)
