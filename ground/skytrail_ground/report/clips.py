"""A small video of each run, cut from the best camera at each moment and kept for the next report."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from skytrail.arrays import Floats, Image
from skytrail.geometry.box import Box
from skytrail.record.video_file import VideoFile
from skytrail.results import whole_file
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.report.director import SIZE_PX, Director, Take
from skytrail_ground.sports.pictures import pictures_of
from skytrail_ground.sports.results import Analysis, Frame, RunAnalysis
from skytrail_ground.sports.trail import paint

FOLDER = "clips"
_FPS = 30.0
_MOST_BIT_S = 800_000
_EMBEDDED_BYTES = 50e6
"""Of all the clips together, so that a tablet can open the page."""
_MOST_WORKERS = 8


@dataclass(frozen=True)
class Clip:
    """Its time is the run's. `index` leads from a tap on it back to a camera's own video."""

    path: Path
    index: dict[str, Any]
    """`sources`, and `frames`: each one's time, source or -1, time in that, and window's x, y and width."""


def make_clips(
    out: Path, analysis: Analysis, footage: list[Footage], *, embedded: bool, done: Callable[[int, int], None]
) -> dict[int, Clip]:
    """By run, for those that some video shows. A clip that was cut earlier needs its videos no more."""
    filmed = [result for result in analysis.runs if result.source == "cameras"] if footage else []
    bit_s = _MOST_BIT_S
    while embedded and bit_s / 8 * sum(result.summary.duration_s for result in filmed) > _EMBEDDED_BYTES:
        bit_s = bit_s * 2 // 3
    clips: dict[int, Clip] = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_WORKERS)) as pool:
        made = pool.map(partial(_clip, out / FOLDER, footage, analysis.frame, bit_s), filmed)
        for count, (result, clip) in enumerate(zip(filmed, made, strict=True), 1):
            clips |= {result.run.id: clip} if clip else {}
            done(count, len(filmed))
    return clips


def remove_other_clips(out: Path, kept: dict[int, Clip]) -> None:
    stems = {clip.path.stem for clip in kept.values()}
    for path in (out / FOLDER).glob("clip-" + "[0-9a-f]" * 16 + ".*"):
        if path.stem not in stems:
            path.unlink()


def _clip(folder: Path, footage: list[Footage], frame: Frame, bit_s: int, result: RunAnalysis) -> Clip | None:
    line = result.run.trajectory
    in_rig = replace(
        line,
        position_enu_m=frame.to_rig(line.position_enu_m),
        velocity_enu_m_s=frame.to_rig(line.velocity_enu_m_s),
    )
    director = Director(
        in_rig, footage, metre=float(np.linalg.norm(frame.to_rig(np.eye(3))[0])) * frame.scale_known
    )
    takes = director.takes()
    sources = list(dict.fromkeys(take.footage for take in takes if take.footage))
    if not sources:
        return None
    path = folder / f"clip-{_fingerprint(result, in_rig.position_enu_m, sources, bit_s)}.mp4"
    if not (path.exists() and path.with_suffix(".json").exists()):
        if gone := [one for one in sources if not one.path.is_file()]:
            return _clip(folder, [one for one in footage if one not in gone], frame, bit_s, result)
        folder.mkdir(parents=True, exist_ok=True)
        pictures = (picture for take in takes for picture in _pictures(take, director, frame, result))
        index = {
            "sources": [{"camera": one.camera, "video": "/".join(one.path.parts[-2:])} for one in sources]
        }
        frames = _encode(path, pictures, sources, (result.run.start_s, result.run.end_s), bit_s)
        with whole_file(path.with_suffix(".json")) as partial_index:
            partial_index.write_text(json.dumps(index | {"frames": frames}), encoding="utf-8")
    return Clip(path, json.loads(path.with_suffix(".json").read_bytes()))


def _fingerprint(result: RunAnalysis, position_m: Floats, sources: list[Footage], bit_s: int) -> str:
    videos = [(one.camera, one.path.name, one.start_s, one.end_s, one.lens) for one in sources]
    hits = [(hit.apex_s, hit.height_m, hit.air_time_s) for hit in result.hits]
    digest = hashlib.sha256(repr((version("skytrail"), videos, hits, result.run.start_s, bit_s)).encode())
    for array in (position_m, *(one.poses for one in sources)):
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


_Picture = tuple[float, Image, Footage | None, Box | None]


def _pictures(take: Take, director: Director, frame: Frame, result: RunAnalysis) -> Iterator[_Picture]:
    if (footage := take.footage) is None:
        yield take.start_s, _slate(), None, None
        return
    for time_s, image in pictures_of(footage, take.start_s, take.end_s, least_step_s=0.8 / _FPS):
        if window := director.window(footage, time_s):
            view = _cut(image, window)
            paint(view, partial(_project, footage, frame, window, time_s), result, time_s)
            yield time_s, view, footage, window


def _project(footage: Footage, frame: Frame, window: Box, time_s: float, points_m: Floats) -> Floats:
    return (footage.pixels(frame.to_rig(points_m), time_s) - window[:2]) * (SIZE_PX[0] / window.w)


def _cut(image: Image, window: Box) -> Image:
    """To a fraction of a pixel, or the picture would shake as the window pans."""
    step = window.w / SIZE_PX[0]
    source = np.array([[step, 0, window.x + (step - 1) / 2], [0, step, window.y + (step - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, source, SIZE_PX, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.uint8
    )


def _slate() -> Image:
    image = np.full((SIZE_PX[1], SIZE_PX[0], 3), 32, np.uint8)
    cv2.putText(
        image, "No video here", (230, 188), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (200, 200, 200), 1, cv2.LINE_AA
    )
    return image


def _encode(
    path: Path, pictures: Iterator[_Picture], sources: list[Footage], span_s: tuple[float, float], bit_s: int
) -> list[list[float]]:
    rows: list[list[float]] = []
    image = _slate()
    with (
        whole_file(path) as partial_video,
        closing(VideoFile(partial_video, _FPS, compact_bit_s=bit_s)) as video,
    ):
        for time_s, image, footage, window in pictures:
            clip_s = time_s - span_s[0] if rows else 0.0
            video.add(image, clip_s)
            place = (
                [sources.index(footage), footage.video_s(time_s), *window[:3]] if footage and window else [-1]
            )
            rows.append(
                [
                    round(value, digits)
                    for value, digits in zip([clip_s, *place], (4, 0, 4, 1, 1, 1), strict=False)
                ]
            )
        video.add(image, span_s[1] - span_s[0])  # The last picture stays until the run's end.
    return rows
