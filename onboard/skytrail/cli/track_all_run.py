"""One run of `skytrail track-all`. Its results appear together, and only once they are whole."""

import json
import sys
import time
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.record.summary import VERSION, step_figures
from skytrail.results import refuse_earlier, scratch_folder
from skytrail.team.job import Job, Tracked, linker
from skytrail.team.lanes import Pool, swim
from skytrail.team.laps import LAPS_FILE, PLACES_FILE, write_laps, write_places
from skytrail.team.mot import read_detections, write_tracks
from skytrail.team.recording import track_recording
from skytrail.team.scene_labels import SCENES_FILE
from skytrail.team.settings import TeamSettings
from skytrail.team.sport import load_sport

_TRACKS, _SUMMARY, _VIDEO = "tracks.txt", "summary.json", "annotated.mp4"
_RESULTS = (
    _TRACKS,
    _SUMMARY,
    _VIDEO,
    "still.jpg",
    "camera.npy",
    "anchor.npy",
    "times.npy",
    "keypoints.csv",
    LAPS_FILE,
    PLACES_FILE,
    "report.html",
    "athletes.csv",
)
"""With the report's, which new tracks would outdate."""


def run(job: Job, out: Path, *, overwrite: bool) -> int:
    """Print how it ended, and give the exit status. A video that breaks off keeps the tracks so far."""
    sport, inputs = load_sport(job.sport), [job.source, job.detections, job.scenes and Path(job.scenes)]
    pool = Pool(job.pitch, job.lanes, sport.timing) if job.pitch and job.lanes else None
    settings = sport.tracking_in_lanes if pool else sport.tracking

    def claim(*names: str) -> list[Path]:
        earlier = refuse_earlier(out, names, overwrite=overwrite)
        for path in filter(None, inputs):
            if Path(path).resolve() in map(Path.resolve, earlier):
                raise SkytrailError(f"{path} would be replaced by the results; choose another --out")
        return earlier

    earlier = claim(*_RESULTS)
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as until_saved, scratch_folder(out / _TRACKS) as folder:
        if job.source:
            from skytrail.cli.track_all_video import draw_video, track_video

            tracked = track_video(job, job.source, settings, out, lambda: claim(SCENES_FILE), until_saved)
        else:
            tracked = _track_detections(job, settings)
        swum = _by_lane(folder, tracked, pool) if pool else {}
        summary = _write(folder, job, tracked, swum)
        for path in earlier:
            path.unlink(missing_ok=True)
        for path in sorted(folder.iterdir(), key=lambda path: path.name == _SUMMARY):
            path.replace(out / path.name)
    if job.annotate and job.source:
        draw_video(job, job.source, tracked, summary.get("numbers", {}), out / _VIDEO)
    return _conclude(summary, settings, out)


def _conclude(summary: dict[str, Any], settings: TeamSettings, out: Path) -> int:
    outcome = "{frames} frames in {seconds:.1f} s: {tracks} tracks".format(**summary)
    if "laps" in summary:
        outcome += f", {summary['laps']} laps"
    if reason := summary["stop_reason"]:
        print(f"skytrail: {reason}; the results so far, {outcome}, are in {out}", file=sys.stderr)
        return 1
    print(f"{outcome}. Results are in {out}")
    if "laps" not in summary and str(summary["sport"]).lower() == "swimming":
        print("For lanes and lap splits, give the pool's --corners, --size and --lanes")
    elif "laps" not in summary and not summary["tracks"]:
        print(
            f"A track starts from boxes that score {settings.birth_score:g}: birth_score in a --sport profile"
        )
    return 0


def _track_detections(job: Job, settings: TeamSettings) -> Tracked:
    assert job.detections
    start_s, labels, detections = (
        time.monotonic(),
        job.scene_labels(settings),
        read_detections(job.detections, job.fps),
    )
    count, fps = detections.frame_count, detections.fps
    if labels:
        detections = replace(
            detections, scenes=labels.at(np.arange(count) + 1, np.arange(count) / fps).tolist()
        )
    if job.offline:
        link, linking_s = linker("offline"), time.monotonic()
        rows = link(detections, settings)
        return Tracked(rows, np.full(count, (time.monotonic() - linking_s) / count), fps, start_s)
    parts = [(rows[:, :7].copy(), steps_s) for rows, steps_s in track_recording(detections, settings)]
    rows, steps_s = map(np.concatenate, zip(*parts, strict=True))
    return Tracked(rows, steps_s, fps, start_s)


def _by_lane(folder: Path, tracked: Tracked, pool: Pool) -> dict[str, int | None]:
    """Make each id a lane, write the laps, and give what the summary says of them."""
    film = tracked.film
    times_s = film.times_s if film else np.arange(len(tracked.steps_s)) / tracked.fps
    try:
        tracked.rows, laps, places = swim(tracked.rows, pool, times_s, film.anchors if film else None)
    except SkytrailError as error:
        if not film:
            raise
        tracked.stop_reason = str(error)  # The corners are wrong, but the tracks may have taken hours.
        return {"pitch": None}
    write_laps(folder / LAPS_FILE, laps)
    write_places(folder / PLACES_FILE, places)
    return {"lanes": pool.lanes, "laps": len(laps)}


def _write(folder: Path, job: Job, tracked: Tracked, swum: dict[str, int | None]) -> dict[str, Any]:
    rows, film, watcher = tracked.rows, tracked.film, tracked.watcher
    with (folder / _TRACKS).open("w", encoding="ascii", newline="") as file:
        write_tracks(file, rows)
    summary: dict[str, Any] = {
        "version": VERSION,
        "source": str(job.source or job.detections),
        "offline": job.offline,
        "sport": job.sport,
        "pitch": job.pitch and asdict(job.pitch),
        **swum,
        "fps": tracked.fps,
        "frames": len(tracked.steps_s),
        "tracks": int(np.count_nonzero(np.bincount(rows[:, 1].astype(int)))),
        "stop_reason": tracked.stop_reason,
    }
    if watcher:
        watcher.write(folder, rows)
        summary["numbers"] = watcher.numbers(rows)
    if film:
        film.write(folder)
        summary["size_px"] = film.still.shape[1::-1]
    summary["seconds"] = round(time.monotonic() - tracked.start_s, 6)
    summary["step_ms"] = step_figures(tracked.steps_s * 1000)
    (folder / _SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="ascii")
    return summary
