"""What a Skytrail model file says about itself."""

import json
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from skytrail.errors import SkytrailError

FORMAT_VERSION = 1
"""Raise it when the graph's input, output or metadata change: cached conversions are then made anew."""

METADATA_KEY = "skytrail"
GATES_KEY = "skytrail_gates"
SCENES_KEY = "skytrail_scenes"

DEFAULT_SIZE = (128, 128)
"""Width and height of the input, where neither the user nor the model chooses."""

_LONGEST_SIDE_PX = 4096

_METADATA_PROPS_FIELD = 14
"""Its number in ONNX's ModelProto."""


class Precision(Enum):
    """In which a TensorRT engine runs the network."""

    FP16 = "fp16"
    INT8 = "int8"
    FP32 = "fp32"


@dataclass(frozen=True)
class Metadata:
    input_size: tuple[int, int]
    """Width and height."""
    names: list[str]
    """Of every class that the network was trained on. The output's class column indexes this."""
    athletes: list[int]
    """The only classes that the graph returns."""

    def to_json(self) -> str:
        return json.dumps({"version": FORMAT_VERSION, **asdict(self)})


def check_size(size: tuple[int, int], stride_px: int = 1) -> None:
    """Refuse an input's width and height unless a network whose coarsest grid has this stride can take it."""
    if not all(0 < side <= _LONGEST_SIDE_PX for side in size):
        raise SkytrailError(
            f"the size {size[0]}x{size[1]} is not between 1 and {_LONGEST_SIDE_PX} pixels a side"
        )
    if any(side % stride_px for side in size):
        raise SkytrailError(
            f"the size {size[0]}x{size[1]} does not fit the model: use multiples of {stride_px}"
        )


def read_metadata(graph: bytes, path: Path) -> Metadata | None:
    """The metadata in the contents of the ONNX file at `path`, or None if Skytrail did not export it."""
    text = read_properties(graph, path).get(METADATA_KEY.encode())
    if text is None:
        return None
    try:
        stored = json.loads(text)
        if stored["version"] > FORMAT_VERSION:
            raise SkytrailError(
                f"{path} is in model format {stored['version']}, and this Skytrail reads up to "
                f"{FORMAT_VERSION}; update Skytrail, or export the model again with this version"
            )
        width, height = stored["input_size"]
        return Metadata((width, height), stored["names"], stored["athletes"])
    except (KeyError, TypeError, ValueError) as error:
        raise SkytrailError(f"{path} has damaged Skytrail metadata; export it again") from error


def read_properties(graph: bytes, path: Path) -> dict[bytes, bytes]:
    """Read without ONNX's schema, because importing `onnx` would slow every start."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError
    from google.protobuf.unknown_fields import UnknownFieldSet

    def fields(message: bytes) -> list[tuple[int, bytes]]:
        unknown: Any = UnknownFieldSet(Empty.FromString(message))
        return [(field.field_number, field.data) for field in unknown]

    try:
        entries = [dict(fields(data)) for number, data in fields(graph) if number == _METADATA_PROPS_FIELD]
    except (DecodeError, TypeError) as error:
        raise not_onnx(path) from error
    return {entry.get(1, b""): entry.get(2, b"") for entry in entries}


def not_onnx(path: Path) -> SkytrailError:
    return SkytrailError(f"{path} is not an ONNX model, or is cut short or damaged")
