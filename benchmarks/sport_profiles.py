"""Each sport's profile against the defaults, on boxes that it was not fitted on; and lanes and lap splits.

python benchmarks/sport_profiles.py profiles regimes laps pan
"""

import sys
from dataclasses import replace

import cv2
import numpy as np
import sport_data as data
from sport_data import FPS

from skytrail.team.anchor import Anchor
from skytrail.team.lanes import Pool, swim
from skytrail.team.pitch import Pitch
from skytrail.team.sport import load_sport
from skytrail_export.tuning.hota import hota
from skytrail_ground.association.offline import track_offline
from skytrail_hil.pool.film import PoolRenderer
from skytrail_hil.pool.race import SIZE_PX, Race

DEFAULTS, SWIMMING = load_sport(None).tracking, load_sport("swimming").tracking
RACES = range(200, 220)


def mean_hota(games, settings, *, offline=False):
    tracks = (
        track_offline(game.detections, settings) if offline else game.tracks(settings) for game in games
    )
    return f"{100 * np.mean([hota(game.truth, each) for game, each in zip(games, tracks, strict=True)]):.1f}"


def profiles():
    sets = [
        ("alpine", "simulated", [shot for seed in range(100, 106) for shot in data.snow("alpine", seed)]),
        ("alpine", "DTB70", data.filmed_snow("Skiing*")),
        ("halfpipe", "simulated", [shot for seed in range(100, 106) for shot in data.snow("halfpipe", seed)]),
        ("halfpipe", "DTB70", data.filmed_snow("SnowBoarding*")),
        ("team", "SportsMOT", [game for seed in range(10, 14) for game in data.sportsmot(seed)[1::3]]),
        ("swimming", "simulated", [data.pool(Race(seed)).ways()[0] for seed in RACES[:8]]),
    ]
    for sport, source, games in sets:
        choices = DEFAULTS, load_sport(sport).tracking
        online, offline = ([mean_hota(games, each, offline=way) for each in choices] for way in (False, True))
        print(f"{sport}, {source}: online", *online, " offline", *offline, flush=True)


def nearest_truth(game, rows):
    """For each row that is on a swimmer, its index and the swimmer's lane."""
    truth = np.full((game.detections.frame_count + 1, int(game.truth[:, 1].max()) + 1, 4), 1e9)
    truth[tuple(game.truth[:, :2].T.astype(int))] = game.truth[:, 2:6]
    boxes = truth[rows[:, 0].astype(int)]
    off = boxes[..., :2] + boxes[..., 2:] / 2 - (rows[:, 2:4] + rows[:, 4:6] / 2)[:, None]
    apart = np.linalg.norm(off, axis=2)
    on = np.flatnonzero(apart.min(axis=1) < np.hypot(*rows[:, 4:6].T) / 2)
    return on, apart.argmin(axis=1)[on]


def regimes():
    races, names = [Race(seed) for seed in RACES], list(SWIMMING.regimes)
    games = [data.pool(race) for race in races]
    plain = [game.ways()[0] for game in games]
    print("defaults", mean_hota(plain, DEFAULTS))
    only = {"swimming": SWIMMING.regimes["swimming"].model_copy(update={"then": None})}
    print("no regimes", mean_hota(plain, SWIMMING.model_copy(update={"regimes": only})))
    print("scenes given", mean_hota(games, SWIMMING), "\ninferred", mean_hota(plain, SWIMMING))
    even = {name: each.model_copy(update={"aspect_weight": 1.0}) for name, each in SWIMMING.regimes.items()}
    print("inferred, aspect weight 1", mean_hota(plain, SWIMMING.model_copy(update={"regimes": even})))
    counts, pictures = np.zeros((5, 5)), 0
    for race, game, labelled in zip(races, plain, games, strict=True):
        rows = game.tracks(SWIMMING)
        on, lanes = nearest_truth(game, rows)
        for lane, swimmer in race.swimmers.items():
            own = rows[on[lanes == lane]]
            scenes = swimmer.scenes((own[:, 0] - 1) / FPS)
            np.add.at(counts, ([names.index(scene) for scene in scenes], own[:, 8].astype(int)), 1)
            pictures += (np.array(labelled.detections.scenes)[own[:, 0].astype(int) - 1] == scenes).sum()
    print(
        f"true scene: {np.trace(counts) / counts.sum():.3f}; the picture's is {pictures / counts.sum():.3f}"
    )
    print(*(f"{n} {share:.2f}" for n, share in zip(names, np.diag(counts) / counts.sum(axis=1), strict=True)))


