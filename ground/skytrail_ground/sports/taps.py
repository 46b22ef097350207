"""taps.json: gates and lips that someone has pointed at in the videos."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from skytrail.errors import SkytrailError

TAPS_NAME = "taps.json"
MAX_TAPS = 2000

_MAX_BYTES = 1000 * MAX_TAPS


class Tap(BaseModel):
    """The foot of a turning pole, or a point on a lip."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    camera: str
    video: str = ""
    """The file's name, where the camera has several."""
    time_s: float = Field(ge=0)
    """From that video's first frame."""
    x: float
    y: float
    kind: Literal["gate", "lip"] = "gate"
    name: str = Field(default="", max_length=200)


class _File(BaseModel):
    version: Literal[1]
    taps: list[Tap] = Field(max_length=MAX_TAPS)


def read_taps(path: Path) -> list[Tap]:
    if path.stat().st_size > _MAX_BYTES:
        raise SkytrailError(f"{path} is larger than {_MAX_BYTES // 10**6} MB, the limit for taps")
    try:
        return _File.model_validate_json(path.read_text(encoding="utf-8-sig")).taps
    except UnicodeDecodeError as error:
        raise SkytrailError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except ValidationError as error:
        first = error.errors()[0]
        where = " ".join(f"number {part + 1}" if isinstance(part, int) else part for part in first["loc"])
        raise SkytrailError(": ".join(filter(None, [str(path), where, first["msg"]]))) from error
