from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from skytrail_ground.fusion.runs import split_runs
from tests.ground.fusion.scenes import exact, on_slope


def along(*corners, east=0.0):
    """From times and distances down the slope."""
    return lambda time_s: on_slope(east, np.interp(time_s, *np.transpose(corners)))


LAPS = along((0, 0), (20, 0), (50, 450), (60, 450), (150, 0), (180, 450), (200, 450))


def spans(stretches, **known):
    runs, rest = split_runs(stretches, **known)
    assert len(rest) + sum(len(run.trajectory) for run in runs) == sum(map(len, stretches))
    assert [run.id for run in runs] == list(range(1, len(runs) + 1))
    return np.array([(run.start_s, run.end_s) for run in runs])


def test_waiting_and_the_lift_are_no_runs():
    np.testing.assert_allclose(spans([exact(LAPS, 0, 200)]), [(20, 50), (150, 180)], atol=2.5)


def test_one_wild_second_does_not_make_the_day_one_run():
    wild = exact(along((0, 600), (1, 420)), 0, 1)
    np.testing.assert_allclose(spans([wild, exact(LAPS, 2, 200)]), [(20, 50), (150, 180)], atol=2.5)


def test_with_no_scale_and_no_up():
    line, turn = exact(LAPS, 0, 200), 0.013 * Rotation.from_rotvec([1, 2, 0.5]).as_matrix()
    line = replace(
        line, position_enu_m=line.position_enu_m @ turn, velocity_enu_m_s=line.velocity_enu_m_s @ turn
    )
    np.testing.assert_allclose(
        spans([line], scale_known=False, up_known=False), [(20, 50), (150, 180)], atol=2.5
    )


def test_a_run_stays_one_between_cameras_with_a_stroll_in_between():
    stroll = exact(along((0, 100), (100, 240), east=30), 29, 40)
    stretches = [
        exact(LAPS, 22, 27),
        stroll,
        exact(LAPS, 43, 48),
        exact(LAPS, 152, 157),
        exact(LAPS, 173, 178),
    ]
    np.testing.assert_allclose(spans(stretches), [(22, 48), (152, 178)])
    runs, rest = split_runs(stretches)
    assert [len(run.trajectory.segments()) for run in runs] == [2, 2]
    assert len(rest) == len(stroll)


def test_runs_that_one_camera_sees_at_the_same_place_stay_apart():
    assert len(spans([exact(along((at, 100), (at + 4, 160)), at, at + 4) for at in (0, 15, 30)])) == 3


@pytest.mark.parametrize(("pause_s", "count"), [(2, 1), (20, 2)])
def test_a_stop_on_the_way(pause_s, count):
    path = along((0, 0), (10, 150), (10 + pause_s, 150), (20 + pause_s, 300))
    assert len(spans([exact(path, 0, 20 + pause_s)])) == count


@pytest.mark.parametrize("known", [True, False])
def test_a_flight_is_kept_whole(known):
    def flight(time_s):
        moving_s = (time_s - 20).clip(0, 70)
        return np.stack(
            [30 * np.sin(moving_s / 5), 25 * np.cos(moving_s / 7), 9 * np.sin(moving_s / 3)], axis=-1
        )

    stretches = [exact(flight, 0, 40), exact(flight, 55, 120)]
    np.testing.assert_allclose(spans(stretches, scale_known=known, up_known=known), [(0, 120)])
