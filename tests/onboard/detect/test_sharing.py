import time
from threading import Lock

import pytest

from skytrail.detect.sharing import share_out
from skytrail.errors import SkytrailError


def test_results_keep_their_order_and_no_copy_serves_two_threads():
    def work(lock, item):
        assert lock.acquire(blocking=False)
        time.sleep(0.003 * (item % 3))
        lock.release()
        return -item

    assert list(share_out(work, [Lock(), Lock()], range(20))) == list(range(0, -20, -1))


def test_it_reads_only_a_little_ahead():
    items = iter(range(100))
    next(share_out(lambda _, item: item, "ab", items))
    assert next(items) == 3


def test_what_came_before_a_break_is_kept():
    def items():
        yield from range(5)
        raise SkytrailError("cut short")

    results = []
    with pytest.raises(SkytrailError, match="cut short"):
        results.extend(share_out(lambda _, item: item, "ab", items()))
    assert results == [0, 1, 2, 3, 4]
