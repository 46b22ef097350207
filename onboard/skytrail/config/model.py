"""What `drone.toml` may hold. Each description here is also that key's comment in the file."""

import os
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from skytrail.flight.profile import MIN_CLEARANCE_M, Mount, Profile
from skytrail.mavlink.settings import LinkSettings, StreamSettings
from skytrail.settings import File, Table, beside_config, optional


class CameraSettings(Table):
    """The camera that films the athlete."""

    source: SecretStr | None = optional(
        "A V4L2 camera, an RTSP address, a GStreamer pipeline or a recording."
        " On a Jetson, csi:0, usb:0 and nvdec:rtsp://... use its video hardware.",
        "/dev/video0",
        strict=False,
    )
    fps: float | None = optional("The rate to ask of a V4L2, csi: or usb: camera.", 30.0, ge=1, le=1000)
    lens: File | None = optional("The lens, as ROS camera_info. It replaces fov_deg.", "camera.yaml")
    fov_deg: float = Field(
        default=70.0, ge=5, le=150, description="The field of view across the picture's width."
    )
    latency_ms: float = Field(
        default=100.0,
        ge=0,
        le=400,
        description="How old a live frame is when it arrives. `skytrail calibrate gimbal` measures it.",
    )

    @field_validator("source", mode="before")
    @classmethod
    def _recording_beside_config(cls, source: Any, info: ValidationInfo) -> Any:
        if not isinstance(source, str):
            return source
        path = str(beside_config(Path(source), info))
        may_be_camera = source.isdecimal() or bool({":", "!"} & {*source})
        # Path.exists would raise on a long pipeline.
        return path if source and (not may_be_camera or os.path.exists(path)) else source  # noqa: PTH110


class ModelSettings(Table):
    """The detector."""

    path: File | None = optional("An .onnx file from `skytrail export`, or an .engine.", "model.onnx")
    engine: Literal["openvino", "onnxruntime", "tensorrt"] | None = optional(
        "What runs it. Without this, the fastest installed.", "onnxruntime"
    )


class TrackerChoice(Table):
    """The tracker."""

    profile: File | None = optional("Its settings, from `skytrail tune tracker`.", "profile.toml")


class SiteSettings(Table):
    """The place. Obstacles are not sensed: draw them."""

    terrain: File | None = optional("A terrain model from `skytrail terrain`.", "terrain.npz")
    zones: File | None = optional("The corridor and keep-out zones: .kml, .kmz or .plan.", "course.kml")
    buffer_m: float = Field(
        default=15.0,
        ge=MIN_CLEARANCE_M,
        le=200,
        description="How far to keep from lines and points in the KML.",
    )


class RecordSettings(Table):
    """What each flight leaves beside flight.mcap."""

    video: bool = Field(default=True, description="Record the camera's clean picture as video.mp4.")
    annotated: bool = Field(
        default=False,
        description="Also record annotated.mp4, with boxes and commands; it costs a second encoder.",
    )


class Config(Table):
    """Settings for `skytrail fly` and `skytrail check`. Paths are relative to this file."""

    version: Literal[1] = Field(default=1, description="The format of this file.")
    camera: CameraSettings = CameraSettings()
    mount: Mount = Mount()
    model: ModelSettings = ModelSettings()
    tracker: TrackerChoice = TrackerChoice()
    autopilot: LinkSettings = LinkSettings()
    stream: StreamSettings = StreamSettings()
    site: SiteSettings = SiteSettings()
    follow: Profile = Profile()
    record: RecordSettings = RecordSettings()

    @model_validator(mode="after")
    def _what_racing_needs(self) -> "Config":
        missing = [f"site.{key}" for key in ("terrain", "zones") if getattr(self.site, key) is None]
        if self.follow.racing and missing:
            raise ValueError(f'follow.profile = "racing" needs {" and ".join(missing)}')
        if self.follow.racing and self.mount.kind == "fixed":
            raise ValueError("racing needs a gimbal: the airframe's lean would swing a fixed camera away")
        return self
