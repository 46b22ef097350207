"""A day of alpine runs, from cameras and from GPX tracks, set on one course."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail_ground.fusion.trajectory import Run, Trajectory
from skytrail_ground.sports.compare import compare, fastest
from skytrail_ground.sports.course import LEAST_M, Course, Passage, course_of
from skytrail_ground.sports.gates import Mark, SetGate, distance_marks, set_gates, timing_line
from skytrail_ground.sports.gpx import descents, read_gpx
from skytrail_ground.sports.motion import series_of, summary_of, turns_of
from skytrail_ground.sports.results import Analysis, Frame, RunAnalysis, Split
from skytrail_ground.sports.splits import splits_of, timed_ends

_SHORTEST_TURN_S = {"cameras": 0.3, "gpx": 3.0}
"""At a fix a second, a racer's turns are lost."""


def analyse_alpine(
    runs: list[Run],
    gpx: Sequence[Path],
    origin: LocalFrame | None,
    poles: list[Mark],
    frame: Frame,
    reference: str | None,
    notes: list[str],
) -> Analysis:
    results = [_described(run, "cameras") for run in runs]
    course = course_of([run.trajectory for run in runs])
    if gpx and runs and not (origin and course):
        raise SkytrailError(
            f"{gpx[0]} cannot be laid on runs that have no place on the globe; "
            "give survey.csv latitudes and longitudes, or report on the track alone"
        )
    first_id = max((run.id for run in runs), default=0) + 1
    for number, result in enumerate(_gpx_runs(gpx, origin, course, notes), first_id):
        results.append(replace(result, run=replace(result.run, id=number)))
    course = course or course_of([result.run.trajectory for result in results])
    named = _named(reference, [result.run for result in results])
    if named and not (course and Passage.of(named.trajectory, course).follows(course)):
        course = course_of([named.trajectory])
    if course is None:
        notes.append("There are no splits or comparisons: those need a run that goes one way down a course.")
        return Analysis("alpine", frame, results, [], None, [], notes)
    return _on_course(Analysis("alpine", frame, results, [], None, [], notes), course, poles, named)


def _described(run: Run, source: Literal["cameras", "gpx"]) -> RunAnalysis:
    line, series = run.trajectory, series_of(run.trajectory)
    turns = turns_of(line, series, _SHORTEST_TURN_S[source])
    return RunAnalysis(run, source, summary_of(line, series), series, turns, [], [])


def _named(reference: str | None, runs: list[Run]) -> Run | None:
    if reference is None:
        return None
    wanted = reference.strip().casefold()
    found = [run for run in runs if str(run.id) == wanted] or [
        run for run in runs if run.name.casefold() == wanted
    ]
    if len(found) != 1:
        numbers = ", ".join(str(run.id) for run in found or runs)
        raise SkytrailError(
            f"{len(found) or 'no'} runs are called {reference!r}; give one of the numbers {numbers}"
        )
    return found[0]


def _on_course(analysis: Analysis, course: Course, poles: list[Mark], named: Run | None) -> Analysis:
    results = {result.run.id: result for result in analysis.runs}
    every = {number: Passage.of(result.run.trajectory, course) for number, result in results.items()}
    passages = {number: run for number, run in every.items() if run.follows(course)}
    if not passages:
        return analysis
    best = {
        number: run for number, run in passages.items() if results[number].source == "cameras"
    } or passages
    gates = _gates(poles, course, list(best.values()), analysis)
    rows = splits_of(gates, [(run, results[number].series) for number, run in passages.items()])
    splits, (first, last) = dict(zip(passages, rows, strict=True)), timed_ends(rows)
    times = {number: time for number, row in splits.items() if first < last and (time := row[last].split_s)}
    clean = [number for number in best if all(split.status != "missed" for split in splits[number])]
    reference_id = named.id if named and named.id in passages else fastest(best, clean, times, course)
    found = [compare(passages, number, reference_id, gates) for number in passages if number != reference_id]
    comparisons = [comparison for comparison in found if comparison]
    if apart := len(every) - 1 - len(comparisons):
        analysis.notes.append(
            f"Not compared: {apart} of the runs, which share too little ground with "
            f"{results[reference_id].run.name}."
        )
    runs = [
        replace(
            result, splits=splits.get(number) or _own_splits(result, analysis), course_s=times.get(number)
        )
        for number, result in results.items()
    ]
    timed = (gates[first].gate.name, gates[last].gate.name) if times else None
    return replace(
        analysis, runs=runs, gates=[gate.gate for gate in gates], comparisons=comparisons, timed=timed
    )


