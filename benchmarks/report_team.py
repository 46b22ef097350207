"""The team report on made-up games: its errors against the truth, and the command's time, memory and page."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from report_speed import report

from skytrail_ground.fusion.folder import write_fused
from skytrail_ground.sports.effort import Effort, effort_of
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


def write_games(rng: np.random.Generator, folder: Path) -> None:
    players = [games.player(rng, 90 * 60) for _ in range(22)]
    rows = games.boxes(rng, players, 0.5)
    short = rows[rows[:, 0] <= 5 * 60 * games.FPS]
    broken = short.copy()
    broken[:, 1] += 22 * (short[:, 0] // (10 * games.FPS))
    for name, some in {"5 minutes": short, "5 minutes in 660 tracks": broken, "90 minutes": rows}.items():
        games.store(folder / name, some)
    write_fused(folder / "90 minutes, fused", games.fused(players))


def speed(folder: Path) -> None:
    with ProcessPoolExecutor(1) as pool:  # A command's peak memory starts from its parent's.
        pool.submit(write_games, np.random.default_rng(8), folder).result()
    for game in sorted(folder.iterdir()):
        ground = () if "fused" in game.name else ("--corners", games.CORNERS, "--size", games.SIZE)
        print(f"{game.name}: {report(game, game, *ground)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", choices=["accuracy", "speed"])
    what = parser.parse_args().what
    if "accuracy" in what:
        accuracy(np.random.default_rng(7))
    if "speed" in what:
        with TemporaryDirectory() as scratch:
            speed(Path(scratch))
