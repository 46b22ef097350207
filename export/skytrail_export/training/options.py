"""Options that `train` and `tune detector` share. Light, so that `--help` does not wait for PyTorch."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from skytrail.detect.metadata import DEFAULT_SIZE

STRIDE_PX = 32
LEAST_SIDE_PX, DEFAULT_SIDE_PX, MOST_SIDE_PX = 64, DEFAULT_SIZE[0], 640
DEFAULT_BATCH = 32


class Architecture(str, Enum):
    PLAIN = "plain"
    SMALL_TARGET = "small-target"


class Scratch(str, Enum):
    TINY = "tiny"
    NANO = "nano"
    SMALL = "small"


@dataclass(frozen=True)
class Recipe:
    """What to train on, from what, and for how long."""

    data: Path
    epochs: int
    weights: Path | None = None
    scratch: Scratch | None = None
    architecture: Architecture = Architecture.PLAIN
    classes: str | None = None
    hyper: Path | None = None
    size_px: int | None = None
    """In place of the hyper-parameters' own."""
    batch: int = DEFAULT_BATCH
    device: str | None = None
    seed: int = 0

    @property
    def class_names(self) -> list[str] | None:
        return None if self.classes is None else [name.strip() for name in self.classes.split(",")]


DataArgument = Annotated[Path, typer.Argument(metavar="DATA", help="A dataset's data.yaml, or its folder.")]
EpochsOption = Annotated[
    int, typer.Option("--epochs", min=1, max=100_000, help="An epoch shows a window on each labelled object.")
]
WeightsOption = Annotated[
    Path | None,
    typer.Option("--weights", metavar="FILE.pt", help="Start from these.", show_default="yolov8n"),
]
ScratchOption = Annotated[
    Scratch | None, typer.Option("--scratch", help="Start from random weights, in a network of this size.")
]
ArchitectureOption = Annotated[
    Architecture,
    typer.Option("--arch", help="small-target adds multi-scale pooling, attention and shallow features."),
]
ClassesOption = Annotated[
    str | None,
    typer.Option(
        "--classes", metavar="A,B", help="The classes that are athletes.", show_default="by their names"
    ),
]
HyperOption = Annotated[
    Path | None,
    typer.Option("--hyper", metavar="FILE.toml", help="Hyper-parameters, such as `tune detector` writes."),
]
SizeOption = Annotated[
    int | None,
    typer.Option(
        "--size",
        min=LEAST_SIDE_PX,
        max=MOST_SIDE_PX,
        help=f"The window's side in pixels, a multiple of {STRIDE_PX}.",
        show_default=f"that in --hyper, or {DEFAULT_SIDE_PX}",
    ),
]
BatchOption = Annotated[int, typer.Option("--batch", min=2, max=4096, help="Windows in a step.")]
DeviceOption = Annotated[
    str | None, typer.Option("--device", help="cpu, cuda or cuda:N.", show_default="cuda if there is one")
]
