"""The Kalman core, and the motion model of a turning athlete. Time is in seconds throughout.

A filter is a mean and a covariance, which these functions change in place. Products are written as
loops because Numba's matrix product needs SciPy, and is slower at this size.
"""

import math

import numpy as np

from skytrail.arrays import Floats, Indices, compiled


@compiled
def _product(a: Floats, b: Floats) -> Floats:
    result = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):
        for k in range(a.shape[1]):
            for j in range(b.shape[1]):
                result[i, j] += a[i, k] * b[k, j]
    return result


@compiled
def _inverse(matrix: Floats) -> Floats:
    """Gauss-Jordan elimination, which needs no pivoting on a covariance."""
    result = matrix.copy()
    n = len(result)
    for k in range(n):
        scale = 1.0 / result[k, k]
        result[k, k] = 1.0
        for j in range(n):
            result[k, j] *= scale
        for i in range(n):
            if i != k:
                factor = result[i, k]
                result[i, k] = 0.0
                for j in range(n):
                    result[i, j] -= factor * result[k, j]
    return result


@compiled
def propagate(covariance: Floats, jacobian: Floats, noise: Floats) -> None:
    """Carry a covariance through a change of state that has this Jacobian and adds this noise."""
    spread = _product(_product(jacobian, covariance), jacobian.T.copy())
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            covariance[i, j] = (spread[i, j] + spread[j, i]) / 2 + noise[i, j]


@compiled
def predict(mean: Floats, covariance: Floats, transition: Floats, noise: Floats) -> None:
    """The prediction of a linear model."""
    moved = _product(transition, mean.reshape(-1, 1))
    for i in range(len(mean)):
        mean[i] = moved[i, 0]
    propagate(covariance, transition, noise)


@compiled
def _innovation_information(covariance: Floats, noise: Floats) -> Floats:
    spread = noise.copy()
    for i in range(len(noise)):
        for j in range(len(noise)):
            spread[i, j] += covariance[i, j]
    return _inverse(spread)


@compiled
def mahalanobis_squared(mean: Floats, covariance: Floats, measured: Floats, noise: Floats) -> float:
    """How far a measurement of the first states lies from the prediction, in variances."""
    information = _innovation_information(covariance, noise)
    total = 0.0
    for i in range(len(measured)):
        for j in range(len(measured)):
            total += (measured[i] - mean[i]) * information[i, j] * (measured[j] - mean[j])
    return total


@compiled
def update(mean: Floats, covariance: Floats, measured: Floats, noise: Floats) -> None:
    """Correct the filter by a measurement of its first states, in Joseph's form."""
    n, m = len(mean), len(measured)
    gain = _product(covariance[:, :m].copy(), _innovation_information(covariance, noise))
    before = mean.copy()
    kept = np.eye(n)
    for i in range(n):
        for j in range(m):
            mean[i] += gain[i, j] * (measured[j] - before[j])
            kept[i, j] -= gain[i, j]
    propagate(covariance, kept, _product(_product(gain, noise), gain.T.copy()))


@compiled
def turn(state: Floats, dt_s: float, turn_memory_s: float) -> Floats:
    """Move (x, y, vx, vy, turn rate) along its arc, and return the Jacobian of that step.

    The turn rate fades, because a carve is followed by one the other way.
    """
    vx, vy = state[2], state[3]
    fade = math.exp(-dt_s / turn_memory_s)
    turning_s = turn_memory_s * (1 - fade)
    angle = state[4] * turning_s
    cos, sin = math.cos(angle), math.sin(angle)
    if abs(angle) < 1e-4:
        along, aside, d_along, d_aside = 1.0, angle / 2, -angle / 3, 0.5
    else:
        along, aside = sin / angle, (1 - cos) / angle
        d_along, d_aside = (cos - along) / angle, (sin - aside) / angle

    state[0] += (along * vx - aside * vy) * dt_s
    state[1] += (aside * vx + along * vy) * dt_s
    state[2] = cos * vx - sin * vy
    state[3] = sin * vx + cos * vy
    state[4] *= fade

    jacobian = np.eye(5)
    jacobian[0, 2] = jacobian[1, 3] = along * dt_s
    jacobian[0, 3], jacobian[1, 2] = -aside * dt_s, aside * dt_s
    jacobian[2, 2] = jacobian[3, 3] = cos
    jacobian[2, 3], jacobian[3, 2] = -sin, sin
    jacobian[0, 4] = (d_along * vx - d_aside * vy) * dt_s * turning_s
    jacobian[1, 4] = (d_aside * vx + d_along * vy) * dt_s * turning_s
    jacobian[2, 4], jacobian[3, 4] = -state[3] * turning_s, state[2] * turning_s
    jacobian[4, 4] = fade
    return jacobian


