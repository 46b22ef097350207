import zipfile
from datetime import datetime, timezone

import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail_ground.sports.analysis import analyse
from tests.ground.sports import lines
from tests.ground.sports.lines import ORIGIN, fused_of, poles, weave

HEAD = '<?xml version="1.0"?>\n<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1"><trk><trkseg>\n'


def gpx(path, unix_s, geodetic, heights=True):
    points = [
        f'<trkpt lat="{latitude:.7f}" lon="{longitude:.7f}">{f"<ele>{height:.1f}</ele>" if heights else ""}'
        f"<time>{datetime.fromtimestamp(when, timezone.utc):%Y-%m-%dT%H:%M:%S}Z</time></trkpt>\n"
        for when, (latitude, longitude, height) in zip(unix_s, geodetic, strict=True)
    ]
    path.write_text(HEAD + "".join(points) + "</trkseg></trk></gpx>\n", encoding="utf-8")
    return path


def day(path, speeds_m_s, heights=True, spoil=lambda rows: rows):
    """Lifts beside the course, waits, and a descent at each speed that starts 100 m above the course."""
    parts = []
    for speed_m_s in speeds_m_s:
        down_m = np.arange(-100, 400, speed_m_s)
        ride_m = np.linspace(400, -100, 200)
        parts += [
            np.tile((400, 0), (80, 1)),
            np.column_stack([ride_m, 0 * ride_m]),
            np.tile((-100, 0), (30, 1)),
        ]
        parts.append(np.column_stack([down_m, 3 * np.sin(np.pi * down_m / 25)]))
    places_m = np.pad(np.concatenate([*parts, parts[0]]), ((0, 0), (0, 1))) @ lines.ENU_FROM_SLOPE.T
    places_m += np.random.default_rng(0).normal(0, (1, 1, 2), places_m.shape) + np.array([1, -2, 48])
    rows = spoil(np.column_stack([1.8e9 + np.arange(len(places_m)), places_m]))
    return gpx(path, rows[:, 0], ORIGIN.geodetic(rows[:, 1:] @ ENU_FROM_NED), heights)


@pytest.mark.parametrize("heights", [True, False])
def test_the_descents_of_a_day_are_compared_with_a_filmed_run(tmp_path, heights):
    track = day(tmp_path / "Zoë day.gpx", (12, 14), heights)
    analysis = analyse(fused_of(weave(), marks=poles()), gpx=[track])
    assert [(each.run.id, each.run.name, each.source) for each in analysis.runs[1:]] == [
        (2, "Zoë day, descent 1", "gpx"),
        (3, "Zoë day, descent 2", "gpx"),
    ]
    for comparison, result, speed_m_s in zip(analysis.comparisons, analysis.runs[1:], (12, 14), strict=True):
        assert comparison.total_s.value == pytest.approx(298 / speed_m_s - 298 / 15, abs=0.3)
        assert 0.2 < comparison.total_s.sigma < 0.6
        assert result.summary.mean_speed_m_s.value == pytest.approx(speed_m_s, rel=0.05)
        assert result.run.trajectory.position_enu_m[:, 2].max() < 10
        # A phone cannot tell on which side of a pole it was.
        assert "missed" not in [split.status for split in result.splits]
        assert all(split.split_s for split in result.splits)


def test_spikes_repeats_and_a_lost_signal(tmp_path):
    def spoil(rows):
        rows[320, 1:3] += 300
        rows[5, 1:3] += 5000
        return np.delete(rows, range(330, 337), axis=0).repeat(2, axis=0)[::-1]

    (result,) = analyse(None, gpx=[day(tmp_path / "day.gpx", [12], spoil=spoil)]).runs
    assert result.summary.top_speed_m_s.value < 14.5
    assert result.summary.unseen_s == pytest.approx(8)
    assert [split.status for split in result.splits].count("unknown") == 2


@pytest.mark.parametrize("heights", [True, False])
def test_a_real_day(shared, tmp_path, heights):
    with zipfile.ZipFile(shared / "data/telemetry/ski_gnss/skitracks/example.skiz") as archive:
        rows = np.loadtxt(archive.open("Nodes.csv"), delimiter=",")
    analysis = analyse(None, gpx=[gpx(tmp_path / "day.gpx", rows[:, 0], rows[:, 1:4], heights)])
    assert len(analysis.runs) == 12
    assert max(each.summary.top_speed_m_s.value for each in analysis.runs) == pytest.approx(22.3, abs=2)
    assert analysis.comparisons
    for result in analysis.runs:
        assert result.summary.drop_m.value > 100 if heights else result.summary.drop_m is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "is not a GPX file, or is cut short"),
        (lambda text: "", "is not a GPX file"),
        (lambda text: text.replace("time>", "desc>"), "has no times"),
        (lambda text: text.replace("trkpt", "rtept"), "has no recorded track"),
        (lambda text: text.replace('lat="46.', 'lat="46,', 1), "its time, lat, lon or ele cannot be read"),
        (lambda text: text.replace('lat="46.', 'lat="nan" x="', 1), "is not on the earth"),
        (lambda text: text.replace('lon="1', 'lon="2'), "km from the other runs"),
        (
            lambda text: text.replace('lon="11.0', 'lon="11.1').replace('lon="10.99', 'lon="11.09'),
            "goes down the course",
        ),
    ],
)
def test_bad_tracks_are_named(tmp_path, change, message):
    path = day(tmp_path / "day.gpx", [12])
    path.write_text(change(path.read_text()))
    with pytest.raises(SkytrailError, match=message):
        analyse(fused_of(weave()), gpx=[path])


def test_a_track_needs_runs_that_are_on_the_globe(tmp_path):
    with pytest.raises(SkytrailError, match="no place on the globe"):
        analyse(fused_of(weave(), scale_known=False), gpx=[day(tmp_path / "day.gpx", [12])])
