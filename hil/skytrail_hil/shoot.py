"""What a run leaves beside the drone's folder: ground cameras, the survey and the truth.

Positions in these files are metres east, north and up from the athlete's start.
"""

import csv
import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from skytrail.arrays import Floats
from skytrail.geometry.camera_file import write_camera
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.record.video_file import VideoFile
from skytrail.results import claim_folder, refuse_earlier, scratch_folder, whole_file
from skytrail.team.keypoints import KEYPOINTS_FILE, write_keypoints
from skytrail_hil.detector import MODEL
from skytrail_hil.ground_cameras import (
    FPS,
    POINT_COLUMNS,
    GroundCamera,
    set_up,
    stand_in_points,
    stand_in_poses,
)
from skytrail_hil.judge import Trace
from skytrail_hil.render import Renderer
from skytrail_hil.run.flight import Flown
from skytrail_hil.stage import Stage
from skytrail_hil.world import World, body, paths

FORMAT_VERSION = 1
DRONE, SUMMARY, PLOTS = "drone", "summary.json", "plots.png"
_RESULTS = (
    *(SUMMARY, PLOTS, "survey.csv", "truth.csv", "truth.json", "model.onnx"),
    *(
        f"{DRONE}/{name}"
        for name in ("flight.mcap", "video.mp4", "annotated.mp4", "target.csv", "commands.csv")
    ),
    *(
        f"{DRONE}/{name}"
        for name in ("drone.toml", "camera.yaml", "terrain.npz", "corridor.kml", "detector.onnx")
    ),
    *(
        f"ground[0-9][0-9]/{name}"
        for name in ("camera.yaml", "points.csv", "video.mp4", KEYPOINTS_FILE, "seqinfo.ini")
    ),
    *("ground[0-9][0-9]/DCIM/1??GOPRO/G???000?.MP4", "ground[0-9][0-9]/DCIM/1??GOPRO/points.csv"),
    f"{DRONE}/[0-9][0-9][0-9][0-9]/flight.mcap",
)
_STEP_S = 0.02


