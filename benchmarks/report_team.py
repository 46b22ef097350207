"""The report of a game: its errors against the truth."""

import argparse
import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

from skytrail.team.mot import sequence_info
from skytrail.team.pitch import Pitch
from skytrail_ground.sports.effort import Effort, effort_of, held_speed
from skytrail_ground.sports.one_camera import tracked_game
from skytrail_ground.sports.pace import pace_of

sys.path.append(str(Path(__file__).parent.parent))
from tests.ground.sports import games

FAULTS = {
    "None": {},
    "0.3 m, new in each frame": {"sigma_m": 0.3},
    "1 m, new in each frame": {"sigma_m": 1.0},
    "0.15 m, lasting 0.3 s": {"sigma_m": 0.15, "lasting_s": 0.3},
    "0.3 m, lasting 1 s": {"sigma_m": 0.3, "lasting_s": 1.0},
    "0.2 m, lasting 0.2 s, with gaps and jumps": {
        "sigma_m": 0.2,
        "lasting_s": 0.2,
        "gaps": True,
        "jumps": True,
    },
}
MINUTES = 15


def effort(seen: games.Player) -> Effort:
    return effort_of([pace_of(seen.time_s, seen.place_m, seen.place_m)])


def spread(errors: list[float]) -> str:
    return f"{np.mean(errors):+.1f} ({min(errors):+.1f} to {max(errors):+.1f})"


def accuracy(rng: np.random.Generator) -> None:
    truths = [games.player(rng, 60 * MINUTES) for _ in range(22)]
    standing = games.Player(truths[0].time_s, 0 * truths[0].place_m)
    print("| Error in each place | Raw steps, % | Distance, % | Top speed, km/h | Standing, m a minute |")
    for name, faults in FAULTS.items():
        seen = [games.spoilt(rng, truth, **faults) for truth in truths]
        raw = sum(one.distance_m for one in seen) / sum(truth.distance_m for truth in truths) - 1
        pairs = list(zip(map(effort, seen), truths, strict=True))
        distance = spread([100 * (found.distance / truth.distance_m - 1) for found, truth in pairs])
        top = spread([3.6 * (found.top_speed - truth.top_speed_m_s) for found, truth in pairs])
        still_m = effort(games.spoilt(rng, standing, **faults)).distance / MINUTES
        print(f"| {name} | {100 * raw:+.0f} | {distance} | {top} | {still_m:.0f} |")


def real(folder: Path, truth: Path) -> None:
    """Each moment of track-all's tracks against the nearest person's, in a truth that has places."""
    rows, fps = np.loadtxt(truth, delimiter=","), sequence_info(truth)["framerate"]
    to_picture, _ = cv2.findHomography(rows[:, 7:9], rows[:, 2:4] + rows[:, 4:6] * (0.5, 1))
    origin_m, size_m = np.median(rows[:, 7:9], axis=0), (5.0, 5.0)
    corners_m = origin_m + np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * size_m
    pitch = Pitch(tuple(cv2.perspectiveTransform(corners_m, to_picture).ravel().tolist()), size_m)
    people = (rows[rows[:, 1] == number] for number in np.unique(rows[:, 1]))
    paces = [pace_of((own[:, 0] - 1) / fps, own[:, 7:9], own[:, 7:9] - origin_m) for own in people]
    known = np.vstack([np.c_[100 * one.time_s, one.place, one.speed, held_speed(one)] for one in paces])
    known = known[np.isfinite(known[:, 1])]
    tree, sums, tops = KDTree(known[:, :3]), np.zeros(2), []
    for athlete in tracked_game(folder, pitch, {}).athletes:
        (one,) = athlete.paces
        apart_m, nearest = tree.query(np.nan_to_num(np.c_[100 * one.time_s, one.place], nan=1e6))
        if (matched := apart_m < 1.5).sum() > 3 * fps and athlete.effort.top_speed:
            sums += one.speed[matched].sum(), known[nearest[matched], 3].sum()
            tops.append(3.6 * (athlete.effort.top_speed - np.nanmax(known[nearest[matched], 4])))
    print(f"{len(tops)} tracks: distance {sums[0] / sums[1] - 1:+.1%}, top speed {spread(tops)} km/h")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "real"])
    parser.add_argument(
        "paths", nargs="*", type=Path, help="For real: track-all's folder, and PETS09's gt.txt"
    )
    arguments = parser.parse_args()
    if arguments.what == "real":
        real(*arguments.paths)
    else:
        accuracy(np.random.default_rng(7))
