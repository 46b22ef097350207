"""Shoots of several people with known truth: a made-up game, and WILDTRACK's and Shelf's boxes."""

import json
import re
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from skytrail.geometry.camera import Camera
from skytrail.geometry.camera_file import from_opencv, write_camera
from skytrail.team.mot import write_tracks
from skytrail_calibration.formats.entry import Pose
from skytrail_calibration.rig.file import write_rig
from skytrail_calibration.rig.model import Clock, Rig, RigCamera
from skytrail_ground.fusion.sightings import across

PITCH_M = np.array([105.0, 68.0])
LENS = Camera.from_fov(3840, 2160, 1.6)


class Noise(NamedTuple):
    jitter: float = 0.05
    """Of each edge of a box, as a share of its width or height."""
    missed: float = 0.1
    false: float = 0.1
    """For each true box."""
    hidden: float = 0.0
    """The share missed of boxes that a nearer one covers by over 60%."""


def play(seconds, players=22, seed=0):
    """Places (times, players, 2) as a function of time. The nearest four chase the ball at up to 9 m/s."""
    rng, step_s = np.random.default_rng(seed), 0.1
    home = rng.uniform(-0.35, 0.35, (players, 2)) * PITCH_M
    place, velocity, ball, aim = home.copy(), np.zeros((players, 2)), np.zeros(2), np.zeros(2)
    roam, pace, places = np.zeros((players, 2)), np.ones(players), []
    for step in range(int(seconds / step_s) + 40):
        if step % 10 == 0:
            aim = rng.uniform(-0.45, 0.45, 2) * PITCH_M if rng.random() < 0.2 else aim
            anew = rng.random(players) < 0.3
            roam[anew], pace[anew] = (
                rng.normal(0, 6, (anew.sum(), 2)),
                rng.gamma(2, 1.1, anew.sum()).clip(0, 8),
            )
        ball += (aim - ball) * 0.05
        goal, top = 0.7 * home + 0.4 * ball + roam, pace.copy()
        chasing = np.argsort(np.hypot(*(place - ball).T))[:4]
        goal[chasing], top[chasing] = ball + 0.25 * roam[chasing], 9.0
        way = goal - place
        wish = way * np.minimum(top / np.hypot(*way.T).clip(1e-6), 0.8)[:, None]
        apart = (ahead := place + 0.3 * velocity)[:, None] - ahead
        near = np.hypot(*apart.T).clip(1e-3)[..., None]
        push = (wish - velocity) / 0.6 + (apart / near * 30 * (1.0 - near).clip(0)).sum(axis=1)
        velocity += step_s * push * np.minimum(1, 6 / np.hypot(*push.T).clip(1e-6))[:, None]
        places.append(place := place + step_s * velocity)
    return CubicSpline(np.arange(len(places)) * step_s - 2, np.array(places))


def level(place_m):
    return np.zeros(place_m.shape[:-1])


def stands(count=4, height_m=12.0):
    """Behind the corners, each looking at the middle."""
    cameras = {}
    for number, corner in enumerate([(1, 1), (-1, -1), (-1, 1), (1, -1)][:count]):
        place_m = np.append(corner * (PITCH_M / 2 + (3, 6)), height_m)
        forward = -place_m * (0.6, 0.6, 1) / np.linalg.norm(place_m * (0.6, 0.6, 1))
        right, up = across(forward[None])[0]
        cameras[f"cam{number}"] = RigCamera(
            f"cam{number}", LENS, place_m, np.column_stack([forward, right, -up])
        )
    return cameras


def film(camera, feet_m, statures_m, rng):
    """Corners (frames, people, 4) of bodies that sway, stoop and bob."""

    def slow(sigma_m):
        return 3.3 * sigma_m * gaussian_filter1d(rng.normal(size=feet_m.shape[:2]), 3, axis=0)

    def pixels(up_m):
        points_m = feet_m + np.multiply.outer(up_m, [0, 0, 1]) - camera.position_m
        return camera.lens.pixels(points_m.reshape(-1, 3) @ camera.enu_from_camera).reshape(*up_m.shape, 2)

    low, high = pixels(slow(0.04)), pixels(statures_m - 0.05 + slow(0.05))
    metre_px = (low - high)[..., 1] / statures_m
    x, half = (low + high)[..., 0] / 2 + slow(0.04) * metre_px, (0.33 + slow(0.04)) * metre_px
    return np.stack([x - half, high[..., 1], x + half, low[..., 1]], axis=-1)


