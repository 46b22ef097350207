"""From poles, wherever they came from, to gates in order down the course, each with its side."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from skytrail.arrays import Floats
from skytrail_ground.sports.course import Course, Passage
from skytrail_ground.sports.results import Gate
from skytrail_ground.sports.signals import leftwards, lengths

SURVEY_SIGMA_M = 0.05

_SAME_POLE_M, _ABREAST_M = 2.0, 2.5
_WAND_M = 1.0
"""A racer stands at the start, and their body is about this far past it when their shins start the clock."""
_WAITING_M_S, _FIRST_METRE_SIGMA_M = 0.3, 0.05
_CORNER_M = 0.3
_AGREEING_RUNS, _AGREEING_SHARE = 3, 0.75
_TIMING_LINE = re.compile(r"(start|finish)([-_ ]?(line|gate))?", re.IGNORECASE)
_OUTER = re.compile(r"[-_ ]*(outer|outside)$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Mark:
    """A place on the snow."""

    name: str
    """May be empty."""
    source: Literal["survey", "taps", "detections"]
    position_m: Floats
    sigma_m: float
    half_width_m: float = 0.0
    """If it is the middle of a gate with a panel, how far from there the turning pole is."""


@dataclass(frozen=True, eq=False)
class SetGate:
    """A gate in a course's own terms."""

    gate: Gate
    along_m: float
    left_m: float
    width_m: float = math.inf
    """To its outside pole."""


def timing_line(name: str) -> str | None:
    """`start` or `finish`, if that is what a name means."""
    return found[1].lower() if (found := _TIMING_LINE.fullmatch(name)) else None


def surveyed_poles(places_m: Mapping[str, Floats]) -> list[Mark]:
    return [
        Mark(name, "survey", place_m, SURVEY_SIGMA_M)
        for name, place_m in places_m.items()
        if name.lower().startswith("gate") or timing_line(name)
    ]


def set_gates(marks: Sequence[Mark], course: Course, passages: Sequence[Passage]) -> list[SetGate]:
    """`marks` are best first, and those off the course are left out."""
    marks = _distinct(marks)
    along_m, left_m = course.place(np.reshape([mark.position_m for mark in marks], (-1, 3)))
    # Runs x marks: how far to the left of each pole each run passed.
    beside_m = np.array([run.at(run.time_s(along_m), run.left_m) - left_m for run in passages])
    order = [index for index in np.argsort(along_m).tolist() if np.isfinite(along_m[index])]
    lines = [index for index in order if timing_line(marks[index].name)]
    pairs = _paired([index for index in order if index not in lines], marks, along_m, beside_m)
    turning = [pole for pole, _ in pairs]
    signs = _signs(np.reshape([marks[pole].position_m for pole in turning], (-1, 3)), beside_m[:, turning])
    gates = []
    for index in lines:
        is_start = timing_line(marks[index].name) == "start"
        at_m = _stood_m(along_m[index], passages) + _WAND_M if is_start else along_m[index]
        gates.append(SetGate(_gate(marks[index], 0), at_m, left_m[index]))
    for number, ((pole, outer), sign) in enumerate(zip(pairs, signs, strict=True), 1):
        mark, width_m = marks[pole], math.inf
        if outer is not None:
            sign, width_m = np.sign(left_m[outer] - left_m[pole]), abs(left_m[outer] - left_m[pole])
        shift_m = sign * mark.half_width_m
        position_m = mark.position_m + shift_m * course.left(along_m[[pole]])[0]
        mark = replace(mark, name=mark.name or f"Gate {number}", position_m=position_m)
        gates.append(SetGate(_gate(mark, sign), along_m[pole], left_m[pole] + shift_m, width_m))
    return sorted(gates, key=lambda gate: gate.along_m)


def distance_marks(course: Course, *, scale_known: bool) -> list[SetGate]:
    """About ten timing lines: at round distances, or where there are no metres, at tenths of the course."""
    if scale_known:
        step_m = next(
            size * 10**power
            for power in range(9)
            for size in (1, 2, 5)
            if 14 * size * 10**power > course.length_m
        )
        places_m = {f"{along_m} m": float(along_m) for along_m in range(0, int(course.length_m), step_m)}
    else:
        places_m = {f"{percent}%": course.length_m * percent / 100 for percent in range(0, 100, 10)}
    return [
        SetGate(Gate(name, "distance", course.point_m(np.array([along_m]))[0], 0.0, None), along_m, 0.0)
        for name, along_m in places_m.items()
    ]


