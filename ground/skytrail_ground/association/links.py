"""The evidence, from boxes alone, that one piece of track goes on as another."""

import math
from typing import Any

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail.team.settings import Records

LINKS_EACH = 16
"""The most that are kept from one piece."""

_SHARP = 0.003
"""The product of the spreads in x and y at which a perfect fit is even evidence."""
_NEAR_S = 0.3


@compiled
def _density(error: float, spread: float) -> float:
    """Of a Student's t with 5 degrees, but for its constant."""
    return 1 / (spread * (1 + (error / spread) ** 2 / 5) ** 3)


@compiled
def _fit(error: float, spread: float) -> float:
    return math.log(spread * _density(error, spread))


@compiled
def _motion(tail: Any, head: Any, gap_s: float, length: float, s: Any, jitter: float) -> float:
    dx, dy = (head["x"] - tail["x"]) / length, (head["feet"] - tail["feet"]) / length
    vx, vy = (tail["vx"] + head["vx"]) / (2 * length), (tail["vy"] + head["vy"]) / (2 * length)
    x_noise, y_noise, upright = (
        s["noise_x"] ** 2 + jitter**2,
        s["noise_y"] ** 2 + jitter**2,
        s["vertical_share"] ** 2,
    )

    # An error in a velocity tells the more, the further it would carry.
    doubt = (s["speed_doubt"] * gap_s / length) ** 2 / 2
    x_noise += doubt * (tail["vx"] ** 2 + head["vx"] ** 2)
    y_noise += doubt * (tail["vy"] ** 2 + head["vy"] ** 2)
    change = (head["vx"] - tail["vx"]) / length

    carry_s = -2 * s["erratic_memory_s"] * math.expm1(-gap_s / (2 * s["erratic_memory_s"]))
    strayed = (s["erratic_speed"] * gap_s) ** 2 / (gap_s + s["erratic_memory_s"])
    erratic = _density(dx - vx * carry_s, math.sqrt(x_noise + strayed))
    erratic *= _density(dy - vy * carry_s, math.sqrt(y_noise + strayed * upright))
    erratic *= s["erratic_change"] * _density(change, s["erratic_change"])

    drifted = (s["steady_drift"] * gap_s) ** 2
    steady = _density(dx - vx * gap_s, math.sqrt(x_noise + drifted))
    steady *= _density(dy - vy * gap_s, math.sqrt(y_noise + drifted * upright))
    steady *= _density(change, s["steady_change"])
    return float(s["motion_weight"] * math.log(_SHARP * (erratic + s["steady_share"] * steady)))


@compiled
def _shape(tail: Any, head: Any, gap_s: float, length: float, s: Any, jitter: float) -> float:
    height_spread = math.sqrt(
        s["height_noise"] ** 2 + jitter**2 + s["height_drift"] ** 2 * gap_s / (gap_s + 0.5)
    )
    feet_spread = math.sqrt(s["feet_noise"] ** 2 + s["feet_drift"] ** 2 * gap_s)
    return float(
        s["height_weight"] * _fit(math.log(head["height"] / tail["height"]), height_spread)
        + s["width_weight"] * _fit(math.log(head["width"] / tail["width"]), s["width_noise"])
        + s["stature_weight"] * _fit(math.log(head["stature"] / tail["stature"]), s["stature_noise"])
        + s["feet_weight"] * _fit((head["stance"] - tail["stance"]) / length, feet_spread)
    )


@compiled
def _circumstance(tail: Any, head: Any, gap_s: float, unseen_s: float, s: Any) -> float:
    passes = (tail["beyond"] == head["row"]) + (head["beyond"] == tail["row"])
    return float(
        s["base_evidence"]
        + passes * (s["pass_evidence"] + s["near_pass_evidence"] * math.exp(-unseen_s / _NEAR_S))
        - s["gap_cost"] * math.log1p(unseen_s / 0.05)
        - s["second_cost"] * unseen_s
        - s["score_change_weight"] * abs(head["score"] - tail["score"]) * math.exp(-gap_s / s["score_s"])
    )


@compiled
def weigh_links(
    tails: Records, heads: Records, earliest: Indices, settings: Records, period_s: float, scatter: float
) -> tuple[Indices, Floats]:
    """For each tail, its best heads and the evidence for each, padded with minus infinity.

    The heads are in order of time, and `earliest` is the first that is later than each tail.
    """
    s, jitter = settings[0], settings[0]["jitter_gain"] * scatter
    chosen, evidence = (
        np.zeros((len(tails), LINKS_EACH), np.int64),
        np.full((len(tails), LINKS_EACH), -np.inf),
    )
    for source in range(len(tails)):
        tail, weakest = tails[source], 0
        for target in range(earliest[source], len(heads)):
            head = heads[target]
            gap_s = head["time_s"] - tail["time_s"]
            if gap_s > s["longest_gap_s"]:
                break
            length = (
                math.sqrt((tail["width"] + head["width"]) ** 2 + (tail["height"] + head["height"]) ** 2) / 2
            )
            reach = (1 + 2 * gap_s) * length + gap_s * math.sqrt(tail["vx"] ** 2 + tail["vy"] ** 2)
            if max(abs(head["x"] - tail["x"]), abs(head["feet"] - tail["feet"])) > reach:
                continue
            found = _circumstance(tail, head, gap_s, max(gap_s - period_s, 0.0), s)
            found += _motion(tail, head, gap_s, length, s, jitter)
            if found > evidence[source, weakest]:  # The shape can only take away.
                found += _shape(tail, head, gap_s, length, s, jitter)
            if found > evidence[source, weakest]:
                chosen[source, weakest], evidence[source, weakest] = target, found
                for slot in range(LINKS_EACH):
                    weakest = slot if evidence[source, slot] < evidence[source, weakest] else weakest
    return chosen, evidence
