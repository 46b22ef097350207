"""The live fuser's cost for one observation."""

from time import thread_time

import numpy as np

from skytrail_ground.fusion.live import LiveFuser, Observation

RANDOM = np.random.default_rng(0)


def path_m(time_s: np.ndarray) -> np.ndarray:
    return np.stack([25 * np.sin(time_s / 2), 20 * np.cos(time_s / 2.7), 5 * np.sin(time_s / 1.3)], axis=-1)


def ring_m(count: int) -> np.ndarray:
    angles = np.arange(count) * 2 * np.pi / count
    return np.column_stack([70 * np.cos(angles), 70 * np.sin(angles), np.full(count, 15.0)])


def live(seconds: float = 10) -> str:
    """16 cameras at 60 Hz, up to 100 ms late, with 10% repeated and 5% false."""
    arrivals = []
    for number, place_m in enumerate(ring_m(16)):
        for time_s in np.arange(RANDOM.uniform(0, 1 / 60), seconds, 1 / 60):
            ray = RANDOM.normal(path_m(time_s) - place_m, 5 if RANDOM.random() < 0.05 else 0.07)
            seen = Observation(f"cam{number}", time_s, place_m, ray[None] / np.linalg.norm(ray), 1e-3)
            arrivals += [(time_s + RANDOM.uniform(0, 0.1), seen) for _ in range(1 + (RANDOM.random() < 0.1))]
    fuser, costs_s, errors_m = LiveFuser(), [], []
    for now_s, seen in sorted(arrivals, key=lambda arrival: arrival[0]):
        start = thread_time()
        fuser.add(seen, now_s)
        cost_s, estimate = thread_time() - start, fuser.estimate(now_s)
        if now_s > 2:
            costs_s.append(cost_s)
            errors_m.append(np.linalg.norm(estimate.position_enu_m - path_m(now_s)))
    mean_us, worst_us = 1e6 * np.mean(costs_s), 1e6 * np.percentile(costs_s, 99)
    return f"live: {mean_us:.0f} us each, p99 {worst_us:.0f} us, error {np.mean(errors_m):.2f} m"


if __name__ == "__main__":
    print(live())