def judged(race, game, *, offline=False, anchors=None, late_s=0.0):
    """HOTA, the boxes, those in the wrong lane, the laps asked, and the errors of splits and of totals."""
    settings = load_sport("swimming").tracking_in_lanes
    rows = track_offline(game.detections, settings) if offline else game.tracks(settings)
    times_s = np.arange(game.detections.frame_count) / FPS
    corners = tuple(race.corners_px.ravel().tolist())
    result = swim(rows, Pool(Pitch(corners, (race.length_m, race.width_m)), race.lanes), times_s, anchors)
    on, lanes = nearest_truth(game, result.rows)
    splits, totals = [], []
    for lap in result.laps:
        walls_s = np.array([race.start_s, *race.swimmers[lap.lane].walls_s])
        at = np.abs(walls_s - lap.end_s - late_s).argmin()
        splits.append(lap.split_s - walls_s[at] + walls_s[at - 1])
        if at == race.laps == lap.lap:
            totals.append(lap.total_s - walls_s[at] + walls_s[0])
    asked = sum(each > late_s for one in race.swimmers.values() for each in (race.start_s, *one.walls_s[:-1]))
    wrong = len(result.rows) - (result.rows[on, 1] == lanes).sum()
    return hota(game.truth, result.rows), len(result.rows), wrong, asked, splits, totals


def show(label, results):
    scores, boxes, wrong, asked, splits, totals = zip(*results, strict=True)
    splits, totals = np.abs(np.concatenate(splits)), np.abs(np.concatenate(totals))
    splits = splits[np.isfinite(splits)]
    print(
        f"{label}: HOTA {100 * np.mean(scores):.1f}, wrong lane or no swimmer {sum(wrong) / sum(boxes):.2%},",
        f"{len(splits)} of {sum(asked)} laps, split error {splits.mean():.2f} s, worst {splits.max():.2f} s,",
        f"total's {totals.mean():.2f} s ({len(totals)})" if len(totals) else "",
        flush=True,
    )


def laps():
    races = [Race(seed, laps=4 if seed % 4 == 0 else 2) for seed in RACES]
    pairs = [(race, data.pool(race).ways()[0]) for race in races]
    show("online", [judged(*pair) for pair in pairs])
    show("offline", [judged(*pair, offline=True) for pair in pairs])
    late = [(race, game.part(250, game.detections.frame_count)) for race, game in pairs]
    show("joined at 10 s", [judged(*pair, late_s=250 / FPS) for pair in late])


def moved(frames, boxes, homographies):
    """The boxes in the moving picture, and which are inside it."""
    h = homographies[frames.astype(int) - 1]
    low, high = (
        np.einsum("nij,nj->ni", h[:, :, :2], p) + h[:, :, 2]
        for p in (boxes[:, :2], boxes[:, :2] + boxes[:, 2:])
    )
    low, high = low[:, :2] / low[:, 2:], high[:, :2] / high[:, 2:]
    return np.hstack([low, high - low]), ((low > 0) & (high < SIZE_PX) & (high > low)).all(axis=1)


def panned(race):
    """The camera's motion is measured from rendered frames."""
    game = data.pool(race).ways()[0]
    given, times_s = game.detections, np.arange(game.detections.frame_count) / FPS
    homographies, renderer = data.panning(race, times_s), PoolRenderer(race)
    anchor = Anchor(renderer.frame(0.0))
    pictures = (
        cv2.warpPerspective(renderer.frame(t), h, SIZE_PX) for t, h in zip(times_s, homographies, strict=True)
    )
    anchors = np.array([anchor.locate(picture) for picture in pictures])
    boxes, kept = moved(given.frames, given.boxes, homographies)
    given = replace(given, frames=given.frames[kept], boxes=boxes[kept], scores=given.scores[kept])
    game.truth[:, 2:6], kept = moved(game.truth[:, 0], game.truth[:, 2:6], homographies)
    return replace(game, detections=given, truth=game.truth[kept]), anchors


def pan():
    races = [Race(1), Race(14)]
    filmed = zip(races, map(panned, races), strict=True)
    show("zoom and pan", [judged(race, game, anchors=anchors) for race, (game, anchors) in filmed])


if __name__ == "__main__":
    for word in sys.argv[1:]:
        {"profiles": profiles, "regimes": regimes, "laps": laps, "pan": pan}[word]()
