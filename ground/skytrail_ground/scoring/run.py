"""Runs Skytrail's tracker over a dataset. Of the truth, the tracker gets the first box and nothing else."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skytrail.api import follow
from skytrail.camera.images import image_sequence
from skytrail.camera.sources import Source, open_source
from skytrail.cli.track_run import record_run
from skytrail.detect.load import load_detector
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box
from skytrail.results import claim_folder
from skytrail.track.profile import load_profile
from skytrail_ground.scoring import uav123
from skytrail_ground.scoring.files import SUMMARY_FILE, TARGET_FILE, read_truth
from skytrail_ground.scoring.layouts import Labelled, footage_in
from skytrail_ground.scoring.measures import has_box
from skytrail_ground.scoring.output import COMPARISON_FILES


class Job(NamedTuple):
    name: str
    pick: Box
    open: Callable[[], Source]


def plan(sequence: Labelled, fps: float | None) -> Job:
    """Find and check a sequence's footage, so that a long run does not fail near its end."""
    truth = read_truth(sequence.truth_path)
    if not has_box(truth)[0]:
        raise SkytrailError(f"{sequence.truth_path} has no box in its first frame to start the tracker from")
    x, y, w, h = truth[0].tolist()
    footage = _uav123_footage if uav123.is_annotation(sequence.truth_path) else _footage_beside
    pick = Box(x - sequence.origin, y - sequence.origin, w, h)
    return Job(sequence.name, pick, footage(sequence.truth_path, len(truth), fps))


def track_jobs(
    jobs: Sequence[Job],
    out: Path,
    *,
    model: Path | None,
    engine: str | None,
    profile: Path | None,
    video: bool,
    overwrite: bool,
) -> int:
    """Write each job's results to `out`/NAME as `skytrail track` does. The first failure gives the status."""
    # Earlier results go all at once, or a run that stops early would leave a mixture of two to be scored.
    # So the profile and the model are proved first.
    settings, detector = load_profile(profile), load_detector(model, engine=engine)
    names = [f"{job.name}/{file}" for job in jobs for file in (TARGET_FILE, SUMMARY_FILE)]
    claim_folder(out, [*COMPARISON_FILES, *names], overwrite=overwrite)
    for number, job in enumerate(jobs, 1):
        print(f"{number}/{len(jobs)} {job.name}", flush=True)
        with job.open() as source:
            steps = follow(source, job.pick, detector, settings)
            if status := record_run(source, steps, out / job.name, video=video, overwrite=overwrite):
                return status
    return 0


def _uav123_footage(truth_path: Path, frames: int, fps: float | None) -> Callable[[], Source]:
    images, true_fps = uav123.images_and_fps(truth_path, frames)
    if fps not in (None, true_fps):
        raise SkytrailError(f"{images[0].parent.parent} has {true_fps:g} frames a second; leave out --fps")
    name = f"{images[0]} to {images[-1].name}"
    return lambda: Source(image_sequence(name, images, true_fps))


def _footage_beside(truth_path: Path, frames: int, fps: float | None) -> Callable[[], Source]:
    found = footage_in(truth_path.parent)
    if not truth_path.name.lower().startswith("groundtruth"):
        found = [path for path in found if path.stem == truth_path.stem]
    if len(found) != 1:
        raise SkytrailError(f"{truth_path} needs one video or img folder beside it, and has {len(found)}")
    open_footage = partial(open_source, found[0], fps=fps)
    with open_footage() as source:
        # A video's count is only a claim, so it is checked when its rows are scored.
        if found[0].is_dir() and source.frame_count != frames:
            raise SkytrailError(
                f"{found[0]} has {source.frame_count} images, but its truth has {frames} frames"
            )
    return open_footage
