"""The `skytrail score` commands."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import needs_extra
from skytrail_ground.scoring.rule import Rule

app = typer.Typer(add_completion=False, no_args_is_help=True)

RuleOption = Annotated[
    Rule,
    typer.Option(help="visible: leave out frames without the athlete. toolkit: as in published figures."),
]
OnlyOption = Annotated[
    list[str] | None,
    typer.Option(metavar="PATTERN", help="Only the sequences with such a name, as in 'person*'. Repeatable."),
]
OriginOption = Annotated[
    int | None,
    typer.Option(
        min=0,
        max=1,
        metavar="0|1",
        help="The truth counts pixels from this. Default: 1 for UAV123 and groundtruth_rect.txt, else 0.",
    ),
]
FpsOption = Annotated[
    float | None,
    typer.Option(help="Frames a second of img folders (30 if not given), or to replace a video's times."),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in --out.")]


@app.callback()
def _score() -> None:
    """Score tracking results against labelled truth."""


@app.command()
def single(
    truth: Annotated[Path, typer.Argument(help="A file of x,y,w,h rows, or a dataset's folder.")],
    results: Annotated[list[Path], typer.Argument(help="A file or folder from each tracker.")],
    out: Annotated[Path | None, typer.Option(help="Folder for scores.json and the plots.")] = None,
    rule: RuleOption = Rule.VISIBLE,
    only: OnlyOption = None,
    truth_origin: OriginOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Score trackers of one athlete: precision, success, wrong lock, accuracy and time per frame."""
    from skytrail_ground.scoring.layouts import find_sequences
    from skytrail_ground.scoring.report import as_text
    from skytrail_ground.scoring.single import compare

    comparison = compare(find_sequences(truth, only=only or (), origin=truth_origin), results, rule)
    print(as_text(comparison))
    if out:
        from skytrail_ground.scoring.output import save_comparison

        save_comparison(comparison, out, overwrite=overwrite)


@app.command()
def multi(
    truth: Annotated[Path, typer.Argument(help="A MOTChallenge gt.txt, a sequence, or a folder of them.")],
    results: Annotated[Path, typer.Argument(help="A tracks.txt, or a folder with one for each sequence.")],
    only: OnlyOption = None,
) -> None:
    """Score tracks of many athletes: HOTA, MOTA and IDF1 by TrackEval, and GMOTA."""
    with needs_extra("score"):
        from skytrail_ground.scoring.multi import as_text, find_pairs, score_files

    print(as_text(score_files(find_pairs(truth, results, only or ()))))


@app.command()
def ground(
    truth: Annotated[Path, typer.Argument(help="A table of time_s,id,x_m,y_m, in the rig's frame and time.")],
    result: Annotated[Path, typer.Argument(help="The same, or the --out folder of `skytrail fuse`.")],
    radius_m: Annotated[float, typer.Option(help="How near to the truth counts as a match.")] = 0.5,
) -> None:
    """Score a team's places on the ground: HOTA, MOTA, IDF1, GMOTA and the mean error."""
    with needs_extra("score"):
        from skytrail_ground.scoring.ground import read_places, score_places

    places = read_places(result / "trajectory.csv" if result.is_dir() else result)
    print(score_places(read_places(truth), places, radius_m).as_text())


@app.command()
def trajectory(
    truth: Annotated[Path, typer.Argument(help="A table of time_s,x_m,y_m,z_m, in any frame and clock.")],
    result: Annotated[Path, typer.Argument(help="The same, or the --out folder of `skytrail fuse`.")],
) -> None:
    """Score a line in 3D, after fitting its clock, frame and scale to the truth's."""
    with needs_extra("ground"):
        from skytrail_ground.scoring.trajectory import read_track, score_track

    track = read_track(result / "trajectory.csv" if result.is_dir() else result)
    print(score_track(read_track(truth), track).as_text())


@app.command()
def run(
    dataset: Annotated[Path, typer.Argument(help="The root of UAV123, or a folder of labelled sequences.")],
    out: options.OutOption,
    model: options.ModelOption = None,
    engine: options.EngineOption = None,
    profile: options.ProfileOption = None,
    fps: FpsOption = None,
    video: options.VideoOption = False,
    rule: RuleOption = Rule.VISIBLE,
    only: OnlyOption = None,
    truth_origin: OriginOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Track every sequence of a dataset from its first true box, then score the results."""
    from skytrail_ground.scoring.layouts import find_sequences
    from skytrail_ground.scoring.output import save_comparison
    from skytrail_ground.scoring.report import as_text
    from skytrail_ground.scoring.run import plan, track_jobs
    from skytrail_ground.scoring.single import compare

    sequences = find_sequences(dataset, only=only or (), origin=truth_origin)
    jobs = [plan(sequence, fps) for sequence in sequences]
    if status := track_jobs(
        jobs, out, model=model, engine=engine, profile=profile, video=video, overwrite=overwrite
    ):
        raise typer.Exit(status)
    comparison = compare(sequences, [out], rule)
    print(f"\n{as_text(comparison)}")
    save_comparison(comparison, out, overwrite=overwrite)
