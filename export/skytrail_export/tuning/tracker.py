"""Tuning the tracker on labelled videos, and proving the result on footage that the search never saw."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import optuna
from optuna.distributions import FloatDistribution

from skytrail.detect.interface import Detector
from skytrail.errors import SkytrailError
from skytrail.track.profile import RANGES, write_profile
from skytrail.track.settings import TrackerSettings
from skytrail_export.tuning.clips import Attempt, Clip, Decoded, Video, cut, score_clips, split
from skytrail_export.tuning.held_out import RESULTS, doubt, hand_over
from skytrail_export.tuning.options import Search
from skytrail_export.tuning.problem import Goal, Parameter, Problem, report
from skytrail_export.tuning.study import run_study
from skytrail_ground.scoring.measures import Scores, mean_scores

WRONG_LOCK_WEIGHT = 5
"""A frame on the wrong person costs what five perfectly held frames earn."""
_STAGES = 8
"""Of a trial, after each of which it may be pruned."""

_SCALES = {"agility", "detection_noise", "size_drift", "size_noise", "size_spring", "filter_rate"}
"""Searched by ratio."""
SPACE = {
    name: Parameter(getattr(TrackerSettings, name), FloatDistribution(low, high, log=name in _SCALES))
    for name, (low, high) in RANGES.items()
}


class Pair(NamedTuple):
    defaults: Scores
    tuned: Scores


def merit(scores: Scores) -> float:
    return scores.success - WRONG_LOCK_WEIGHT * scores.wrong_lock


def tune_tracker(
    videos: Sequence[Video],
    detector: Detector,
    model: Path,
    search: Search,
    *,
    hold_out: Sequence[str],
    most_frames: int,
) -> None:
    searched, held = split(videos, hold_out)
    clips, held_clips = cut(searched), cut(held)
    for found, purpose in ((clips, "search on"), (held_clips, "hold out")):
        if not found:
            raise SkytrailError(
                f"there is no footage to {purpose}: it takes 10 frames from a clear box of the athlete"
            )
    starts = accumulate((len(clip.rows) for clip in clips), initial=0)
    clips = [clip for clip, start in zip(clips, starts, strict=False) if start < most_frames]
    held = [clip for clip in held if clip.rows]
    print(f"Searching on {_described(clips)}\nHolding out {_described(held_clips)}", flush=True)
    for video, _ in held:  # A broken video must not wait to show itself until the search is over.
        sum(1 for _ in video.frames())

    best = run_study(_problem(clips, detector, model), search, RESULTS).best
    values = {name: float(f"{best.params[name]:.4g}") for name in SPACE}
    scores = score_clips([*held_clips, *held], detector, [TrackerSettings(), TrackerSettings(**values)])
    pairs = [Pair(*each) for each in scores]
    _hand_over(values, pairs[: len(held_clips)], pairs[len(held_clips) :], held, search.out)


def _described(clips: Sequence[Clip]) -> str:
    names = dict.fromkeys(video.job.name for video, _ in clips)
    return f"{sum(len(rows) for _, rows in clips)} frames in {len(clips)} clips of {', '.join(names)}"


def _problem(clips: Sequence[Clip], detector: Detector, model: Path) -> Problem:
    decoded, stride = Decoded(clips), math.ceil(len(clips) / _STAGES)

    def evaluate(trial: optuna.Trial) -> list[float]:
        total = 0.0
        for done, clip in enumerate(clips, 1):
            attempt = Attempt(clip, detector, TrackerSettings(**trial.params))
            for frame in decoded.frames(clip):
                attempt.step(frame)
            total += merit(attempt.scores()) / len(clips)
            if done % stride == 0 and done < len(clips):
                report(trial, done // stride - 1, total)
        return [total]

    conditions = {
        "footage": [f"{video.digest} {rows.start}-{rows.stop}" for video, rows in clips],
        "model": hashlib.sha256(model.read_bytes()).hexdigest(),
    }
    return Problem("tracker", SPACE, [Goal("merit")], evaluate, conditions)


def objection(clips: Sequence[Pair], videos: Sequence[Pair]) -> str | None:
    """Why the held-out footage does not show the tuned settings to be better, if it does not."""
    if any(tuned.wrong_lock > defaults.wrong_lock for defaults, tuned in (_mean(clips), *videos)):
        return "has more wrong locks"
    gains = [merit(tuned) - merit(defaults) for defaults, tuned in (_mean(videos), *clips)]
    return doubt(gains[1:], gains[0])


def _mean(pairs: Sequence[Pair]) -> Pair:
    return Pair(*map(mean_scores, zip(*pairs, strict=True)))


def _hand_over(
    values: Mapping[str, float],
    clips: Sequence[Pair],
    videos: Sequence[Pair],
    held: Sequence[Clip],
    out: Path,
) -> None:
    rows = {"clips": _mean(clips), "whole videos": _mean(videos)}
    print(f"{'Held out':<24}Success  Precision  Wrong lock")
    for footage, pair in rows.items():
        for settings, each in pair._asdict().items():
            label = f"{footage}, {settings}"
            print(f"{label:<24}{each.success:<9.3f}{each.precision:<11.3f}{each.wrong_lock:.4f}")
    if reason := objection(clips, videos):
        values = {name: each.initial for name, each in SPACE.items()}
    record = {
        **{footage: _measures(pair) for footage, pair in rows.items()},
        "videos": {clip.video.job.name: _measures(pair) for clip, pair in zip(held, videos, strict=True)},
    }
    hand_over(out, reason, record, lambda path, verdict: write_profile(path, values, verdict))


def _measures(pair: Pair) -> dict[str, dict[str, float]]:
    return {
        settings: {name: getattr(scores, name) for name in ("success", "precision", "wrong_lock")}
        for settings, scores in pair._asdict().items()
    }
