"""The compiled sweep of one camera's clock: at each offset, the best pose that a few sightings give.

*Anchors* are rays in the rig's frame, at its ticks, each with a range that may be unknown. *Probes* are
the rays of the camera that is sought, at its own ticks. A *guess* is a clock, a pose and a zoom.
Vectors are tuples here, which Numba keeps in registers and compiles quickly.
"""

import cmath
import math
from typing import NamedTuple, TypeAlias

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail_calibration.rig.tracks import TICK_S

Vector: TypeAlias = tuple[float, float, float]

# A pair's columns: an anchor's, then a probe's.
ORIGIN, ALONG, RANGE, RANGE_SIGMA, SIGMA, MOTION, TIME, TRACKLET, PROBE = 0, 3, 6, 7, 8, 9, 10, 11, 12
RAY, TURN, OWN_SIGMA, NEAREST, OWN_MOTION, OWN_TIME, OWN_TRACKLET, COLUMNS = 12, 15, 18, 19, 20, 21, 22, 23
# A guess starts with the rows of `enu_from_camera`.
PLACE, OFFSET, RATE, ZOOM, GUESS = 9, 12, 13, 14, 15
# What is known before the search. With `NO_RANGE`, the anchors are another camera's bare rays.
NOTHING, KNOWN_PLACE, KNOWN_POSE, NO_RANGE = range(4)

GROUPS = 1024


class Sides(NamedTuple):
    anchors: Floats
    first: Indices
    """The first anchor at or after each tick, counted from that of the earliest."""
    probes: Floats


@compiled
def _at(row: Floats, column: int) -> Vector:
    return row[column], row[column + 1], row[column + 2]


