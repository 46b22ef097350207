"""`skytrail calibrate`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import needs_extra
from skytrail_calibration.gimbal.cli import gimbal
from skytrail_calibration.lens.cli import board, lens
from skytrail_calibration.rig.cli import rig

app = typer.Typer(add_completion=False, no_args_is_help=True)

_UNITS_M = {"m": 1.0, "cm": 0.01, "mm": 0.001}


class Format(str, Enum):
    ROS = "ros"
    ANIPOSE = "anipose"
    RIG = "rig"


class Unit(str, Enum):
    M = "m"
    CM = "cm"
    MM = "mm"


@app.callback()
def _calibrate() -> None:
    """Calibrate lenses, rigs of cameras and the gimbal."""


app.command()(lens)
app.command()(board)
app.command()(rig)
app.command()(gimbal)


@app.command()
def convert(
    files: Annotated[
        list[Path],
        typer.Argument(help="Of Skytrail, OpenCV, ROS, Kalibr, anipose, Pose2Sim, Qualisys or PETS."),
    ],
    to: Annotated[Format, typer.Option(help="ROS lenses, anipose's rig or Skytrail's.")],
    out: Annotated[Path, typer.Option(help="A file or, for several ROS lenses, a folder.")],
    camera: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this one. May be repeated.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(
            metavar="WIDTHxHEIGHT", help="Scale the lenses to this, or state it where the file does not."
        ),
    ] = None,
    unit: Annotated[Unit | None, typer.Option(help="Of the file's lengths, where it does not say.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")] = False,
) -> None:
    """Convert lenses and rigs between programs."""
    with needs_extra("calibration"):
        from skytrail_calibration.formats.convert import gather, refuse_rigs, to_anipose, to_rig, to_ros

    if to is Format.RIG:
        refuse_rigs(files)
    cameras = gather(files, camera or [], size, _UNITS_M[unit.value] if unit else None)
    write = {Format.ROS: to_ros, Format.ANIPOSE: to_anipose, Format.RIG: to_rig}[to]
    print(*write(cameras, out, overwrite=overwrite), sep="\n")
