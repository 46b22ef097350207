"""Made-up players whose every step is known, and what a tracker makes of them."""

import json
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from skytrail.team.mot import write_tracks
from skytrail.team.pitch import Pitch
from skytrail_ground.fusion.trajectory import TEAM_RATE_HZ, Run, Trajectory
from skytrail_ground.sports.signals import interpolated
from tests.ground.sports import lines

FPS = 25
PITCH = Pitch((60, 1000, 1860, 1000, 1500, 380, 420, 380), (105, 68))
CORNERS, SIZE = "60,1000,1860,1000,1500,380,420,380", "105x68"
_GAITS = np.array([[0, 0.2, 5], [1.3, 0.38, 6], [3, 0.26, 4], [4.8, 0.1, 3], [6.2, 0.04, 3], [8, 0.02, 3]])
"""Metres a second, how often it is chosen, and about how many seconds it lasts."""


class Player(NamedTuple):
    time_s: np.ndarray
    place_m: np.ndarray

    @property
    def distance_m(self):
        return np.linalg.norm(np.diff(self.place_m, axis=0), axis=1).sum()

    @property
    def top_speed_m_s(self):
        gone_m = np.linalg.norm(np.diff(self.place_m, axis=0), axis=1).cumsum()
        return (gone_m[FPS:] - gone_m[:-FPS]).max()


def player(rng, seconds):
    """Stands, walks, runs and sprints from place to place on the pitch, at about 100 m a minute."""
    times_s, places_m = [0.0], [rng.uniform(5, (100, 63))]
    while times_s[-1] < seconds:
        speed_m_s, _, usual_s = _GAITS[rng.choice(len(_GAITS), p=_GAITS[:, 1])]
        lasts_s, way = usual_s * rng.uniform(0.5, 1.5), rng.uniform(3, (102, 65)) - places_m[-1]
        times_s.append(times_s[-1] + lasts_s)
        places_m.append(places_m[-1] + way * min(speed_m_s * lasts_s / np.linalg.norm(way), 1))
    time_s = np.arange(seconds * FPS) / FPS
    place_m = np.column_stack([np.interp(time_s, times_s, axis) for axis in np.transpose(places_m)])
    return Player(time_s, gaussian_filter1d(place_m, 0.45 * FPS, axis=0, mode="nearest"))


def errors(rng, count, sigma, lasting_s=0.0):
    kept = np.exp(-1 / (FPS * lasting_s)) if lasting_s else 0.0
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(0, sigma, (count, 2)), axis=0)


def spoilt(rng, truth, sigma_m=0.0, lasting_s=0.0, *, gaps=False, jumps=False):
    """With `gaps`, a tenth of the frames are missed, and up to 1.5 s every 15 s. With `jumps`, the track
    is on someone 1 to 10 m away every 20 s, and one place in a hundred is metres out."""
    count = len(truth.time_s)
    place_m, kept = truth.place_m + errors(rng, count, sigma_m, lasting_s), np.ones(count, bool)
    if gaps:
        kept = rng.random(count) > 0.1
        for start in rng.integers(count, size=count // (15 * FPS)):
            kept[start : start + rng.integers(5, 1.5 * FPS)] = False
    if jumps:
        for start in rng.integers(count, size=count // (20 * FPS)):
            angle = rng.uniform(0, 2 * np.pi)
            place_m[start:] += rng.uniform(1, 10) * np.array([np.cos(angle), np.sin(angle)])
        place_m += errors(rng, count, 2.0) * (rng.random((count, 1)) < 0.01)
    return Player(truth.time_s[kept], place_m[kept])


def boxes(rng, players, sigma_px=0.0):
    """Rows of frame, id, box and score, from a fixed camera in the stand."""
    rows = []
    for number, one in enumerate(players, 1):
        feet = cv2.perspectiveTransform(one.place_m[None], np.linalg.inv(PITCH.ground_from_picture))[0]
        height = (feet[:, 1] + 550) / 50
        feet += errors(rng, len(feet), sigma_px, 0.1)
        box = feet[:, 0] - height / 5, feet[:, 1] - height, height / 2.5, height
        rows.append(np.column_stack(np.broadcast_arrays((one.time_s * FPS).round() + 1, number, *box, 0.9)))
    rows = np.concatenate(rows)
    return rows[rows[:, 0].argsort(kind="stable")]


def store(folder, rows, **summary):
    """As track-all does."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "tracks.txt").open("w", encoding="ascii") as file:
        write_tracks(file, rows)
    about = {"version": 1, "source": "game.mp4", "frames": int(rows[:, 0].max(initial=1)), "fps": FPS}
    (folder / "summary.json").write_text(json.dumps(about | summary), encoding="utf-8")
    return folder


def fused(players):
    """At the rate, and in the frame, that `fuse` gives a team."""
    runs = []
    for number, one in enumerate(players, 1):
        time_s = np.arange(one.time_s[0], one.time_s[-1], 1 / TEAM_RATE_HZ)
        place_m = np.column_stack([*interpolated(time_s, *one).T, np.ones(len(time_s))])
        ones = np.ones(len(time_s), int)
        line = Trajectory(time_s, place_m, 0 * place_m, 0 * place_m + 0.1, ones / 10, 2 * ones, TEAM_RATE_HZ)
        runs.append(Run(number, f"Athlete {number}", line))
    return replace(lines.fused_of(), runs=runs, is_team=True, origin=None)
