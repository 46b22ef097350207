"""The one call that analyses a fused shoot, GPX tracks, or both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skytrail.errors import SkytrailError
from skytrail_ground.fusion.folder import Fused
from skytrail_ground.fusion.trajectory import Run, Trajectory
from skytrail_ground.sports.alpine import analyse_alpine
from skytrail_ground.sports.flights import Flight, crossings, flights_of
from skytrail_ground.sports.frame import by_gravity, moved, stand_in, without_guesses
from skytrail_ground.sports.gates import SURVEY_SIGMA_M, Mark, surveyed_poles, timing_line
from skytrail_ground.sports.hits import above_lip_m, hits_of
from skytrail_ground.sports.locate import Slope
from skytrail_ground.sports.motion import series_of, summary_of
from skytrail_ground.sports.pipe import find_lips
from skytrail_ground.sports.results import Analysis, Frame, RunAnalysis, Sport
from skytrail_ground.sports.tapped import TappedRays, tapped_lips, tapped_poles, tapped_rays
from skytrail_ground.sports.taps import TAPS_NAME


def analyse(
    fused: Fused | None,
    *,
    sport: Sport | None = None,
    gpx: Sequence[Path] = (),
    taps: Sequence[Path] = (),
    gate_model: Path | None = None,
    reference: str | None = None,
) -> Analysis:
    """`taps` add to the shoot's own. `reference` is the run to compare with, by name or number."""
    notes: list[str] = []
    frame = _frame(fused, sport, notes)
    runs = [
        replace(run, trajectory=moved(run.trajectory, frame.from_rig))
        for run in (fused.runs if fused else ())
    ]
    runs = [run for run in runs if len(run.trajectory) > 1]
    places_m = {name: frame.from_rig @ place_m for name, place_m in (fused.marks if fused else {}).items()}
    rays = tapped_rays(
        [*fused.shoot.glob(TAPS_NAME), *taps] if fused else taps, fused.footage if fused else (), frame
    )
    lips = [
        Mark(name, "survey", at_m, SURVEY_SIGMA_M)
        for name, at_m in places_m.items()
        if name.lower().startswith("lip")
    ]
    lips += tapped_lips(rays, notes)
    poles = surveyed_poles(places_m)
    flights = [flights_of(run.trajectory) if frame.scale_known and frame.up_known else [] for run in runs]
    is_pipe = any(map(crossings, flights)) or (lips and all(timing_line(pole.name) for pole in poles))
    if sport == "halfpipe" or (sport is None and is_pipe):
        if gpx or gate_model:
            raise SkytrailError(
                "a halfpipe has no gates, and a GPX track is too rough for its hits; leave those out"
            )
        return without_guesses(_halfpipe(runs, flights, lips, frame, notes))
    if fused and runs:
        poles += _seen_poles(fused, [run.trajectory for run in runs], frame, rays, gate_model, notes)
    origin = fused.origin if fused and fused.scale_known and fused.up_known else None
    return without_guesses(analyse_alpine(runs, gpx, origin, poles, frame, reference, notes))


def _frame(fused: Fused | None, sport: Sport | None, notes: list[str]) -> Frame:
    if fused is None or not fused.runs:
        return stand_in([], scale_known=True, up_known=True)
    lines, known = (
        [run.trajectory for run in fused.runs],
        {"scale_known": fused.scale_known, "up_known": fused.up_known},
    )
    unknown = " and ".join(
        name for name, is_known in zip(("scale", "up"), known.values(), strict=True) if not is_known
    )
    if unknown and sport != "alpine" and (found := by_gravity(lines, **known)):
        notes.append(
            f"The rig does not know {unknown}. Gravity in the rider's flights tells, "
            f"to about {max(found[1], 0.01):.0%}."
        )
        return found[0]
    return stand_in(lines, **known)


def _seen_poles(
    fused: Fused,
    lines: list[Trajectory],
    frame: Frame,
    rays: TappedRays,
    model: Path | None,
    notes: list[str],
) -> list[Mark]:
    if not (rays or model):
        return []
    slope = Slope(lines, fused.terrain.in_frame(fused.origin) if fused.terrain and fused.origin else None)
    poles = tapped_poles(rays, slope, notes)
    if model is None:
        return poles
    # The detector's runtime is slow to import.
    from skytrail.detect.gates import load_gate_detector
    from skytrail_ground.sports.spotting import spotted_poles

    if (detector := load_gate_detector(model)) is None:
        raise SkytrailError(
            f"{model} has no class called gate; train one that has, or tap the gates in the report"
        )
    if not (spotted := spotted_poles(detector, fused.footage, lines, slope, frame)):
        notes.append(f"{model.name} found no gate in the videos.")
    return poles + spotted


def _halfpipe(
    runs: list[Run], flights: list[list[Flight]], marks: list[Mark], frame: Frame, notes: list[str]
) -> Analysis:
    is_level = frame.scale_known and frame.up_known
    lips = find_lips(marks, [run.trajectory for run in runs], flights) if runs and is_level else None
    if lips is None:
        needs = (
            "the lips in survey.csv, or a whole hit in sight"
            if is_level
            else "a surveyed rig, or three whole hits in sight"
        )
        notes.append(f"No hits are given: that needs {needs}.")
    elif lips.source == "take-offs":
        notes.append(
            f"The lip is taken from where the rider leaves the wall, so all heights may be "
            f"{lips.sigma_m:.1f} m out together. Survey or tap the lips for better."
        )
    results = []
    for run in runs:
        line, series = run.trajectory, series_of(run.trajectory)
        series = replace(series, above_lip_m=above_lip_m(line, lips)) if lips else series
        results.append(
            RunAnalysis(
                run, "cameras", summary_of(line, series), series, [], [], hits_of(line, lips) if lips else []
            )
        )
    if lips and not any(result.hits for result in results):
        notes.append(
            "No flight was seen above a lip. It takes two cameras to place a rider who is in the air."
        )
    return Analysis("halfpipe", frame, results, [], lips.described() if lips else None, [], notes)
