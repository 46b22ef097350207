"""`skytrail report`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import needs_extra

app = typer.Typer(add_completion=False)


class Sport(Enum):
    ALPINE = "alpine"
    HALFPIPE = "halfpipe"


@app.command()
def report(
    folder: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="What fuse or track-all wrote.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where to write.", show_default="DIR")
    ] = None,
    sport: Annotated[Sport | None, typer.Option(show_default="told from the runs")] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="The run to compare with, by name or number.", show_default="the fastest"
        ),
    ] = None,
    gpx: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Add a GPX track's descents. May be repeated.")
    ] = None,
    taps: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Gates tapped in a report. May be repeated.")
    ] = None,
    gate_model: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Find the gates in the videos with this detector.")
    ] = None,
    corners: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,X,Y,X,Y,X,Y",
            help="For track-all's folder: a rectangle on the ground, in order round it, in the first frame.",
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(metavar="LENGTHxWIDTH", help="That rectangle in metres, with its first side first."),
    ] = None,
    names: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A team's names, as id,name. Tracks of one name are one athlete."),
    ] = None,
    video: Annotated[bool, typer.Option(help="Cut a clip of each run, which takes most of the time.")] = True,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an earlier report.")] = False,
) -> None:
    """Write the coach's report: one HTML file, and its tables as CSV."""
    from rich.console import Console

    with needs_extra("ground"):
        from skytrail.team.pitch import Pitch
        from skytrail_ground.report.write import write_report

    with Console(stderr=True).status("Analysing") as status:
        path = write_report(
            folder,
            out,
            sport=sport and sport.value,
            gpx=gpx or (),
            taps=taps or (),
            gate_model=gate_model,
            against=against,
            pitch=Pitch.parse(corners, size),
            names=names,
            video=video,
            overwrite=overwrite,
            clip_done=lambda done, total: status.update(f"Cut {done} of {total} clips"),
        )
    print(f"Wrote {path} ({path.stat().st_size / 1e6:.1f} MB)")
