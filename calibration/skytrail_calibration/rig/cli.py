"""`skytrail calibrate rig`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError, needs_extra
from skytrail.results import claim_files, whole_file


def rig(
    shoot: Annotated[Path, typer.Argument(help="A folder with one sub-folder for each camera.")],
    out: Annotated[Path, typer.Option(help="The rig. Its plot goes beside it.")] = Path("rig.toml"),
    distance: Annotated[
        tuple[str, str, float] | None,
        typer.Option(metavar="NAME NAME METRES", help="Between two cameras or marked points, for the scale."),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option("--board", metavar="COLUMNSxROWS", help="The board in the cameras' board.png."),
    ] = None,
    square_mm: Annotated[float | None, typer.Option(help="The side of its squares.")] = None,
    marker_mm: Annotated[
        float | None, typer.Option(help="The side of its markers, if it is ChArUco.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The detector, for cameras that have only a video.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier results.")] = False,
) -> None:
    """Find each camera's pose, clock and rolling shutter from the athlete's tracks."""
    if out.suffix.lower() != ".toml":
        raise SkytrailError(f"--out must end in .toml, and {out} does not")
    if (size is None) != (square_mm is None) or (marker_mm is not None and size is None):
        raise SkytrailError("a board needs both --board and --square-mm")
    if distance and not (0 < distance[2] < math.inf and distance[0].lower() != distance[1].lower()):
        raise SkytrailError("--distance takes two different names and a length above zero, in metres")
    plot = out.with_suffix(".png")
    claim_files([out, plot], overwrite=overwrite)
    with needs_extra("calibration"):
        from skytrail.arrays import told_of_compiling
        from skytrail_calibration.lens.board import Board
        from skytrail_calibration.rig.file import write_rig
        from skytrail_calibration.rig.frame import Distance
        from skytrail_calibration.rig.show import summary, write_plot
        from skytrail_calibration.rig.solve import solve
        from skytrail_calibration.shoot import read_shoot

    board = None if size is None or square_mm is None else Board.parse(size, square_mm, marker_mm)
    with told_of_compiling(print):
        read = read_shoot(shoot, model=model, say=print)
        for note in read.notes:
            print(note)
        solved = solve(read, distance=Distance(*distance) if distance else None, board=board, say=print)
    out.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(plot) as partial:  # Neither replaces its like until both are written.
        write_plot(solved, read, partial)
        write_rig(solved.rig, out)
    print(*summary(solved.rig), f"Wrote {out} and {plot}", sep="\n")
