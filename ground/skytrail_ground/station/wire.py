"""What a node and the station say to each other, as JSON over a WebSocket. Times are the node's own."""

import re
import unicodedata
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from skytrail.errors import SkytrailError
from skytrail.geometry.camera import MAX_SIDE_PX, Camera

PATH = "/node"
MAX_MESSAGE_BYTES = 128 * 1024
MAX_PEOPLE, MAX_FRAMES = 16, 60
"""In a frame, and in a message."""
REFUSED, TRY_LATER = 4000, 4001
"""The codes with which the station closes a node's socket. The reason is a line for its user."""
DRONE, RESULTS = "drone", "results"
"""Folders of the shoot that no camera may have."""

_Time = Annotated[float, Field(gt=0, lt=1e10)]
_Side = Annotated[int, Field(gt=0, le=MAX_SIDE_PX)]
_Place = Annotated[float, Field(ge=-MAX_SIDE_PX, le=2 * MAX_SIDE_PX)]
_Length = Annotated[float, Field(ge=0.1, le=MAX_SIDE_PX)]
Person: TypeAlias = tuple[_Place, _Place, _Length, _Length, Annotated[int, Field(ge=0, lt=2**53)]]
"""The box's centre, its width and height, and the track."""
Seen: TypeAlias = tuple[_Time, Annotated[list[Person], Field(min_length=1, max_length=MAX_PEOPLE)]]
SEEN: TypeAdapter[Seen] = TypeAdapter(Seen)


class _Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Hello(_Message):
    version: Literal[1] = 1
    name: str
    started: int
    """Names this run of the node, which may replace its own dead connection."""
    size: tuple[_Side, _Side]
    lens: Camera | None = None


class Ping(_Message):
    asked_ns: int
    ready: bool
    """The clocks are matched, so frames may come."""
    stored_s: float
    """The frame of this time, and all sent before it, are on disk."""


class Pong(_Message):
    kind: Literal["pong"] = "pong"
    asked_ns: int
    now_s: _Time
    filming: bool


class Frames(_Message):
    kind: Literal["frames"] = "frames"
    frames: Annotated[list[Seen], Field(max_length=MAX_FRAMES)]


FROM_NODE: TypeAdapter[Pong | Frames] = TypeAdapter(Annotated[Pong | Frames, Field(discriminator="kind")])


def checked_name(name: str) -> str:
    """It becomes a folder's."""
    name = unicodedata.normalize("NFC", name)
    if not re.fullmatch(r"\w([\w -]{0,38}\w)?", name) or name.lower() in (DRONE, RESULTS):
        raise SkytrailError(
            f"a camera's name is 1 to 40 letters, digits, - and spaces, not {DRONE} or {RESULTS}"
        )
    return name
