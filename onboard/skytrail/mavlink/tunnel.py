"""What the drone and `skytrail station` say to each other, in MAVLink's TUNNEL.

The standard messages carry no frame's time, without which a pick cannot be told from a late one, nor a
sighting fused. Times are on the drone's monotonic clock, and `session` names one run of `skytrail fly`.
"""

from enum import IntEnum
from struct import Struct
from typing import NamedTuple, TypeAlias

from skytrail.mavlink.packets import Message, Writer

_FIRST_TYPE = 0xD310
"""MAVLink leaves the upper half to anyone. It moves on by 16 whenever a layout changes."""
_PAYLOAD_BYTES = 128


class Hello(NamedTuple):
    """Asks for a `Status` now, and for sights during the next seconds."""

    asked_ns: int


class Pick(NamedTuple):
    request: int
    session: int
    picture_s: float
    x: float
    y: float


class Stop(NamedTuple):
    request: int


class Result(IntEnum):
    WAITING = 0
    DONE = 1
    FAILED = 2
    LATE = 3


class Answer(NamedTuple):
    request: int
    result: int


class Status(NamedTuple):
    session: int
    now_s: float
    asked_ns: int
    decided_s: float
    """When the control loop last turned."""
    hold: bytes
    """The name of a `Hold`, or empty while it follows."""
    steering: bool
    picked: bool
    fix: int
    battery: float
    latitude_deg: float
    longitude_deg: float
    altitude_m: float
    height_m: float
    heading_rad: float


class Sight(NamedTuple):
    """One frame. What is not known is NaN."""

    session: int
    captured_s: float
    tracking: bool
    """The box was measured, not predicted."""
    posed: bool
    """The camera's pose was measured, not made up for a recording."""
    latitude_deg: float
    longitude_deg: float
    altitude_m: float
    values: bytes
    """`SIGHT_VALUES`."""


SIGHT_VALUES = Struct("<17f")
"""The camera's forward and right axes in NED; the box in shares of the picture; the athlete's feet from the
camera, and their velocity, in NED; and that position's standard deviation."""


class Lens(NamedTuple):
    session: int
    width: int
    height: int
    fisheye: bool
    calibrated: bool
    latency_s: float
    values: bytes
    """`LENS_VALUES`."""


LENS_VALUES = Struct("<12f")
"""fx, fy, cx, cy and the distortion."""

Said: TypeAlias = Hello | Pick | Stop | Answer | Status | Sight | Lens
_LAYOUTS: dict[type[Said], Struct] = {
    Hello: Struct("<q"),
    Pick: Struct("<IIdff"),
    Stop: Struct("<I"),
    Answer: Struct("<IB"),
    Status: Struct("<Idqd24s??Bfddfff"),
    Sight: Struct(f"<Id??ddf{SIGHT_VALUES.size}s"),
    Lens: Struct(f"<IHH??f{LENS_VALUES.size}s"),
}
_KINDS = list(_LAYOUTS)


def send(writer: Writer, said: Said, target: tuple[int, int] = (0, 0)) -> None:
    payload = _LAYOUTS[type(said)].pack(*said)
    number = _FIRST_TYPE + _KINDS.index(type(said))
    writer.out.tunnel_send(*target, number, len(payload), payload.ljust(_PAYLOAD_BYTES, b"\0"))


def read(message: Message) -> Said | None:
    """None for any other message, and for anyone else's tunnel."""
    if message.kind != "TUNNEL" or not 0 <= message.payload_type - _FIRST_TYPE < len(_KINDS):
        return None
    kind = _KINDS[message.payload_type - _FIRST_TYPE]
    layout = _LAYOUTS[kind]
    return (
        kind(*layout.unpack_from(bytes(message.payload))) if message.payload_length == layout.size else None
    )
