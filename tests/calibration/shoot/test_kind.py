import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail_calibration.shoot import NO_TRACK, Observations
from skytrail_calibration.shoot.kind import Tally, shows_team, tally


def people(*speeds, has_ids=False, seconds=20):
    """Each in a lane of their own, at so many lengths a second. A function gives a speed that changes."""
    rng, time_s, rows = np.random.default_rng(0), np.arange(0, seconds, 0.04), []
    for lane, speed in enumerate(speeds):
        x = 50 * np.cumsum((speed(time_s) if callable(speed) else speed + 0 * time_s) * 0.04)
        rows += [(t, at, 200 * lane, 20, 50, lane) for t, at in zip(time_s, x, strict=True)]
    rows = np.array(sorted(rows))
    boxes = rows[:, 1:5] + rng.normal(0, 1, (len(rows), 4))
    return tally([Observations.of_boxes(rows[:, 0], boxes, rows[:, 5] if has_ids else NO_TRACK)])


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize(
    ("speeds", "is_team"),
    [
        ((0.8,), False),
        ((10, 0, 0.8, 0.5), False),
        ((3, 0, 0.8), False),
        ((10, 9, 0), False),
        ((4, 3, 1, 0), True),
        ((0.8, 0.7, 0.9, 0.6, 0), True),
    ],
    ids=["alone", "racer", "slow racer", "two racers", "game", "walkers"],
)
def test_how_people_move_decides(speeds, is_team, has_ids):
    assert shows_team(people(*speeds, has_ids=has_ids)) is is_team


def test_an_ambiguity_is_named():
    with pytest.raises(SkytrailError, match=r"a crowd moves about; give --sport team"):
        shows_team(people(5, 0.8, 0.7, 0.9, 0.6))
    with pytest.raises(SkytrailError, match="several run together"):
        shows_team(people(4, lambda time_s: 3.5 * (time_s > 15), 0))
    with pytest.raises(SkytrailError, match="a drone followed one athlete"):
        shows_team(people(4, 3, 1), is_followed=True)


def test_a_busy_piste_is_no_game_and_a_quiet_room_no_race():
    piste = Tally(anyone=1000, several=900, crowd=100, pack=400, solo=100, racing=80, gliding=60)
    assert not shows_team(piste, is_followed=True)
    with pytest.raises(SkytrailError, match="give --sport"):
        shows_team(piste)
    assert shows_team(Tally(anyone=55, several=6, crowd=0, pack=0, solo=1, racing=0, gliding=0))


def test_no_boxes_are_no_team():
    assert not shows_team(tally([Observations.none()]))