def detect(corners, lens, noise, rng):
    """Rows of frame, true id or -1, box and score, cut to the picture. `corners` has NaN for the unseen."""
    kept = np.isfinite(corners).all(axis=2) & (rng.random(corners.shape[:2]) > noise.missed)
    for person in range(corners.shape[1] if noise.hidden else 0):
        own = corners[:, person, None]
        shared = (np.minimum(own, corners)[..., 2:] - np.maximum(own, corners)[..., :2]).clip(0).prod(axis=2)
        covers = (shared > 0.6 * (own[..., 2:] - own[..., :2]).prod(axis=2)) & (corners[..., 3] > own[..., 3])
        kept[:, person] &= ~covers.any(axis=1) | (rng.random(len(own)) > noise.hidden)
    frames, ids = np.nonzero(kept)
    # A false box is a true one moved sideways, in another frame, so its size does not give it away.
    count = int(noise.false * np.isfinite(corners[..., 0]).sum())
    false = corners[kept][rng.integers(len(frames), size=count)]
    false += np.outer(rng.normal(0, 2, count) * (false[:, 2] - false[:, 0]), [1, 0, 1, 0])
    frames, ids = (
        np.append(frames, rng.integers(len(corners), size=count)),
        np.append(ids, np.full(count, -1)),
    )
    boxes = np.vstack([corners[kept], false])
    size = boxes[:, 2:] - boxes[:, :2]
    boxes = (boxes + rng.normal(0, noise.jitter, boxes.shape) * np.tile(size, 2)).clip(
        0, (lens.width, lens.height) * 2
    )
    boxes[:, 2:] -= boxes[:, :2]
    rows = np.column_stack([frames + 1, ids, boxes, np.full(len(ids), 0.9)])
    rows = rows[(boxes[:, 2:] > np.maximum(0.3 * size, 2)).all(axis=1)]
    return rows[np.lexsort((rng.random(len(rows)), rows[:, 0]))]


def write_view(folder, camera, rows, fps, *, ids=False):
    (own := folder / camera.name).mkdir(parents=True)
    write_camera(camera.lens, own / "camera.yaml")
    (own / "seqinfo.ini").write_text(f"[Sequence]\nframeRate={fps}\n")
    with (own / "tracks.txt").open("w") as file:
        write_tracks(file, rows if ids else np.where(np.arange(7) == 1, -1, rows))


def write_truth(folder, rows):
    np.savetxt(folder / "truth.csv", rows, "%.3f,%d,%.3f,%.3f", header="time_s,id,x_m,y_m", comments="")


def write_game(
    folder, seconds, *, cameras=None, rates=(25,) * 4, noise=None, ground=level, ids=False, **game
):
    """Each camera has its own rate and starts at its own time. Returns the players' places by time."""
    places, rng = play(seconds, **game), np.random.default_rng(1)
    players, placed = places(0).shape[0], {}
    statures_m = rng.uniform(1.65, 1.95, players)
    for camera, fps in zip((cameras or stands()).values(), rates, strict=False):
        placed[camera.name] = replace(camera, clock=Clock(rng.uniform(-1.5, -0.5) if placed else 0.0))
        place_m = places(np.arange(placed[camera.name].clock.offset_s, seconds, 1 / fps))
        corners = film(camera, np.dstack([place_m, ground(place_m)]), statures_m, rng)
        write_view(
            folder, camera, detect(corners, camera.lens, noise or Noise(hidden=0.8), rng), fps, ids=ids
        )
    write_rig(Rig(placed), folder / "rig.toml")
    time_s = np.arange(0, seconds, 0.5)
    ids = np.tile(np.arange(players), len(time_s))
    write_truth(folder, np.column_stack([time_s.repeat(players), ids, places(time_s).reshape(-1, 2)]))
    return places


