"""One run of `skytrail track-all`. Its results appear together, and only once they are whole."""

import json
import time
from collections.abc import Iterable, Iterator
from importlib.metadata import entry_points
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.record.summary import VERSION, step_figures
from skytrail.results import refuse_earlier, whole_file
from skytrail.team.mot import read_detections, write_tracks
from skytrail.team.recording import Detections, track_recording
from skytrail.team.settings import TeamSettings
from skytrail.team.steady import Steadying

if TYPE_CHECKING:
    from skytrail.team.video import Seen

_RESULTS = _TRACKS, _SUMMARY = "tracks.txt", "summary.json"
_Parts = Iterator[tuple[Floats, Floats]]
"""Rows that begin with frame, id, box and score, and the seconds that some more frames took."""


def from_detections(path: Path, fps: float | None, out: Path, *, offline: bool, overwrite: bool) -> str:
    if any(
        path.resolve() == earlier.resolve() for earlier in refuse_earlier(out, _RESULTS, overwrite=overwrite)
    ):
        raise SkytrailError(f"{path} would be replaced by the results; choose another --out")
    start_s, detections = time.monotonic(), read_detections(path, fps)
    parts = (
        _linked(detections, None, np.zeros(detections.frame_count))
        if offline
        else track_recording(detections, TeamSettings())
    )
    return _write(out, parts, start_s, {"source": str(path), "offline": offline})


def from_video(
    name: str,
    fps: float | None,
    model: Path | None,
    engine: str | None,
    out: Path,
    *,
    offline: bool,
    overwrite: bool,
) -> str:
    from skytrail.camera.sources import open_source
    from skytrail.cli.progress import progress_bar
    from skytrail.team.video import track_frames, whole_frame_detector

    refuse_earlier(out, _RESULTS, overwrite=overwrite)
    with open_source(Path(name), fps=fps) as source, progress_bar(source.frame_count) as show:
        if source.live or not source.fps:
            raise SkytrailError(f"{name} is a camera, which never ends; record it first")
        first = next(iter(source))
        detector = whole_frame_detector(model, engine, first.image)

        def steps(rate: float) -> Iterator["Seen"]:
            for seen in track_frames(chain([first], source), detector, rate, TeamSettings()):
                show(f"{len(seen.tracks)} in sight")
                yield seen

        middle_px = np.array(first.image.shape[1::-1]) / 2
        parts = (
            _gathered(steps(source.fps), middle_px, source.fps) if offline else _as_seen(steps(source.fps))
        )
        return _write(out, parts, time.monotonic(), {"source": source.name, "offline": offline})


def _as_seen(steps: Iterable["Seen"]) -> _Parts:
    for seen in steps:
        yield np.insert(seen.tracks, 0, seen.frame.number, axis=1), np.array([seen.duration_s])


def _gathered(steps: Iterable["Seen"], middle_px: Floats, fps: float) -> _Parts:
    kept = [(seen.boxes, seen.scores, seen.camera_motion, seen.duration_s) for seen in steps]
    boxes, scores, motions, steps_s = map(list, zip(*kept, strict=True))
    frames = np.arange(1, len(kept) + 1).repeat([len(each) for each in scores])
    steadying = Steadying.of(motions, middle_px, fps)
    detections = Detections(
        frames, steadying.apply(frames, np.concatenate(boxes)), np.concatenate(scores), fps, len(kept)
    )
    yield from _linked(detections, steadying, np.array(steps_s))


def _linked(detections: Detections, steadying: Steadying | None, steps_s: Floats) -> _Parts:
    """Every frame is charged an equal share of the time."""
    link, start_s = entry_points(group="skytrail.linkers")["offline"].load(), time.perf_counter()
    rows = link(detections)
    if steadying:
        rows[:, 2:6] = steadying.undo(rows[:, 0].astype(int), rows[:, 2:6])
    yield rows, steps_s + (time.perf_counter() - start_s) / len(steps_s)


def _write(out: Path, parts: _Parts, start_s: float, about: dict[str, Any]) -> str:
    out.mkdir(parents=True, exist_ok=True)
    steps_s, athletes = [], 0
    with whole_file(out / _SUMMARY) as summary, whole_file(out / _TRACKS) as tracks:
        with tracks.open("w", encoding="ascii", newline="") as file:
            for rows, took_s in parts:
                write_tracks(file, rows)
                steps_s += took_s.tolist()
                athletes = max(athletes, int(rows[:, 1].max(initial=0)))
        frames, seconds = len(steps_s), time.monotonic() - start_s
        figures = {"frames": frames, "tracks": athletes, "seconds": round(seconds, 6)}
        content = {
            "version": VERSION,
            **about,
            **figures,
            "step_ms": step_figures(np.multiply(steps_s, 1000)),
        }
        summary.write_text(json.dumps(content, indent=2) + "\n")
    return f"{frames} frames in {seconds:.1f} s: {athletes} tracks. Results are in {out}"
