"""Frames from video, model-labelled by the tracker, and laid out for correction."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Sized
from pathlib import Path
from typing import NamedTuple

from skytrail.camera.frame import Frame
from skytrail.camera.sources import open_source
from skytrail.camera.suffixes import VIDEO_SUFFIXES
from skytrail.cli.signals import stop_requests
from skytrail.detect.gates import load_gate_detector
from skytrail.detect.load import is_engine, load_detector
from skytrail.detect.sharing import share_out
from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box, Point
from skytrail.track.target import State, Target
from skytrail.track.tracker import Tracker
from skytrail_export.datasets.dataset import (
    ATHLETE,
    GATE,
    Dataset,
    Interval,
    Label,
    Sample,
    distinct,
    frame_name,
    plain_name,
)
from skytrail_export.datasets.formats import coco, label_studio
from skytrail_export.datasets.reading import files_under
from skytrail_export.datasets.store import (
    CREDIT_KEY,
    FOR_CVAT,
    MODEL_LABELLED,
    YAML_NAME,
    Shelf,
    refuse_own_sources,
    whole_folder,
    write_yaml,
)
from skytrail_export.datasets.sweep import sweep

NAMES = (ATHLETE, GATE)
_LET_GO_AFTER_S = 3.0
"""Long footage holds many runs, so an athlete who is gone makes way for the next."""
_SEARCHERS = 2
"""Searching a kept frame takes about twice as long as tracking the frames before it."""


class Harvest(NamedTuple):
    dataset: Dataset
    failures: list[str]
    """Of videos that broke, and of Ctrl-C. The frames before are kept."""


class _Searcher:
    def __init__(self, model: Path | None) -> None:
        self._athletes = load_detector(model)
        self._gates = None if is_engine(model) else load_gate_detector(model)

    def labelled(self, kept: tuple[Frame, Target]) -> tuple[Frame, list[Label]]:
        frame, target = kept
        seen = [target.box] if target.box and target.state is State.TRACKING else []
        hints = [*target.neighbours, *([target.box] if target.box else [])]
        people = seen + sweep(self._athletes, frame.image, seen, hints)
        gates = sweep(self._gates, frame.image) if self._gates else []
        return frame, [*(Label(ATHLETE, box) for box in people), *(Label(GATE, box) for box in gates)]


def _kept(
    video: Path, tracker: Tracker, every_s: float, advance: Callable[[int], None], signals: Sized
) -> Iterator[tuple[Frame, Target]]:
    """The tracker sees every frame, and so holds the athlete where blur defeats the detector."""
    interval, held_s = Interval(every_s), None
    with open_source(video) as source:
        for frame in source:
            target = tracker.step(frame)
            if target.box:
                held_s = frame.time_s
            elif held_s is not None and frame.time_s - held_s > _LET_GO_AFTER_S:
                tracker.choose(None)
                held_s = None
            advance(1)
            if interval.is_due(frame.time_s):
                yield frame, target
            if signals:
                raise SkytrailError(f"stopped at {frame.time_s:.0f} s of {video}")


def harvest(
    paths: Sequence[Path],
    out: Path,
    *,
    every_s: float,
    pick: Box | Point | None,
    model: Path | None,
    overwrite: bool,
    advance: Callable[[int], None],
) -> Harvest:
    videos = _videos(paths)
    if pick is not None and len(videos) > 1:
        raise SkytrailError(f"--box and --point mark the athlete of one video, and there are {len(videos)}")
    refuse_own_sources(videos, out)
    detector, searchers = load_detector(model), [_Searcher(model) for _ in range(_SEARCHERS)]
    samples, failures = [], []
    with whole_folder(out, overwrite=overwrite) as folder, stop_requests() as signals:
        shelf = Shelf(folder, "train", NAMES)
        for video, name in zip(videos, _names(videos), strict=True):
            kept = _kept(video, Tracker(detector, pick), every_s, advance, signals)
            try:
                for frame, labels in share_out(_Searcher.labelled, searchers, kept):
                    image = shelf.add(frame_name(name, frame.number), frame.image, labels)
                    height, width = frame.image.shape[:2]
                    samples.append(Sample(image, (width, height), tuple(labels), name, "train"))
            except SkytrailError as error:
                failures.append(str(error))
                if signals:
                    break
        # Part of a run is worth keeping, but not in place of a whole one.
        if signals and (out / YAML_NAME).exists():
            raise SkytrailError(f"stopped; the earlier dataset in {out} is as it was")
        if not samples:
            raise SkytrailError(failures[0])
        coco.write(folder / FOR_CVAT, NAMES, samples, MODEL_LABELLED)
        label_studio.write(folder, NAMES, samples, MODEL_LABELLED)
        write_yaml(folder / YAML_NAME, NAMES, {"train": "images/train"}, **{CREDIT_KEY: MODEL_LABELLED})
    return Harvest(Dataset(NAMES, tuple(samples)), failures)


def _videos(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the videos in it, or if it has none, for its images in order."""
    videos = []
    for path in paths:
        if not path.exists():
            raise SkytrailError(f"{path} does not exist")
        videos += [each for each in files_under(path) if each.suffix.lower() in VIDEO_SUFFIXES] or [path]
    return list({video.resolve(): video for video in videos}.values())


def _names(videos: Sequence[Path]) -> list[str]:
    """Every camera calls its first video the same."""
    counts = Counter(video.stem for video in videos)
    return distinct(
        plain_name(video.stem if counts[video.stem] == 1 else f"{video.absolute().parent.name}-{video.stem}")
        for video in videos
    )
