"""`skytrail trail`."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.errors import SkytrailError, needs_extra

app = typer.Typer(add_completion=False)


@app.command()
def trail(
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="A video, or a folder that `skytrail fuse` wrote.")
    ],
    out: options.OutOption,
    track: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The video's target.csv or points.csv, in place of tracking it."),
    ] = None,
    box: options.BoxOption = None,
    point: options.PointOption = None,
    model: options.ModelOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier videos in DIR.")] = False,
) -> None:
    """Draw the athlete's trajectory on a video, or each fused run, with its hits, on every video of it."""
    pick = options.parse_pick(box, point)
    if (source.is_dir() and track) or ((source.is_dir() or track) and (pick or model)):
        raise SkytrailError(
            "a fused folder takes no options, and a video either --track or --box, --point and --model"
        )
    with needs_extra("ground"):
        from skytrail_ground.sports import films

    if source.is_dir():
        for path in films.film_runs(source, out, overwrite=overwrite):
            print(f"Wrote {path}")
    else:
        print(f"Wrote {films.film_video(source, out, track, pick, model, overwrite=overwrite)}")