@contextmanager
def replacing(out: Path, *, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to write a shoot in. Earlier results are removed only once it is whole."""
    refuse_earlier(out, _earlier(out), overwrite=overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out / SUMMARY) as scratch:
        yield scratch
        claim(out, overwrite=overwrite)
        move_in(scratch, out)


def move_in(scratch: Path, out: Path) -> None:
    """The summary comes last, and so vouches for the rest."""
    files = [path.relative_to(scratch) for path in scratch.rglob("*") if path.is_file()]
    for name in sorted(files, key=lambda name: name.name == SUMMARY):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / name).replace(out / name)


def _earlier(out: Path) -> list[str]:
    return [str(path.relative_to(out)) for pattern in _RESULTS for path in out.glob(pattern)]


def claim(out: Path, *, overwrite: bool) -> None:
    claim_folder(out, earlier := _earlier(out), overwrite=overwrite)
    # A folder left empty would pose as a camera.
    for folder in sorted({out / above for name in earlier for above in Path(name).parents} - {out})[::-1]:
        if not any(folder.iterdir()):
            folder.rmdir()


def write_shoot(out: Path, stage: Stage, flown: Flown, trace: Trace, *, ground_video: bool) -> None:
    world, cameras = stage.world, set_up(stage)
    for index, camera in enumerate(cameras):
        (folder := out / camera.name).mkdir(exist_ok=True)
        write_camera(camera.lens, folder / "camera.yaml")
        if ground_video:
            _film(folder / "video.mp4", stage, camera, stage.seed + 1 + index)
        else:
            frames = (
                (own_s, world.boxes(world_s, camera.lens, camera.pose))
                for own_s, world_s in camera.frames(world.duration_s)
            )
            points = stand_in_points(frames, Random(f"{camera.name} {stage.seed}"))
            write_table(folder / "points.csv", POINT_COLUMNS, points)
            if world.pipe:
                _write_poses(folder, *stand_in_poses(camera, world, stage.seed + 1 + index))
    if ground_video:
        with whole_file(out / "model.onnx") as partial:
            partial.write_bytes(MODEL.read_bytes())
    write_survey(out / "survey.csv", stage, cameras)
    _write_truth(out / "truth.csv", world, trace)
    truth = {"origin": asdict(stage.frame), DRONE: {"started_s": -flown.picked_s}, **true_cameras(cameras)}
    if world.pipe:
        truth["hits"] = [hit._asdict() for hit in world.pipe.hits]
    write_json(out / "truth.json", truth)


def true_cameras(cameras: list[GroundCamera]) -> dict[str, Any]:
    return {
        camera.name: {
            "started_s": camera.started_s,
            "clock_rate": camera.clock_rate,
            "enu_from_camera": (ENU_FROM_NED @ camera.pose.ned_from_camera).tolist(),
        }
        for camera in cameras
    }


def true_motion(joints_at: Callable[[float], Floats], time_s: Floats) -> dict[str, Floats]:
    """Columns for the centre of mass, which is what a coach's line and a jump's parabola are about."""
    before, now, after = (
        body.mass_centres(np.array([joints_at(at_s + step_s) for at_s in time_s]))
        for step_s in (-_STEP_S, 0.0, _STEP_S)
    )
    speed_m_s = np.linalg.norm(after - before, axis=1) / (2 * _STEP_S)
    return {**_place_columns("", now), "speed_m_s": speed_m_s}


def write_json(path: Path, content: dict[str, Any]) -> None:
    with whole_file(path) as partial:
        partial.write_text(
            json.dumps({"version": FORMAT_VERSION, **content}, indent=2) + "\n", encoding="utf-8"
        )


def _film(path: Path, stage: Stage, camera: GroundCamera, seed: int) -> None:
    renderer = Renderer(stage.world, camera.lens, seed)
    with closing(VideoFile(path, FPS)) as video:
        for own_s, world_s in camera.frames(stage.world.duration_s):
            video.add(renderer.frame(world_s, camera.pose), own_s)


def _write_poses(folder: Path, frames: list[int], poses: Floats) -> None:
    with whole_file(folder / "seqinfo.ini") as partial:
        partial.write_text(f"[Sequence]\nframeRate={FPS:g}\n", encoding="utf-8")
    with whole_file(folder / KEYPOINTS_FILE) as partial, partial.open("w", encoding="utf-8") as file:
        write_keypoints(file, frames, np.ones(len(frames)), poses)


def write_survey(path: Path, stage: Stage, cameras: list[GroundCamera]) -> None:
    world = stage.world
    marks = {"start": np.zeros(3)} | {camera.name: camera.pose.position_ned_m for camera in cameras}
    marks |= {f"gate{number:02d}": gate for number, gate in enumerate(world.gates_ned_m, 1)}
    if len(turns := world.course.turns):
        beyond = round(world.discipline.gate_spacing_m / 2 / paths.STEP_M)
        marks["finish"] = world.line_ned_m[min(turns[-1] + beyond, len(world.line_ned_m) - 1)]
    marks |= world.pipe.marks_ned_m if world.pipe else {}
    rows = []
    for name, ned_m in marks.items():
        latitude_deg, longitude_deg, height_m = stage.frame.geodetic(ned_m)
        rows.append(
            (name, *cells_of(_enu(ned_m)), f"{latitude_deg:.9f}", f"{longitude_deg:.9f}", f"{height_m:.3f}")
        )
    write_table(path, ("name", "x_m", "y_m", "z_m", "latitude_deg", "longitude_deg", "height_m"), rows)


def _write_truth(path: Path, world: World, trace: Trace) -> None:
    columns: dict[str, Any] = {
        "time_s": trace.time_s,
        **true_motion(lambda at_s: world.joints_ned_m(at_s)[0], trace.time_s),
        **_place_columns("hips_", trace.hips_ned_m),
        **_place_columns("drone_", trace.drone_ned_m),
        "drone_speed_m_s": trace.drone_speed_m_s,
        "clearance_m": trace.margins.clearance_m,
        "position_error_m": trace.position_error_m,
    }
    flags = {"in_frame": trace.in_frame, "tracking": trace.tracking, "wrong_lock": trace.wrong_lock}
    rows = zip(
        np.column_stack([*columns.values()]), np.column_stack([*flags.values()]), trace.holds, strict=True
    )
    cells = ((*cells_of(numbers), *marks.astype(int), hold) for numbers, marks, hold in rows)
    write_table(path, (*columns, *flags, "hold"), cells)


def _place_columns(whose: str, ned_m: Floats) -> dict[str, Floats]:
    return {f"{whose}{axis}_m": values for axis, values in zip("xyz", _enu(ned_m).T, strict=True)}


def _enu(ned_m: Floats) -> Floats:
    return np.asarray(ned_m @ ENU_FROM_NED.T)


def cells_of(numbers: Floats) -> list[str]:
    return ["" if math.isnan(number) else f"{round(number, 3) + 0.0:.3f}" for number in numbers.tolist()]


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with whole_file(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])
