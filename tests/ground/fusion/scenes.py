"""Small scenes with known truth: a slope, a racer, bystanders, and the rays that cameras see of them."""

import numpy as np

from skytrail.geometry.geodesy import LocalFrame
from skytrail.site.terrain import Terrain
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.sightings import Sightings
from skytrail_ground.fusion.trajectory import Trajectory

ORIGIN = LocalFrame(46.5, 8.0, 2000.0)
GRADE, HIPS_M = 0.35, 0.75
TERRAIN = Terrain(ORIGIN, 2000 - GRADE * np.arange(-200.0, 601, 10)[:, None] + np.zeros(41), -200, -200, 10)
FLOOR = Floor(TERRAIN.in_frame(ORIGIN))
CAMERAS = {"left": (-40, 150, -30), "right": (45, 110, -20), "top": (10, -50, 35)}


def on_slope(east, north):
    east, north = np.broadcast_arrays(east, north)
    return np.stack([east, north, HIPS_M - GRADE * north], axis=-1)


def racer(time_s):
    """Northward at 15 m/s, in turns of 1.3 s that pull 1.8 g, and sinking as they lean."""
    east_m = 3 * np.sin(2.4 * time_s)
    sunk_m = HIPS_M * (1 - 9.81 / np.hypot(9.81, 2.4**2 * east_m))
    return on_slope(east_m, 15 * time_s) - np.multiply.outer(sunk_m, [0, 0, 1])


def velocity(path, time_s):
    return (path(time_s + 1e-4) - path(time_s - 1e-4)) / 2e-4


def wander(rng, time_s, sigma, memory_s, axes=3):
    """A smooth error with this spread."""
    rates, phases = rng.normal(0, 1 / memory_s, (axes, 16)), rng.uniform(0, 2 * np.pi, (axes, 16))
    return sigma * np.cos(time_s[:, None, None] * rates + phases).sum(axis=2) / np.sqrt(8)


def seen(name, origin, path, start_s, end_s, *, fps=30.0, sigma=7e-4, seed=0, slow=0.5, gnss_m=0.0, track=-1):
    """`origin` is a place, or a path for a drone. `slow` is the wandering error, in sigmas."""
    rng = np.random.default_rng([seed, *name.encode()])
    time_s = np.arange(start_s + rng.uniform(0, 1 / fps), end_s, 1 / fps)
    moving, count = callable(origin), len(time_s)
    origin_m = origin(time_s) if moving else np.tile(np.array(origin, float), (count, 1))
    range_m = np.linalg.norm(offset_m := path(time_s) - origin_m, axis=1)
    direction = offset_m / range_m[:, None] + rng.normal(0, sigma, (count, 3))
    direction += wander(rng, time_s, slow * sigma, 2.0) + wander(rng, time_s, 0.005 * moving, 60.0)
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    origin_m = origin_m + wander(rng, time_s, gnss_m, 100.0)
    by_size_m = range_m * (1.1 + wander(rng, time_s, 0.05, 1.0, 1)[:, 0]) if moving else range_m * np.nan
    errors = np.full((count, 3), gnss_m), np.full(count, 0.005 * moving)
    return Sightings(
        name,
        time_s,
        time_s,
        origin_m,
        direction,
        np.full(count, sigma),
        by_size_m,
        *errors,
        np.full(count, track),
        moving,
    )


def drone(time_s):
    return on_slope(12.0, 15 * time_s - 15) + np.array([0, 0, 15])


def together(*views):
    """Several people in one camera: the views must have the same frames."""
    arrays = {
        k: np.concatenate([getattr(v, k) for v in views]) for k, a in vars(views[0]).items() if np.ndim(a)
    }
    both = Sightings(views[0].view, **arrays, moving=views[0].moving)
    return both[np.argsort(both.frame_s, kind="stable")]


def exact(path, start_s, end_s):
    time_s = np.arange(round(start_s * 50), round(end_s * 50) + 1) / 50
    ones = np.ones(len(time_s))
    sigmas = 0.05 * np.ones((len(ones), 3)), 0.1 * ones
    return Trajectory(time_s, path(time_s), velocity(path, time_s), *sigmas, 2 * ones.astype(int))


def errors_m(line, path):
    return np.linalg.norm(line.position_enu_m - path(line.time_s), axis=1)
