"""Slow work, such as a disk or a terminal, kept off the control loop."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_POLL_S = 0.002
_IDLE_S = 0.2


def _give_way() -> None:
    """Woken as a batch thread, it never takes the core from the loop that woke it, and keeps its share."""
    if sys.platform == "linux":
        with suppress(OSError):  # Containers may forbid it.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


class Background(Generic[_Item]):
    """Feeds items to `consume` on a thread. If that falls behind or fails, items are dropped.

    With `lossless`, for a simulator whose clock can wait, a full queue holds up the caller instead.
    `when_idle` is fed whenever nothing else has come for a moment.
    """

    def __init__(
        self,
        consume: Callable[[Iterator[_Item]], None],
        capacity: int,
        *,
        lossless: bool = False,
        when_idle: _Item | None = None,
    ) -> None:
        self.dropped = 0
        self._capacity, self._lossless, self._when_idle = capacity, lossless, when_idle
        self._queue: SimpleQueue[_Item | None] = SimpleQueue()
        self.outcome: Future[None] = Future()
        # An executor's thread would be waited for at exit, for ever if an error had skipped `finish`.
        self._thread = Thread(target=self._work, args=[consume], name="background", daemon=True)
        self._thread.start()

    def offer(self, item: _Item) -> bool:
        """Says whether the item was queued."""
        while self._lossless and self._full() and not self.outcome.done():
            wait([self.outcome], _POLL_S)
        accepted = not self._full() and not self.outcome.done()
        if accepted:
            self._queue.put(item)
        else:
            self.dropped += 1
        return accepted

    def finish(self) -> None:
        """Wait until all that is queued is done, or the work has failed."""
        self._queue.put(None)
        self._thread.join()

    def close(self) -> None:
        """Finish, and raise whatever stopped the work."""
        self.finish()
        self.outcome.result()

    def _work(self, consume: Callable[[Iterator[_Item]], None]) -> None:
        _give_way()
        try:
            consume(self._items())
        except BaseException as failure:  # noqa: BLE001 (handed to the owner, whose `close` raises it)
            self.outcome.set_exception(failure)
        else:
            self.outcome.set_result(None)

    def _full(self) -> bool:
        return self._queue.qsize() >= self._capacity

    def _items(self) -> Iterator[_Item]:
        while (item := self._next()) is not None:
            yield item

    def _next(self) -> _Item | None:
        try:
            return self._queue.get(timeout=None if self._when_idle is None else _IDLE_S)
        except Empty:
            return self._when_idle
