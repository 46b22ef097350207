"""A node's tracking, with a camera that drops out."""

import asyncio
import time
from contextlib import closing, nullcontext

import numpy as np
import pytest

from skytrail.camera.frame import Frame
from skytrail.camera.sources import EndOfVideo, open_source
from skytrail.errors import SkytrailError
from skytrail_ground.station import keys
from skytrail_ground.station.node import LiveWatcher, run_node
from skytrail_ground.station.uplink import Uplink
from tests.calibration.shoot.footage import RedDetector, figure, film
from tests.ground.station.field import Station


def scene(image, time_s):
    figure(image, 250, 50, 30)
    if 0.5 < time_s < 2.5:
        figure(image, 120 * time_s - 30, 110, 28)


class Camera(nullcontext):
    """Drops no frame, however slow its reader, and then fails."""

    live = True

    def __init__(self, images, start_s, ending):
        super().__init__(self)
        self._frames = (Frame(n, start_s + n / 20, image) for n, image in enumerate(images))
        self._ending = ending

    def read(self, _):
        if (frame := next(self._frames, None)) is None:
            raise self._ending
        time.sleep(max(frame.time_s - time.monotonic(), 0))
        return frame


def test_a_camera_that_drops_out_and_returns_has_both_passes_recorded(tmp_path, capsys):
    with open_source(film(tmp_path / "pass.mp4", 2.6, fps=20, draw=scene)) as source:
        images = [frame.image for frame in source]
    endings = iter([SkytrailError("unplugged"), EndOfVideo()])
    with closing(Station(tmp_path / "shoot")) as station:
        asyncio.run(
            run_node(
                Uplink(station.url, keys.node_key(), print),
                "finish",
                lambda: Camera(images, time.monotonic(), next(endings)),
                LiveWatcher(RedDetector()),
                lambda _: None,
                latency_s=0.1,
                told_to_stop=lambda: False,
            )
        )
    assert "Waiting for the camera: unplugged" in capsys.readouterr().out
    time_s, x, y, _, _, track = np.loadtxt(tmp_path / "shoot/finish/points.csv", delimiter=",", skiprows=1).T
    assert y == pytest.approx(110, abs=1.5)
    assert len(set(track)) == 2
    for number in set(track):
        assert (track == number).sum() > 25
        assert np.polyfit(time_s[track == number], x[track == number], 1)[0] == pytest.approx(120, abs=3)
