"""A GoPro's memory card. Its videos are blank, and `points.csv` stands in for what they would show."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timezone
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from random import Random

import av
import numpy as np

from skytrail.geometry.camera_file import write_camera
from skytrail.results import whole_file
from skytrail_hil.day.plan import UNIX_AT_START_S, Day
from skytrail_hil.ground_cameras import POINT_COLUMNS, GroundCamera, stand_in_points
from skytrail_hil.shoot import write_table
from skytrail_hil.world import TrueBox

_CHAPTER_S, _BLANK_FRAME_S = 480, 60
_IDLE_FRAMES = 15
"""Between runs, only every so many frames have rows."""
_LOCAL_TIME_S = 3600
_NEVER_SET_UNIX_S = 1_451_606_400


def write_card(card: Path, day: Day, camera: GroundCamera, *, is_old: bool) -> list[GroundCamera]:
    """A new camera is on local time and runs all day. An old one, with the older file names, was never
    set, and is stopped while the drone's first battery is changed. Gives each recording's clock."""
    random = Random(f"card {camera.name} {day.stage.seed}")
    wrong_s = _LOCAL_TIME_S + random.uniform(-40, 40)
    spans_s = [(random.uniform(0, 40), day.duration_s)]
    if is_old:
        wrong_s = _NEVER_SET_UNIX_S - UNIX_AT_START_S + random.uniform(0, 20_000)
        changes = [(a.stop_s, b.start_s) for a, b in pairwise(day.runs) if a.battery != b.battery]
        for stop_s, start_s in changes[:1]:
            spans_s = [(spans_s[0][0], stop_s + 20), (start_s - random.uniform(20, 40), day.duration_s)]
    card.mkdir(exist_ok=True)
    write_camera(camera.lens, card / "camera.yaml")
    recordings = []
    for number, (start_s, end_s) in enumerate(spans_s, 1):
        (folder := card / "DCIM" / f"{99 + number}GOPRO").mkdir(parents=True, exist_ok=True)
        recording = replace(camera, name=folder.relative_to(card.parent).as_posix(), started_s=start_s)
        for chapter, from_s in enumerate(np.arange(0, end_s - start_s, _CHAPTER_S)):
            name = f"GX{chapter + 1:02d}" if not is_old else f"GP{chapter:02d}" if chapter else "GOPR"
            length_s = min(end_s - start_s - from_s, _CHAPTER_S)
            _blank(folder / f"{name}{number:04d}.MP4", camera, length_s, UNIX_AT_START_S + start_s + wrong_s)
        write_table(
            folder / "points.csv", POINT_COLUMNS, stand_in_points(_frames(day, recording, end_s), random)
        )
        recordings.append(recording)
    return recordings


def _frames(day: Day, camera: GroundCamera, end_s: float) -> Iterator[tuple[float, list[TrueBox]]]:
    for number, (own_s, day_s) in enumerate(camera.frames(end_s)):
        run = day.runs[day.run_at(day_s)]
        if run.start_s - 1 < day_s < run.stop_s + 1 or number % _IDLE_FRAMES == 0:
            yield own_s, day.boxes(day_s, camera.lens, camera.pose)


def _blank(path: Path, camera: GroundCamera, length_s: float, created_unix_s: float) -> None:
    """Every chapter has the first one's creation time, as on many GoPros."""
    width, height = camera.lens.width, camera.lens.height
    picture = av.VideoFrame.from_ndarray(np.full((height * 3 // 2, width), 128, np.uint8), "yuv420p")
    created = datetime.fromtimestamp(int(created_unix_s), timezone.utc)
    with whole_file(path) as partial, av.open(f"file:{partial}", "w", format="mp4") as container:
        container.metadata["creation_time"] = f"{created:%Y-%m-%dT%H:%M:%S}Z"
        options = {"preset": "ultrafast", "tune": "zerolatency"}
        stream = container.add_stream("libx264", Fraction(1, _BLANK_FRAME_S), options)
        stream.width, stream.height = width, height
        for picture.pts in range(math.ceil(length_s / _BLANK_FRAME_S)):
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
