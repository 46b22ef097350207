import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_ground.scoring.ground import read_places, score_places


def walkers(time_s, ids=(1, 2)):
    return np.array([(t, who, t, 5 * lane) for t in time_s for lane, who in enumerate(ids)], float)


def test_a_swap_and_a_gap_are_counted_between_the_samples():
    truth = walkers(np.arange(0.25, 10, 0.5))
    found = np.vstack([walkers(np.arange(0, 4.05, 0.1)), walkers(np.arange(5, 10, 0.1), (2, 1))])
    scores, error_m, _ = score_places(truth, found + np.array([0, 0, 0, 0.2]), 0.5)
    assert (scores.switches, scores.mota, error_m) == pytest.approx((2, 1 - 6 / 40, 0.2))
    assert scores.idf1 == pytest.approx(2 * 20 / (40 + 36))
    with pytest.raises(SkytrailError, match="nobody is within"):
        score_places(truth, found + np.array([0, 0, 0, 0.6]), 0.5)


def test_a_repeated_row_is_named(tmp_path):
    (path := tmp_path / "truth.csv").write_text("time_s,id,x_m,y_m\n0,1,2,3\n0,1,2,4\n")
    with pytest.raises(SkytrailError, match="line 3: this id is at this time twice"):
        read_places(path)