def _own_splits(result: RunAnalysis, analysis: Analysis) -> list[Split]:
    """By distance, for a run down another piste."""
    line = result.run.trajectory
    if (course := course_of([line])) is None:
        return []
    marks = distance_marks(course, scale_known=analysis.frame.scale_known)
    return splits_of(marks, [(Passage.of(line, course), result.series)])[0]


def _gates(poles: list[Mark], course: Course, passages: list[Passage], analysis: Analysis) -> list[SetGate]:
    if away := int(np.isnan(course.place(np.reshape([pole.position_m for pole in poles], (-1, 3)))[0]).sum()):
        analysis.notes.append(f"Left out {away} of the gates, which are not on the course that was seen.")
    gates = set_gates(poles, course, passages)
    if sum(not timing_line(gate.gate.name) for gate in gates) >= 2:
        return gates
    marks = distance_marks(course, scale_known=analysis.frame.scale_known)
    return sorted([*gates, *marks], key=lambda gate: gate.along_m)


def _gpx_runs(
    paths: Sequence[Path], origin: LocalFrame | None, course: Course | None, notes: list[str]
) -> Iterator[RunAnalysis]:
    """With a filmed course, only the descents of that."""
    for path in paths:
        track = read_gpx(path)
        origin = origin or track.origin
        if (nearest_m := origin.distance_m(track.geodetic).min()) > 50_000:
            raise SkytrailError(f"{path} was recorded {nearest_m / 1000:.0f} km from the other runs")
        lines = dict(enumerate(descents(track, origin), 1))
        if not (count := len(lines)):
            raise SkytrailError(f"{path} holds no descent of 50 m or more with a fix at least every 10 s")
        if course:
            lines = {number: part for number, line in lines.items() if (part := _laid_on(course, line))}
            if not lines:
                raise SkytrailError(
                    f"none of the {count} descents in {path} goes down the course that was filmed"
                )
            notes.append(
                f"{path.name}: {len(lines)} of its {count} descents follow the course. "
                "They are cut to it, and take its heights."
            )
        elif not track.has_heights:
            notes.append(
                f"{path.name} has no heights, so its lengths and speeds are those on the map: "
                "10% low on a 25° slope."
            )
        for number, line in lines.items():
            result = _described(Run(0, f"{path.stem}, descent {number}", line), "gpx")
            yield (
                result
                if course or track.has_heights
                else replace(result, summary=replace(result.summary, drop_m=None))
            )


def _laid_on(course: Course, line: Trajectory) -> Trajectory | None:
    """A phone's heights are tens of metres out, where it has any."""
    passage = Passage.of(line, course)
    if not passage.follows(course):
        return None
    is_on = (passage.along_m > -LEAST_M) & (passage.along_m < course.length_m + LEAST_M)
    part, along_m = line[is_on], passage.along_m[is_on]
    step_m = course.point_m(along_m + 0.5) - course.point_m(along_m - 0.5)
    part.position_enu_m[:, 2] = course.point_m(along_m)[:, 2]
    level_m2 = (step_m[:, :2] ** 2).sum(axis=1)
    part.velocity_enu_m_s[:, 2] = (
        (part.velocity_enu_m_s * step_m)[:, :2].sum(axis=1) * step_m[:, 2] / level_m2
    )
    return part