@compiled
def predict_turn(
    mean: Floats,
    covariance: Floats,
    dt_s: float,
    acceleration_density: float,
    turn_rate_rad_s: float,
    turn_memory_s: float,
) -> None:
    """The prediction of a turning athlete, whose turn rate spreads by `turn_rate_rad_s` in the long run."""
    jacobian = turn(mean, dt_s, turn_memory_s)
    noise = np.zeros((5, 5))
    for axis in range(2):
        noise[axis, axis] = acceleration_density * dt_s**3 / 3
        noise[axis, axis + 2] = noise[axis + 2, axis] = acceleration_density * dt_s**2 / 2
        noise[axis + 2, axis + 2] = acceleration_density * dt_s
    noise[4, 4] = turn_rate_rad_s**2 * (1 - jacobian[4, 4] ** 2)
    propagate(covariance, jacobian, noise)


@compiled
def follow_camera(mean: Floats, covariance: Floats, homography: Floats, position_variance: float) -> None:
    """Carry a turning filter into the next frame's pixels."""
    x, y, vx, vy = mean[0], mean[1], mean[2], mean[3]
    depth = homography[2, 0] * x + homography[2, 1] * y + homography[2, 2]
    if not depth > 0.5 or abs(x) + abs(y) > 1e5:
        return  # The point has swung round beside the camera, and is left far off on that side.
    jacobian, noise = np.eye(5), np.zeros((5, 5))
    for i in range(2):
        mean[i] = (homography[i, 0] * x + homography[i, 1] * y + homography[i, 2]) / depth
        for j in range(2):
            slope = (homography[i, j] - mean[i] * homography[2, j]) / depth
            jacobian[i, j] = jacobian[i + 2, j + 2] = slope
        mean[i + 2] = jacobian[i, 0] * vx + jacobian[i, 1] * vy
        noise[i, i] = position_variance
    propagate(covariance, jacobian, noise)


# A bank holds many small filters, as (subject, regime, axis, 5): a position, its velocity, the position's
# variance, their covariance and the velocity's variance. At this size the equations above have a closed form.
PLACE, VELOCITY, PLACE_VARIANCE, COVARIANCE, VELOCITY_VARIANCE = range(5)


@compiled
def predict_bank(bank: Floats, scales: Floats, models: Floats, dt_s: float) -> None:
    """Move filters whose velocity fades. `models` is (regime, axis, 3): the seconds that a velocity lasts,
    its spread, and the position's own wander in a second. The last two are in each subject's scale."""
    for regime in range(bank.shape[1]):
        for axis in range(bank.shape[2]):
            memory_s, speed, wander = (
                models[regime, axis, 0],
                models[regime, axis, 1],
                models[regime, axis, 2],
            )
            lost = -math.expm1(-dt_s / memory_s)
            fade, carry_s = 1 - lost, memory_s * lost
            place_noise = speed**2 * memory_s * (2 * dt_s - carry_s * (2 + lost)) + wander**2 * dt_s
            for subject in range(len(scales)):
                scale = scales[subject] ** 2
                velocity_variance = bank[subject, regime, axis, VELOCITY_VARIANCE]
                before = bank[subject, regime, axis, COVARIANCE]
                moved = before + carry_s * velocity_variance
                bank[subject, regime, axis, PLACE] += carry_s * bank[subject, regime, axis, VELOCITY]
                bank[subject, regime, axis, VELOCITY] *= fade
                bank[subject, regime, axis, PLACE_VARIANCE] += (
                    carry_s * (before + moved) + scale * place_noise
                )
                bank[subject, regime, axis, COVARIANCE] = fade * moved + scale * speed**2 * carry_s * lost
                bank[subject, regime, axis, VELOCITY_VARIANCE] = (
                    fade** 2 * velocity_variance + scale * speed** 2 * lost * (1 + fade)
                )


