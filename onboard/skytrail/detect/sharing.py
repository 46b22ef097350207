"""Sharing a recording's frames out among several copies of a network, each of which serves one thread."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import TypeVar

from skytrail.errors import SkytrailError

_Copy = TypeVar("_Copy")
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def share_out(
    work: Callable[[_Copy, _Item], _Result], copies: Sequence[_Copy], items: Iterable[_Item]
) -> Iterator[_Result]:
    """The results in order. If the items break off, those before the break still come first."""
    idle, pending = SimpleQueue[_Copy](), deque[Future[_Result]]()
    for copy in copies:
        idle.put(copy)

    def job(item: _Item) -> _Result:
        copy = idle.get()
        try:
            return work(copy, item)
        finally:
            idle.put(copy)

    with ThreadPoolExecutor(len(copies)) as pool:
        breaks: list[SkytrailError] = []
        for item in _until_break(items, breaks):
            pending.append(pool.submit(job, item))
            if len(pending) > len(copies):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    if breaks:
        raise breaks[0]


def _until_break(items: Iterable[_Item], breaks: list[SkytrailError]) -> Iterator[_Item]:
    try:
        yield from items
    except SkytrailError as error:
        breaks.append(error)