@compiled
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def _plus(a: Vector, times: float, b: Vector) -> Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled
def _times(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@compiled
def _unit(a: Vector) -> Vector:
    return _times(1 / math.sqrt(_dot(a, a)), a)


@compiled
def _turned(matrix: Floats, a: Vector) -> Vector:
    return _dot(_at(matrix, 0), a), _dot(_at(matrix, 3), a), _dot(_at(matrix, 6), a)


@compiled
def _copy(source: Floats, target: Floats) -> None:
    for i in range(min(len(source), len(target))):
        target[i] = source[i]


@compiled
def _solve(matrix: Floats, vector: Floats) -> None:
    """In place, for a positive definite 9 x 9 matrix, which it spoils."""
    for i in range(9):
        for j in range(i + 1, 9):
            factor = matrix[i, j] / matrix[i, i]
            vector[j] -= factor * vector[i]
            for k in range(j, 9):
                matrix[j, k] -= factor * matrix[i, k]
    for i in range(8, -1, -1):
        for j in range(i + 1, 9):
            vector[i] -= matrix[i, j] * vector[j]
        vector[i] /= matrix[i, i]


@compiled
def pair_up(sides: Sides, guess: Floats, stride: int, room: Floats) -> Floats:
    """Every `stride`th probe with each anchor of the same moment, as far as there is room."""
    count = 0
    for i in range(0, len(sides.probes), stride):
        rig_s = guess[OFFSET] + guess[RATE] * sides.probes[i, OWN_TIME - PROBE]
        tick = (rig_s - sides.anchors[0, TIME]) / TICK_S + 0.5
        if 0 <= tick < len(sides.first) - 1:
            for j in range(sides.first[int(tick)], sides.first[int(tick) + 1]):
                if count < len(room):
                    for k in range(PROBE):
                        room[count, k] = sides.anchors[j, k]
                    for k in range(PROBE, COLUMNS):
                        room[count, k] = sides.probes[i, k - PROBE]
                    count += 1
    return room[:count]


@compiled
def _group(pair: Floats) -> int:
    """The same for the same two tracklets."""
    return int(pair[TRACKLET] * 37 + pair[OWN_TRACKLET]) % GROUPS


@compiled
def _bearing(pair: Floats, guess: Floats) -> Vector:
    """The probe at the anchor's very moment, in its own camera."""
    late_s = (pair[TIME] - guess[OFFSET]) / guess[RATE] - pair[OWN_TIME]
    forward, right, down = _plus(_at(pair, RAY), late_s, _at(pair, TURN))
    return _unit((forward * guess[ZOOM], right, down))


@compiled
def _miss(pair: Floats, guess: Floats) -> tuple[Vector, float, float, float]:
    """By how many deviations the probe misses the anchor's likeliest point, across and along it.

    Then the deviation, as an angle, and that point's range.
    """
    ray, along = _turned(guess, _bearing(pair, guess)), _at(pair, ALONG)
    base = _plus(_at(pair, ORIGIN), -1.0, _at(guess, PLACE))
    cosine = _dot(ray, along)
    square, pull = max(1 - cosine * cosine, 1e-9), cosine * _dot(base, ray) - _dot(base, along)
    if pair[RANGE_SIGMA] < math.inf:
        point = _plus(base, pair[RANGE], along)
        prior = (_dot(point, point) * pair[OWN_SIGMA] ** 2 + (pair[RANGE] * pair[SIGMA]) ** 2) / pair[
            RANGE_SIGMA
        ] ** 2
        range_m = (pull + prior * pair[RANGE]) / (square + prior)
    else:
        range_m = max(pull / square, 0.02 * math.sqrt(_dot(base, base)))
    point = _plus(base, range_m, along)
    nearness = 1 / math.sqrt(_dot(point, point))
    sigma = math.sqrt(pair[OWN_SIGMA] ** 2 + (pair[SIGMA] * min(range_m * nearness, 4.0)) ** 2)
    across = _times(1 / sigma, _plus(ray, -nearness, point))
    astray = (range_m - pair[RANGE]) / pair[RANGE_SIGMA]
    # Seen from close by, the anchors' errors are wide enough to fit anything.
    too_near = pair[NEAREST] * nearness - 1 if pair[RANGE_SIGMA] < math.inf else 0.0
    if too_near > 0:
        astray += math.copysign(20 * too_near, astray)
    return across, astray, sigma, range_m


@compiled
def misses(pairs: Floats, guess: Floats) -> Floats:
    """For each pair: the squared miss in deviations, the anchor's range, and the group."""
    found = np.empty((len(pairs), 3))
    for i in range(len(pairs)):
        across, along, _, range_m = _miss(pairs[i], guess)
        found[i, 0], found[i, 1], found[i, 2] = (
            _dot(across, across) + along * along,
            range_m,
            _group(pairs[i]),
        )
    return found


@compiled
def residuals(pairs: Floats, guesses: Floats) -> Floats:
    """Guesses x pairs x 4: the miss in deviations, across the anchor and along it."""
    found = np.empty((len(guesses), len(pairs), 4))
    for k in range(len(guesses)):
        for i in range(len(pairs)):
            across, found[k, i, 3], _, _ = _miss(pairs[i], guesses[k])
            found[k, i, 0], found[k, i, 1], found[k, i, 2] = across
    return found


@compiled
def fit_of(pairs: Floats, guess: Floats, tolerance_rad: float, fits: Floats) -> float:
    """The guess's score. `fits` gets each pair's share, from 0 to 1."""
    for i in range(len(pairs)):
        across, along, sigma, _ = _miss(pairs[i], guess)
        fits[i] = 1 / (1 + (_dot(across, across) + along * along) / (9 + (tolerance_rad / sigma) ** 2))
    return _score(pairs, fits)


@compiled
def _score(pairs: Floats, fits: Floats) -> float:
    """Two tracklets count as far as they agree throughout; two that do not are different people."""
    total, run, groups = 0.0, 0, np.zeros(64)
    for i in range(len(pairs)):
        run = _group(pairs[i]) % 64
        groups[run] += min(pairs[i, MOTION], pairs[i, OWN_MOTION]) * (fits[i] - 0.4 if fits[i] > 0 else -0.4)
    for run in range(64):
        total += max(groups[run], 0.0)
    return total


@compiled
def draw(pairs: Floats, dice: Floats, is_local: bool, rows: Indices) -> None:
    """Fill the start of `rows` with one pair for each die, spread out in time.

    Local ones are from the same two tracklets, so that they hold no bystander unless all do.
    """
    group, count = _group(pairs[int(dice[0] * len(pairs))]), 0
    for i in range(len(pairs)):
        if not is_local or _group(pairs[i]) == group:
            rows[len(dice) + count] = i
            count += 1
    for k in range(len(dice)):
        rows[k] = rows[len(dice) + int((k + (dice[k] * 97) % 1) / len(dice) * count)]


@compiled
def _align(own_a: Vector, own_b: Vector, a: Vector, b: Vector, guess: Floats) -> None:
    """Set the rotation that turns two vectors in the camera onto two in the world."""
    own_x, own_z, x, z = _unit(own_a), _unit(_cross(own_a, own_b)), _unit(a), _unit(_cross(a, b))
    own_y, y = _cross(own_z, own_x), _cross(z, x)
    for i in range(3):
        for j in range(3):
            guess[3 * i + j] = x[i] * own_x[j] + y[i] * own_y[j] + z[i] * own_z[j]


@compiled
def _quartic_root(a: float, b: float, c: float, d: float, e: float, which: int) -> float:
    """By Ferrari's method. Noise can make a true root complex, so its real part is taken."""
    p, q = (
        (8 * a * c - 3 * b * b) / (8 * a * a),
        (b * b * b - 4 * a * b * c + 8 * a * a * d) / (8 * a * a * a),
    )
    first = c * c - 3 * b * d + 12 * a * e
    second = 2 * c * c * c - 9 * b * c * d + 27 * b * b * e + 27 * a * d * d - 72 * a * c * e
    cube = ((second + cmath.sqrt(second * second - 4 * first * first * first + 0j)) / 2) ** (1 / 3) + 1e-30
    half = (0.5 if which < 2 else -0.5) * cmath.sqrt(
        (cube + first / cube) * (1 / (3 * a)) - 2 * p / 3
    ) + 1e-30
    rest = (0.5 if which % 2 else -0.5) * cmath.sqrt(-4 * half * half - 2 * p - q / half)
    return float((half + rest).real - b / (4 * a))


@compiled
def _point(pair: Floats) -> Vector:
    return _plus(_at(pair, ORIGIN), pair[RANGE], _at(pair, ALONG))


@compiled
def _resect(one: Floats, two: Floats, three: Floats, which: int, guess: Floats) -> bool:
    """Set one of the four poses that see three points along their probes (Grunert, 1841)."""
    ray1, ray2, ray3 = _bearing(one, guess), _bearing(two, guess), _bearing(three, guess)
    to2, to3 = _plus(_point(two), -1.0, _point(one)), _plus(_point(three), -1.0, _point(one))
    side, bb = _plus(to3, -1.0, to2), _dot(to3, to3)
    aa, cc = _dot(side, side) / bb, _dot(to2, to2) / bb
    ca, cb, cg, q, p = _dot(ray2, ray3), _dot(ray1, ray3), _dot(ray1, ray2), aa - cc, aa + cc
    v = _quartic_root(
        (q - 1) ** 2 - 4 * cc * ca * ca,
        4 * (q * (1 - q) * cb - (1 - p) * ca * cg + 2 * cc * ca * ca * cb),
        2
        * (
            q * q
            - 1
            + 2 * (q * cb) ** 2
            + 2 * (1 - cc) * ca * ca
            - 4 * p * ca * cb * cg
            + 2 * (1 - aa) * cg * cg
        ),
        4 * (-q * (1 + q) * cb + 2 * aa * cg * cg * cb - (1 - p) * ca * cg),
        (1 + q) ** 2 - 4 * aa * cg * cg,
        which,
    )
    u = ((q - 1) * v * v - 2 * q * cb * v + 1 + q) / (2 * (cg - v * ca))
    if not (u > 0 and v > 0):
        return False
    _align(_plus(_times(v, ray3), -1.0, ray1), _plus(_times(u, ray2), -1.0, ray1), to3, to2, guess)
    range_m = math.sqrt(bb / (1 + v * v - 2 * v * cb))
    guess[PLACE], guess[PLACE + 1], guess[PLACE + 2] = _plus(_point(one), -range_m, _turned(guess, ray1))
    return True


@compiled
def resections(pairs: Floats, start: Floats, known: int, dice: Floats, tolerance_rad: float) -> Floats:
    """Guesses from a few pairs each, with their scores in one more column."""
    found, count = np.zeros((4 * len(dice), GUESS + 1)), 0
    rows, fits = np.empty(len(pairs) + 3, np.int64), np.empty(len(pairs))
    for trial in range(1 if known == KNOWN_POSE else len(dice)):
        draw(pairs, dice[trial, :3], trial % 2 == 1, rows)
        one, two, three = pairs[rows[0]], pairs[rows[1]], pairs[rows[2]]
        for which in range(4 if known == NOTHING else 1):
            guess = found[count]
            _copy(start, guess)
            if known == KNOWN_PLACE:
                a, b = (
                    _plus(_point(one), -1.0, _at(start, PLACE)),
                    _plus(_point(three), -1.0, _at(start, PLACE)),
                )
                _align(_bearing(one, start), _bearing(three, start), a, b, guess)
            if known != NOTHING or _resect(one, two, three, which, guess):
                guess[GUESS] = fit_of(pairs, guess, tolerance_rad, fits)
                count += 1
    return found[:count]


@compiled
def _epipolar(pairs: Floats, guess: Floats, weights: Floats, tolerance_rad: float, fits: Floats) -> float:
    """Fit a fundamental matrix to the weighted pairs, by Taubin's method, and score it as `fit_of` does."""
    moments, spread, terms = np.zeros((9, 9)), np.zeros((2, 9)), np.empty(9)
    for i in range(len(pairs)):
        if weights[i] > 0.5:
            a, b = _at(pairs[i], ALONG), _bearing(pairs[i], guess)
            for j in range(3):
                for k in range(3):
                    terms[3 * j + k] = a[j] * b[k]
                    spread[0, 3 * j + k] += a[j] * a[k]
                    spread[1, 3 * j + k] += b[j] * b[k]
            for j in range(9):
                for k in range(9):
                    moments[j, k] += terms[j] * terms[k]
    matrix, spoilt = np.ones(9), np.empty((9, 9))
    for _ in range(3):
        for j in range(9):
            row, column = j - j % 3, j % 3
            terms[j] = _dot(_at(spread[0], row), (matrix[column], matrix[column + 3], matrix[column + 6]))
            terms[j] += _dot(_at(matrix, row), _at(spread[1], 3 * column))
            _copy(moments[j], spoilt[j])
            spoilt[j, j] += 1e-12
        _solve(spoilt, terms)
        _copy(terms, matrix)
    for i in range(len(pairs)):
        a = _at(pairs[i], ALONG)
        line = _turned(matrix, _bearing(pairs[i], guess))
        back = _plus(_plus(_times(a[0], _at(matrix, 0)), a[1], _at(matrix, 3)), a[2], _at(matrix, 6))
        slack = tolerance_rad**2 + 2 * pairs[i, OWN_SIGMA] ** 2
        fits[i] = 1 / (1 + _dot(a, line) ** 2 / (slack * (_dot(line, line) + _dot(back, back))))
    return _score(pairs, fits)


@compiled
def epipolar_fit(pairs: Floats, guess: Floats, dice: Floats, tolerance_rad: float, fits: Floats) -> float:
    """The best score of any two-view geometry, with each pair's share in `fits`."""
    best = -1.0
    rows = np.empty(len(pairs) + dice.shape[1], np.int64)
    weights, tried = np.empty(len(pairs)), np.empty(len(pairs))
    for trial in range(len(dice) + 2):
        if trial < len(dice):
            draw(pairs, dice[trial], trial % 2 == 1, rows)
            for i in range(len(pairs)):
                weights[i] = 0.0
            for k in range(dice.shape[1]):
                weights[rows[k]] = 1.0
        else:
            _copy(fits, weights)
        score = _epipolar(pairs, guess, weights, tolerance_rad, tried)
        if score > best:
            best = score
            _copy(tried, fits)
    return best


@compiled
def sweep(
    sides: Sides,
    start: Floats,
    known: int,
    offsets_s: Floats,
    strides: Indices,
    dice: Floats,
    tolerance_rad: float,
) -> Floats:
    """The best score at each offset, and a second that only a fit as close as the noise earns."""
    scores, room, fits, guess = (
        np.zeros((2, len(offsets_s))),
        np.empty((256, COLUMNS)),
        np.empty(256),
        np.empty(GUESS),
    )
    _copy(start, guess)
    for i in range(len(offsets_s)):
        guess[OFFSET], throws = offsets_s[i], dice[i % len(dice)]
        pairs = pair_up(sides, guess, strides[i], room)
        if len(pairs) < 12:
            continue
        if known == NO_RANGE:
            scores[0, i] = strides[i] * epipolar_fit(pairs, guess, throws, tolerance_rad, fits)
            scores[1, i] = strides[i] * _epipolar(pairs, guess, fits, 0.0, fits)
        else:
            for found in resections(pairs, guess, known, throws, tolerance_rad):
                scores[0, i] = scores[1, i] = max(scores[0, i], strides[i] * found[GUESS])
    return scores
