"""Boxes with truth for each sport: simulated slopes, pipes and pools, and real truth with errors added."""

import math

import numpy as np
from follow_data import SHARED

from skytrail.geometry.camera import Camera
from skytrail.team.mot import sequence_info
from skytrail.team.recording import Detections
from skytrail_export.tuning.games import Game
from skytrail_ground.scoring.multi import read_rows
from skytrail_hil.pool.boxes import watch
from skytrail_hil.world import Pose, World, WorldSpec

FPS, SHOT_S = 25.0, 6.0


def spoiled(name, truth, visible, fps, seed):
    """A detector whose noise and misses differ from game to game, and whose bad spells last 0.2 s."""
    random, luck = np.random.default_rng(seed), np.zeros((len(truth), 5))
    noise, misses, memory = random.uniform(0.01, 0.05), random.uniform(0.02, 0.15), math.exp(-5 / fps)
    for athlete in np.unique(truth[:, 1]):
        rows = np.flatnonzero(truth[:, 1] == athlete)
        spells = random.standard_normal((len(rows), 5))
        for at in range(1, len(rows)):
            spells[at] = memory * spells[at - 1] + math.sqrt(1 - memory**2) * spells[at]
        luck[rows] = 0.6 * spells + 0.8 * random.standard_normal(spells.shape)
    sides = luck[:, :4] * noise * np.tile(truth[:, 4:6], 2)
    boxes = truth[:, 2:6] + np.hstack([sides[:, :2], sides[:, 2:] - sides[:, :2]])
    scores = 0.95 / (1 + np.exp(-(6 * (visible - 0.6) + luck[:, 4])))
    kept = (luck[:, 4] > np.quantile(luck[:, 4], misses)) & (scores > 0.1) & (boxes[:, 2:].min(axis=1) > 1)
    count = int(truth[-1, 0])
    false = random.integers(len(truth), size=count // 10)
    strays = truth[false, 2:6] + random.normal(0, 3, (len(false), 4)) * (1, 1, 0, 0) * truth[false, 5:6]
    frames = np.append(truth[kept, 0], truth[false, 0]).astype(int)
    order = frames.argsort(kind="stable")
    boxes, scores = (
        np.vstack([boxes[kept], strays]),
        np.append(scores[kept], random.uniform(0.1, 0.7, len(false))),
    )
    given = Detections(frames[order], boxes[order], scores[order], fps, count)
    return Game(name, given, np.column_stack([truth[:, :6], np.ones((len(truth), 2))]))


def snow(sport, seed):
    """A run in shots of 6 s. Cameras stand still, or pan after the athlete with a lag."""
    random = np.random.default_rng(seed)
    if sport == "halfpipe":
        spec = WorldSpec(discipline="halfpipe", bystanders=6)
    else:
        discipline = ("slalom", "giant-slalom", "downhill")[seed % 3]
        spec = WorldSpec(discipline=discipline, bystanders=8, crossing_at=(0.2, 0.4, 0.6, 0.8))
    world, shots = World(spec, seed), []
    for start_s in np.arange(world.start_s, world.stop_s - SHOT_S, SHOT_S):
        middle, pans = world.athlete(start_s + SHOT_S / 2).centre_ned_m, random.random() < 0.5
        bearing, range_m = world.heading_rad + random.uniform(-1.6, 1.6), random.uniform(30, 60)
        eye = middle + range_m * np.array([math.cos(bearing), math.sin(bearing), 0])
        eye[2] = min(-world.height_m(*eye[:2]), middle[2]) - random.uniform(3, 15)
        camera = Camera.from_fov(1920, 1080, math.radians(random.uniform(20, 35) * (1 if pans else 2)))
        aim, rows = world.athlete(start_s).centre_ned_m if pans else middle, []
        for frame in range(round(SHOT_S * FPS)):
            time_s = start_s + frame / FPS
            aim = aim + pans * 0.12 * (world.athlete(time_s).centre_ned_m - aim)
            seen = world.boxes(time_s, camera, Pose.looking_at(eye, aim))
            rows += [
                (frame + 1, one.person, *one.box, one.visible)
                for one in seen
                if one.visible > 0 and one.box.h > 12
            ]
        if rows:
            table = np.array(rows)
            shots.append(spoiled(f"{seed}-{start_s:.0f}", table, table[:, 6], FPS, random.integers(2**31)))
    return shots


def filmed_snow(pattern):
    """DTB70's skiers or snowboarders, one in each, seen from a drone."""
    games = []
    for seed, path in enumerate(sorted((SHARED / "data/published_results/DTB70/anno").glob(pattern)) * 3):
        boxes = np.loadtxt(path, delimiter=",")
        truth = np.column_stack([np.arange(1, len(boxes) + 1), np.ones(len(boxes)), boxes])
        truth = truth[boxes[:, 2:].min(axis=1) > 0]
        games.append(spoiled(f"{path.stem}-{seed}", truth, np.ones(len(truth)), 30.0, seed))
    return games


def sportsmot(seed):
    games = []
    for at, path in enumerate(sorted((SHARED / "data/multi").glob("sportsmot*/gt/gt.txt"))):
        truth = read_rows(path)
        truth = truth[truth[:, 0].argsort(kind="stable")]
        fps = sequence_info(path)["framerate"]
        games.append(spoiled(path.parts[-3], truth, unhidden(truth), fps, [seed, at]))
    return games


def unhidden(truth):
    """The share of each box that nobody nearer covers, which SportsMOT does not give."""
    shares = []
    for rows in np.split(truth, np.flatnonzero(np.diff(truth[:, 0])) + 1):
        low, high = rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]
        common = (np.minimum(high[:, None], high) - np.maximum(low[:, None], low)).clip(0).prod(axis=2)
        shares.append(1 - (common * (high[:, 1] > high[:, 1:])).max(axis=1) / rows[:, 4:6].prod(axis=1))
    return np.concatenate(shares)


def pool(race, fps=FPS):
    """With the whole picture's true scenes."""
    times_s, truth, found = watch(race, fps)
    scenes = race.scenes(times_s).tolist()
    given = Detections(found[:, 0].astype(int), found[:, 1:5], found[:, 5], fps, len(times_s), None, scenes)
    return Game(f"pool-{race.seed}", given, np.column_stack([truth[:, :6], np.ones((len(truth), 2))]))


def panning(race, times_s, zoom=2.0):
    """Each frame's homography from the fixed view, for a camera that zooms in and then follows the field."""
    hips = race.swimmers_at(times_s)[:, :, 0, :3].mean(axis=1)
    width, height = race.camera.width, race.camera.height
    focal_px = race.camera.fx
    eye, ned_from_first = race.pose
    aim, ahead, homographies = hips[0], ned_from_first[:, 0], []

    def lens(scale):
        return np.array([[width / 2, scale * focal_px, 0], [height / 2, 0, scale * focal_px], [1, 0, 0]])

    for time_s, target in zip(times_s, hips, strict=True):
        aim, share = aim + 0.04 * (target - aim), (1 - math.cos(math.pi * min(time_s / 8, 1))) / 2
        sight = ahead + share * ((aim - eye) / np.linalg.norm(aim - eye) - ahead)
        turn = Pose.looking_at(eye, eye + sight).ned_from_camera.T @ ned_from_first
        homographies.append(lens(zoom**share) @ turn @ np.linalg.inv(lens(1)))
    return np.array(homographies)
