"""The `skytrail tune` commands."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import SkytrailError, needs_extra
from skytrail_export.training.cli_tune import detector
from skytrail_export.tuning.options import (
    BudgetOption,
    OverwriteOption,
    Sampler,
    SamplerOption,
    Search,
    SeedOption,
    StorageOption,
)
from skytrail_ground.scoring.cli import FpsOption, OnlyOption, OriginOption

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _tune() -> None:
    """Search for better settings in few trials. Run a command again to resume it, or to add a worker."""


app.command()(detector)


@app.command()
def tracker(
    dataset: Annotated[
        Path,
        typer.Argument(
            help="Labelled videos, as `score run` takes, or folders with gt/gt.txt and det/det.txt."
        ),
    ],
    out: options.OutOption,
    budget: BudgetOption = 60,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Videos kept from the search, to judge it. Without it, every third."
        ),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(min=10, help="About the most frames that a trial tracks: 2000, or 20000 of detections."),
    ] = None,
    sport: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="The team tracker's profile to start from.")
    ] = None,
    only: OnlyOption = None,
    truth_origin: OriginOption = None,
    model: options.ModelOption = None,
    engine: options.EngineOption = None,
    fps: FpsOption = None,
    sampler: SamplerOption = Sampler.SCREENED,
    seed: SeedOption = 0,
    storage: StorageOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Tune the follower on labelled videos, or the team tracker on MOTChallenge sequences with detections.

    It writes profile.toml, which `track` and `fly` take as --profile, or `track-all` as --sport.
    """
    search = Search(out, budget, seed, sampler, storage, overwrite)
    truth_files = sorted([*dataset.glob("gt/gt.txt"), *dataset.glob("[!.]*/gt/gt.txt")])
    if truth_files:
        if model or engine or truth_origin is not None:
            raise SkytrailError(f"{dataset} has detections; leave out --model, --engine and --truth-origin")
        with needs_extra("export,score"):
            from skytrail.team.sport import load_sport
            from skytrail_export.tuning.games import read_games
            from skytrail_export.tuning.team import tune_team

        start = load_sport(sport)
        games = read_games(truth_files, only or (), fps, start.tracking)
        tune_team(games, start, search, hold_out=hold_out or (), most_frames=frames or 20_000)
        return
    if sport is not None:
        raise SkytrailError(f"--sport is for the team tracker, but {dataset} has no NAME/gt/gt.txt")

    from skytrail_ground.scoring.layouts import find_sequences

    sequences = find_sequences(dataset, only=only or (), origin=truth_origin)
    with needs_extra("export"):
        from skytrail.detect.load import load_detector
        from skytrail.detect.resolve import default_model
        from skytrail_export.tuning.clips import read_video
        from skytrail_export.tuning.tracker import tune_tracker

    videos = [read_video(sequence, fps) for sequence in sequences]
    model = model or default_model((".onnx", ".pt"))
    detector = load_detector(model, engine=engine)
    tune_tracker(videos, detector, model, search, hold_out=hold_out or (), most_frames=frames or 2000)
