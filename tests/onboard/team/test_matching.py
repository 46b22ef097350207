import numpy as np
import pytest

from skytrail.team.matching import best_matching, match_in_stages


@pytest.mark.parametrize("tied", [False, True])
def test_the_matching_is_as_good_as_a_dense_solvers(tied):
    lap = pytest.importorskip("lap")
    random = np.random.default_rng(0)
    for _ in range(300):
        gains = random.normal(1, 2, random.integers(1, 25, 2)).round(0 if tied else 9)
        rows, columns = np.nonzero(is_edge := random.random(gains.shape) < random.random())
        starts = rows.searchsorted(np.arange(len(gains) + 1))
        taken = best_matching(starts, columns.copy(), gains[is_edge], gains.shape[1])
        taken = taken[taken >= 0]
        assert len(set(columns[taken])) == len(taken)
        best = -lap.lapjv(-np.where(is_edge, gains, 0).clip(0), extend_cost=True)[0]
        assert gains[is_edge][taken].sum() == pytest.approx(best)


def test_an_earlier_stage_takes_what_a_later_one_wants_more():
    starts, columns, gains = np.array([0, 1, 3]), np.array([0, 0, 1]), np.array([1.0, 9.0, 1.0])
    assert match_in_stages(starts, columns, gains, np.array([0, 0, 0]), 2)[1].tolist() == [-1, 0]
    assert match_in_stages(starts, columns, gains, np.array([0, 1, 1]), 2)[1].tolist() == [0, 1]