@compiled
def update_bank(bank: Floats, chosen: Indices, measured: Floats, variances: Floats) -> None:
    """Correct each subject by its chosen row of `measured`, unless that is -1."""
    for subject in range(len(chosen)):
        row = chosen[subject]
        if row < 0:
            continue
        for regime in range(bank.shape[1]):
            for axis in range(bank.shape[2]):
                covariance = bank[subject, regime, axis, COVARIANCE]
                variance = bank[subject, regime, axis, PLACE_VARIANCE]
                information = 1 / (variance + variances[row, axis])
                surprise = (measured[row, axis] - bank[subject, regime, axis, PLACE]) * information
                kept = variances[row, axis] * information
                bank[subject, regime, axis, PLACE] += variance * surprise
                bank[subject, regime, axis, VELOCITY] += covariance * surprise
                bank[subject, regime, axis, PLACE_VARIANCE] = variance * kept
                bank[subject, regime, axis, COVARIANCE] = covariance * kept
                bank[subject, regime, axis, VELOCITY_VARIANCE] -= covariance**2 * information


@compiled
def mix_bank(bank: Floats, beliefs: Floats, successors: Floats, change: float) -> None:
    """Let each subject, with the chance `change`, take a regime afresh, by the shares in the row of
    `successors` for the one that it had. Each of its filters then takes in some of their common estimate,
    as in an interacting multiple model filter."""
    usual = np.empty(len(successors))
    for subject in range(len(beliefs)):
        for regime in range(len(usual)):
            usual[regime] = 0.0
            for before in range(len(usual)):
                usual[regime] += beliefs[subject, before] * successors[before, regime]
        for axis in range(bank.shape[2]):
            place = velocity = place_variance = covariance = velocity_variance = 0.0
            for regime in range(bank.shape[1]):
                place += beliefs[subject, regime] * bank[subject, regime, axis, PLACE]
                velocity += beliefs[subject, regime] * bank[subject, regime, axis, VELOCITY]
            for regime in range(bank.shape[1]):
                belief = beliefs[subject, regime]
                off = place - bank[subject, regime, axis, PLACE]
                faster = velocity - bank[subject, regime, axis, VELOCITY]
                place_variance += belief * (bank[subject, regime, axis, PLACE_VARIANCE] + off * off)
                covariance += belief * (bank[subject, regime, axis, COVARIANCE] + off * faster)
                velocity_variance += belief * (
                    bank[subject, regime, axis, VELOCITY_VARIANCE] + faster * faster
                )
            for regime in range(bank.shape[1]):
                new = change * usual[regime]
                new /= new + (1 - change) * beliefs[subject, regime] + 1e-300
                off = place - bank[subject, regime, axis, PLACE]
                faster = velocity - bank[subject, regime, axis, VELOCITY]
                blend = (
                    off,
                    faster,
                    place_variance - bank[subject, regime, axis, PLACE_VARIANCE] + (1 - new) * off * off,
                    covariance - bank[subject, regime, axis, COVARIANCE] + (1 - new) * off * faster,
                    velocity_variance
                    - bank[subject, regime, axis, VELOCITY_VARIANCE]
                    + (1 - new) * faster**2,
                )
                for k in range(5):
                    bank[subject, regime, axis, k] += new * blend[k]
        for regime in range(bank.shape[1]):
            beliefs[subject, regime] += change * (usual[regime] - beliefs[subject, regime])
