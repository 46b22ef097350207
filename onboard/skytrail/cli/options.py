"""Options that `track` and `fly` share."""

import math
from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError
from skytrail.geometry.box import Box, Point

SOURCE_HELP = (
    "A video file, a folder of images, a V4L2 camera, an RTSP address or a GStreamer pipeline. "
    "On a Jetson, also csi:0, usb:0 or nvdec:rtsp://ADDRESS."
)

BoxOption = Annotated[
    str | None,
    typer.Option(
        "--box",
        metavar="X,Y,W,H",
        help="The athlete in the first frame: left, top, width and height in pixels. "
        "Without --box or --point, the most prominent moving person is followed.",
    ),
]
PointOption = Annotated[
    str | None, typer.Option("--point", metavar="X,Y", help="A pixel on the athlete in the first frame.")
]
ModelOption = Annotated[
    Path | None, typer.Option("--model", help="The detector's weights. Without it, yolov8n.")
]
EngineOption = Annotated[
    str | None, typer.Option("--engine", help="What runs the detector. Without it, the fastest installed.")
]
ProfileOption = Annotated[
    Path | None,
    typer.Option("--profile", metavar="FILE", help="The tracker's settings, from `skytrail tune tracker`."),
]
FpsOption = Annotated[
    float | None,
    typer.Option(
        "--fps",
        help="Frames a second of an image folder (30 if not given) or a local camera. "
        "For a video, it replaces the timestamps.",
    ),
]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
VideoOption = Annotated[bool, typer.Option("--video", help="Also write an annotated video.")]


def parse_pick(box: str | None, point: str | None) -> Box | Point | None:
    if box is not None and point is not None:
        raise SkytrailError("give --box or --point, not both")
    if point is not None:
        return Point(*_numbers(point, "--point", "X,Y"))
    if box is None:
        return None
    pick = Box(*_numbers(box, "--box", "X,Y,W,H"))
    if pick.w <= 0 or pick.h <= 0:
        raise SkytrailError(f"--box needs a width and a height above zero, not {box!r}")
    return pick


def _numbers(text: str, option: str, form: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise SkytrailError(f"{option} takes {form} as numbers of pixels, not {text!r}")
    return numbers
