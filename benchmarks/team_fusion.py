"""`skytrail fuse` on several people: python -m benchmarks.team_fusion [wildtrack] [shelf] [game] [match]."""

import argparse
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.follow_data import SHARED, SKYTRAIL
from skytrail_ground.scoring.ground import read_places, score_places
from tests.ground.fusion.games import Noise, stands, write_game, write_shelf, write_wildtrack

NOISES = {
    "none": Noise(0.0, 0.0, 0.0),
    "usual": Noise(),
    "usual, hidden missed": Noise(hidden=0.8),
    "harsh": Noise(0.08, 0.2, 0.2),
    "worst": Noise(0.1, 0.3, 0.3),
}


def shoots(part: str, data: Path) -> Iterator[tuple[str, Callable[[Path], object]]]:
    if part == "wildtrack":
        wildtrack = partial(write_wildtrack, data / "wildtrack", seed=1)
        yield "usual, first half", partial(wildtrack, noise=Noise(), frames=slice(200))
        yield "usual, second half", partial(wildtrack, noise=Noise(), frames=slice(200, None))
        yield from ((name, partial(wildtrack, noise=noise)) for name, noise in NOISES.items())
    elif part == "shelf":
        yield "usual, hidden missed", partial(write_shelf, data / "shelf", noise=Noise(hidden=0.8))
    elif part == "game":
        game = partial(write_game, seconds=300, seed=7)
        yield "four cameras", game
        yield "two cameras", partial(game, cameras=stands(2), rates=(30, 12.5))
        yield "one camera", partial(game, cameras=stands(1))
    else:
        yield "90 minutes", partial(write_game, seconds=5400, seed=7)


def measure(write: Callable[[Path], object]) -> str:
    with TemporaryDirectory() as scratch:
        write(shoot := Path(scratch, "shoot"))
        command = ["fuse", shoot, "--rig", shoot / "rig.toml", "--out", out := Path(scratch, "out")]
        # Through GNU time, since a child that is forked here starts with this process's peak memory.
        timed = subprocess.run(
            ["/usr/bin/time", "-f", "%U %S %M", SKYTRAIL, *command],
            capture_output=True,
            text=True,
            check=True,
        )
        truth, found = read_places(shoot / "truth.csv"), read_places(out / "trajectory.csv")
    user_s, system_s, kilobytes = map(float, timed.stderr.split())
    scores, error_m, _ = score_places(truth, found, 0.5)
    return (
        f"MOTA {scores.mota:.3f}, IDF1 {scores.idf1:.3f}, {scores.switches} switches, {error_m:.3f} m, "
        f"{len(set(found[:, 1]))} ids for {len(set(truth[:, 1]))}; "
        f"{user_s + system_s:.1f} s, {kilobytes / 1000:.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["wildtrack", "shelf", "game", "match"])
    for part in parser.parse_args().parts:
        for name, write in shoots(part, SHARED / "data/multiview"):
            print(f"{part}, {name}: {measure(write)}", flush=True)
