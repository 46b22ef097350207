"""The description of a world: the `[world]` table of a scenario."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from skytrail.settings import File, Table

Share = Annotated[float, Field(ge=0.1, le=0.9)]
"""How far down the course something is."""
Shares = Annotated[tuple[Share, ...], Field(strict=False, max_length=8)]


class PisteSpec(Table):
    """A made-up piste with rolls and cross-fall, between a flat start and a flat run-out."""

    kind: Literal["piste"] = "piste"
    slope_deg: float = Field(default=25.0, ge=0, le=40)


class DemSpec(Table):
    """Real terrain from a GeoTIFF. The course runs down the fall line from this start."""

    kind: Literal["dem"]
    path: File
    latitude_deg: float = Field(ge=-85, le=85)
    longitude_deg: float = Field(ge=-180, le=180)


class RecordedSpec(Table):
    """The line, speeds and heights of the fastest part of a descent in a Ski Tracks file, without gates."""

    kind: Literal["recorded"]
    path: File
    run: int = Field(default=1, ge=1)


class WorldSpec(Table):
    terrain: Annotated[PisteSpec | DemSpec | RecordedSpec, Field(discriminator="kind")] = PisteSpec()
    discipline: Literal["slalom", "giant-slalom", "downhill", "cruise", "halfpipe"] = "giant-slalom"
    top_speed_m_s: float | None = Field(
        default=None, ge=2, le=40, description="In place of the discipline's."
    )
    length_m: float | None = Field(default=None, ge=60, le=2000, description="In place of the discipline's.")
    wait_s: float = Field(default=3.0, ge=0, le=600, description="How long the athlete stands at the start.")
    fall_at: Share | None = None
    crossing_at: Shares = Field(
        default=(), description="Where a skier in like colours cuts close behind the athlete."
    )
    groves_at: Shares = Field(default=(), description="Where trees hide the athlete from either side.")
    bystanders: int = Field(
        default=4, ge=0, le=40, description="Standing on the course, half in like colours."
    )

    flips: bool = Field(default=False, description="In a halfpipe, the rider somersaults in some hits.")

    @model_validator(mode="after")
    def _a_halfpipe_is_plain(self) -> "WorldSpec":
        for key in ("terrain", "top_speed_m_s", "fall_at", "crossing_at", "groves_at"):
            if self.discipline == "halfpipe" and getattr(self, key) != WorldSpec.model_fields[key].default:
                raise ValueError(f"a halfpipe takes no {key}")
        if self.flips and self.discipline != "halfpipe":
            raise ValueError("only a halfpipe takes flips")
        return self
