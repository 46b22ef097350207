"""The `skytrail tune` commands."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import needs_extra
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
    dataset: Annotated[Path, typer.Argument(help="A folder of labelled videos, as `score run` takes.")],
    out: options.OutOption,
    budget: BudgetOption = 60,
    hold_out: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN", help="Videos kept from the search, to judge it. Without it, every third."
        ),
    ] = None,
    frames: Annotated[int, typer.Option(min=10, help="About the most frames that a trial tracks.")] = 2000,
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
    """Tune the tracker on labelled videos, and write the profile.toml that `track` and `fly` load."""
    from skytrail_ground.scoring.layouts import find_sequences

    sequences = find_sequences(dataset, only=only or (), origin=truth_origin)
    with needs_extra("export"):
        from skytrail.detect.load import load_detector
        from skytrail.detect.resolve import default_model
        from skytrail_export.tuning.clips import read_video
        from skytrail_export.tuning.tracker import tune_tracker

    videos = [read_video(sequence, fps) for sequence in sequences]
    model = model or default_model((".onnx", ".pt"))
    search = Search(out, budget, seed, sampler, storage, overwrite)
    detector = load_detector(model, engine=engine)
    tune_tracker(videos, detector, model, search, hold_out=hold_out or (), most_frames=frames)