def _stood_m(start_m: float, passages: Sequence[Passage]) -> float:
    """Where the athletes stand at the start, if they do. The rig's error there then cancels, and at a
    start's pace each 0.1 m of it would cost 50 ms."""
    stood_m = [at_m for run in passages if (at_m := _waited_m(start_m, run)) is not None]
    return float(np.median(stood_m)) if stood_m else start_m


def _waited_m(start_m: float, run: Passage) -> float | None:
    is_waiting = (run.line.speed_m_s < _WAITING_M_S) & (np.abs(run.along_m - start_m) < _WAND_M)
    return float(np.median(run.along_m[is_waiting])) if is_waiting.any() else None


def timing_sigma_m(gate: SetGate, run: Passage, when_s: Floats) -> float:
    """Of the run's place beside the gate's. At a start where it stood, the line's error cancels."""
    start_m = gate.along_m - _WAND_M
    if timing_line(gate.gate.name) == "start" and (waited_m := _waited_m(start_m, run)) is not None:
        return math.hypot(_FIRST_METRE_SIGMA_M, waited_m - start_m)
    return math.hypot(run.sigma_m(when_s)[0], gate.gate.sigma_m)


def _gate(mark: Mark, sign: float) -> Gate:
    return Gate(
        mark.name,
        mark.source,
        mark.position_m,
        mark.sigma_m,
        "left" if sign > 0 else "right" if sign else None,
    )


def _distinct(marks: Sequence[Mark]) -> list[Mark]:
    """A pole that a better source has already given is left out."""
    kept: list[Mark] = []
    for mark in marks:
        reach_m = _SAME_POLE_M + min(2 * mark.sigma_m, _SAME_POLE_M)
        if not any(
            other.source != mark.source
            and (
                math.dist(other.position_m, mark.position_m) < reach_m
                or other.name.casefold() == mark.name.casefold() != ""
            )
            for other in kept
        ):
            kept.append(mark)
    return kept


def _paired(
    order: list[int], marks: Sequence[Mark], along_m: Floats, beside_m: Floats
) -> list[tuple[int, int | None]]:
    """Each turning pole, and its outside pole: one that is named so, or stands abreast across the line."""
    seen = np.isfinite(beside_m)
    usual_m = np.nansum(beside_m, axis=0) / np.maximum(seen.sum(axis=0), 1)
    named = {
        _OUTER.sub("", marks[index].name).casefold(): index
        for index in order
        if _OUTER.search(marks[index].name)
    }
    pairs: list[tuple[int, int | None]] = []
    for pole in (index for index in order if not _OUTER.search(marks[index].name)):
        if pairs and along_m[pole] - along_m[last := pairs[-1][0]] < _ABREAST_M:
            near, far = sorted((last, pole), key=lambda index: abs(usual_m[index]))
            pairs[-1] = near, far if usual_m[near] * usual_m[far] < 0 else pairs[-1][1]
        else:
            pairs.append((pole, named.get(marks[pole].name.casefold())))
    return pairs


def _signs(poles_m: Floats, beside_m: Floats) -> Floats:
    """1 where a pole is passed on its left, -1 on its right, and 0 where nothing tells.

    A line goes round the outside of each corner that the poles make. That holds whatever one athlete does,
    so only several runs that agree overrule it.
    """
    corners_m = np.zeros(len(poles_m))
    corners_m[1:-1] = ((poles_m[1:-1] - poles_m[:-2]) * leftwards(poles_m[2:] - poles_m[:-2])).sum(axis=1)
    signs = np.sign(corners_m) * (np.abs(corners_m) > _CORNER_M)
    if len(signs) > 3:
        # The ends make no corner, but carry on a zigzag.
        signs[[0, -1]] = np.where(signs[[1, -2]] * signs[[2, -3]] < 0, signs[[2, -3]], 0)
    # Over a pole that was not found, the corners to either side mean nothing.
    gaps_m = lengths(np.diff(poles_m, axis=0))
    if len(gaps_m):
        is_long = gaps_m > 1.6 * np.median(gaps_m)
        signs[np.append(is_long, False) | np.append(False, is_long)] = 0
    votes, runs = np.nansum(np.sign(beside_m), axis=0), np.isfinite(beside_m).sum(axis=0)
    agreed = (runs >= _AGREEING_RUNS) & (np.abs(votes) >= (2 * _AGREEING_SHARE - 1) * runs)
    return np.asarray(np.where(agreed | (signs == 0), np.sign(votes), signs))