def write_marks(folder, cameras):
    """A survey of twenty points of the pitch's lines, of which each camera has marked a few to 1.5 px."""
    places_m = np.array([(x, y, 0) for x in (-52.5, -36, 0, 36, 52.5) for y in (-34, -20, 20, 34)])
    rows = np.column_stack([np.arange(len(places_m)), places_m])
    np.savetxt(folder / "survey.csv", rows, "p%d,%.1f,%.1f,%.1f", header="name,x_m,y_m,z_m", comments="")
    for camera in cameras.values():
        pixels = camera.lens.pixels((places_m - camera.position_m) @ camera.enu_from_camera)
        inside = ((pixels > 0) & (pixels < (camera.lens.width, camera.lens.height))).all(axis=1)
        marks = np.column_stack([rows[:, 0], np.random.default_rng(0).normal(pixels, 1.5)])[inside][::2]
        np.savetxt(folder / camera.name / "marks.csv", marks, "p%d,%.1f,%.1f", header="name,x,y", comments="")


def write_wildtrack(data, folder, noise, frames=slice(None), seed=0):
    def numbers(path, tag):
        return np.array(re.search(f"<{tag}>(.*?)</", path.read_text(), re.DOTALL)[1].split(), float)

    people = [json.loads(path.read_text()) for path in sorted(data.glob("annotations_positions/*"))[frames]]
    corners, truth = np.full((7, len(people), max(map(len, people)), 4), np.nan), []
    for frame, present in enumerate(people):
        for slot, one in enumerate(present):
            row, column = divmod(one["positionID"], 480)
            truth.append((frame / 2, one["personID"], -3 + 0.025 * column, -9 + 0.025 * row))
            for view in one["views"]:
                if view["xmax"] != -1:
                    corners[view["viewNum"], frame, slot] = [
                        view[k] for k in ("xmin", "ymin", "xmax", "ymax")
                    ]
    rng, cameras = np.random.default_rng(seed), {}
    for name, seen in zip(
        [*(f"CVLab{n}" for n in "1234"), *(f"IDIAP{n}" for n in "123")], corners, strict=True
    ):
        matrix = numbers(data / f"calibrations/intrinsic_zero/intr_{name}.xml", "data").tolist()
        turn, shift = (
            numbers(data / f"calibrations/extrinsic/extr_{name}.xml", tag) for tag in ("rvec", "tvec")
        )
        pose = Pose.from_opencv(cv2.Rodrigues(turn)[0], shift / 100)
        cameras[name] = camera = RigCamera(name, from_opencv((1920, 1080), matrix, ()), *pose)
        write_view(folder, camera, detect(seen, camera.lens, noise, rng), 2)
    write_rig(Rig(cameras), folder / "rig.toml")
    write_truth(folder, truth)


def write_shelf(data, folder, noise, seed=0):
    """Boxes round the labelled joints, which are few enough that people come and go."""
    tokens = iter((data / "gt.txt").read_text().split())
    joints, frames = int(next(tokens)), int(next(tokens))
    bodies = np.full((frames, 4, joints, 3), np.nan)
    for frame in range(frames):
        for _ in range(int(next(tokens))):
            person, cells = int(next(tokens)), np.array([next(tokens) for _ in range(4 * joints)], float)
            bodies[frame, person] = cells.reshape(4, joints)[:3].T
    rng, cameras = np.random.default_rng(seed), {}
    for name, each in json.loads((data / "calibration.json").read_text()).items():
        matrix, lens = np.reshape(each["RT"], (3, 4)), from_opencv(tuple(each["imgSize"]), each["K"], ())
        cameras[name] = camera = RigCamera(name, lens, *Pose.from_opencv(matrix[:, :3], matrix[:, 3]))
        points_m = (bodies[:, :, :14].reshape(-1, 3) - camera.position_m) @ camera.enu_from_camera
        pixels = lens.pixels(points_m).reshape(frames, 4, -1, 2)
        low, high = pixels.min(axis=2), pixels.max(axis=2)
        margin = 0.04 * (high - low)[..., 1:]
        write_view(folder, camera, detect(np.dstack([low - margin, high + margin]), lens, noise, rng), 25)
    write_rig(Rig(cameras), folder / "rig.toml")
    frame, person = np.nonzero(np.isfinite(bodies[:, :, 0, 0]))
    write_truth(folder, np.column_stack([frame / 25, person, bodies[frame, person, 2:4, :2].mean(axis=1)]))
