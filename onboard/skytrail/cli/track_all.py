"""`skytrail track-all`: its options. The work is in `track_all_run`, which is slow to import."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import SkytrailError

app = typer.Typer(add_completion=False)


@app.command()
def track_all(
    out: options.OutOption,
    source: Annotated[
        str | None, typer.Argument(metavar="VIDEO", help="A video file or a folder of images.")
    ] = None,
    detections: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Boxes in MOTChallenge's form, in place of a video.")
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="Frames a second of the detections or the images.")
    ] = None,
    offline: Annotated[
        bool,
        typer.Option("--offline", help="Link the whole recording at once, which keeps identities better."),
    ] = False,
    model: options.ModelOption = None,
    engine: options.EngineOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results in DIR.")] = False,
) -> None:
    """Track every athlete, and write tracks.txt and summary.json."""
    from skytrail.cli import track_all_run as run

    if source is not None and detections is None:
        print(run.from_video(source, fps, model, engine, out, offline=offline, overwrite=overwrite))
    elif detections is not None and source is None and model is None and engine is None:
        print(run.from_detections(detections, fps, out, offline=offline, overwrite=overwrite))
    else:
        raise SkytrailError("give either a video, with --model if need be, or --detections")
