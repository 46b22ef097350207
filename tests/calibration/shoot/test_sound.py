import numpy as np
import pytest

from skytrail_calibration.shoot import Offset, read_shoot
from skytrail_calibration.shoot.sound import RATE_HZ, Sound, match
from tests.calibration.shoot.footage import film, shouts, wind

TIMES_S = np.array([9.0, 10.7, 14.1, 15.3, 17.6])


def outdoors(events, seed):
    samples = events + wind(len(events) / RATE_HZ, RATE_HZ, seed)
    return Sound([(0.0, (samples.clip(-1, 1) * 32767).astype(np.int16))])


def test_videos_with_other_rates_and_wind_give_their_offset(tmp_path):
    for name, rate_hz, late_s in (("a", 16_000, 0.0), ("b", 11_025, 6.25)):
        samples = shouts(TIMES_S - late_s, 20, rate_hz, 0) + wind(20, rate_hz, rate_hz)
        film(tmp_path / name / "v.mp4", 20, fps=1, sound=(samples, rate_hz))
    film(tmp_path / "c/v.mp4", 20, fps=1, sound=(wind(20, 8000, 1), 8000))
    film(tmp_path / "d/v.mp4", 20, fps=1)
    for name in "abcd":
        (tmp_path / name / "points.csv").write_text("time_s,x,y\n0,1,1\n")
    shoot = read_shoot(tmp_path)
    a, b, c, d = shoot.views
    assert shoot.first_offset(a, b) == (pytest.approx(6.25, abs=0.01), pytest.approx(0.3, abs=0.01), "sound")
    assert shoot.first_offset(b, a).offset_s == pytest.approx(-6.25, abs=0.01)
    assert shoot.first_offset(a, c) is shoot.first_offset(a, d) is None


def test_one_loud_shout_is_enough():
    a, b = (outdoors(4 * shouts([at_s], 30, RATE_HZ, 0), seed) for seed, at_s in enumerate((8.0, 20.5)))
    assert match(a, b).offset_s == pytest.approx(-12.5, abs=0.001)
    assert match(a, b, Offset(10.0, 1.0, "file times")) is None


@pytest.mark.parametrize("seed", range(3))
def test_other_sounds_in_the_same_rhythm_give_nothing(seed):
    a, b = (outdoors(3 * shouts(TIMES_S, 25, RATE_HZ, each), each) for each in (seed, seed + 10))
    assert match(a, b) is None


def test_a_signal_that_repeats_evenly_gives_nothing():
    signals = np.tile(3 * shouts([1.0], 4, RATE_HZ, 0), 10)
    assert match(outdoors(signals, 0), outdoors(signals[RATE_HZ:], 1)) is None


@pytest.mark.parametrize("seconds", [0, 1, 10])
def test_silence_gives_nothing(seconds):
    silence = Sound([(0.0, np.zeros(seconds * RATE_HZ, np.int16))])
    assert match(silence, silence) is None
