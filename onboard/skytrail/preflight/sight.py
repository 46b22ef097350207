"""Checks of the camera, its lens and the detector."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skytrail.camera.frame import Frame
from skytrail.camera.sources import Source, open_source
from skytrail.config import Config
from skytrail.detect.load import is_engine, load_detector
from skytrail.detect.resolve import resolve_model
from skytrail.detect.tensorrt_engine import TensorRTEngine
from skytrail.detect.verify import verify_chosen
from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import load_lens
from skytrail.preflight.finding import Finding, failed, ok, warning

_WATCH_S = 2.0
_LEAST_FPS, _GOOD_FPS = 8.0, 24.0
_BLANK_LEVELS = 2.0
_DETECTIONS = 30


@dataclass(frozen=True)
class Pictures:
    """What a camera gave in a couple of seconds."""

    name: str
    live: bool
    width: int
    height: int
    fps: float
    changing: bool
    blank: bool


def watch_camera(config: Config) -> Pictures:
    if config.camera.source is None:
        raise SkytrailError("none is named; set camera.source, or pass --source")
    with open_source(config.camera.source.get_secret_value(), fps=config.camera.fps) as source:
        frames = _frames(source)
        first = last = next(frames)
        changed_s = first.time_s
        for frame in frames:
            changed_s = changed_s if np.array_equal(frame.image, last.image) else frame.time_s
            last = frame
    if last.time_s <= first.time_s:
        raise SkytrailError(f"{source.name} gave only one frame")
    height, width, _ = last.image.shape
    # By their numbers, so that the frames that this check was too slow for still count.
    fps = (last.number - first.number) / (last.time_s - first.time_s)
    changing = changed_s > (first.time_s + last.time_s) / 2
    blank = bool(last.image[::8, ::8].std(axis=(0, 1)).max() < _BLANK_LEVELS)
    return Pictures(source.name, source.live, width, height, fps, changing, blank)


def _frames(source: Source) -> Iterator[Frame]:
    start_s = None
    for frame in source:
        yield frame
        start_s = frame.time_s if start_s is None else start_s
        if frame.time_s - start_s >= _WATCH_S:
            return
    if start_s is None:
        raise SkytrailError(f"{source.name} gave no frame")


def judge_pictures(pictures: Pictures) -> Iterator[Finding]:
    seen = f"{pictures.name} gives {pictures.width}x{pictures.height} at {pictures.fps:.1f} frames a second"
    if pictures.fps >= _GOOD_FPS - 0.5:
        yield ok(seen)
    else:
        verdict = warning if pictures.fps >= _LEAST_FPS else failed
        yield verdict(f"{seen}; choose a mode with {_GOOD_FPS:g} or more, or a shorter exposure")
    if not pictures.changing:
        yield failed("the picture is frozen; check the camera's power and its cable to the capture device")
    elif pictures.blank:
        yield warning("the picture is blank; check the lens cap and the exposure")
    if not pictures.live:
        yield warning("this is a recording, which cannot turn with the gimbal; fly it with --dry-run")


def judge_lens(config: Config, pictures: Pictures | None) -> Iterator[Finding]:
    if config.camera.lens is None:
        assumed = f"taken as {config.camera.fov_deg:g} degrees wide and free of distortion"
        if "fov_deg" in config.camera.model_fields_set:
            yield ok(assumed)
        else:
            yield warning(f"{assumed}; ranges depend on it, so set camera.lens or camera.fov_deg")
        return
    lens = load_lens(config.camera.lens)
    seen = (
        f"{config.camera.lens} is {np.degrees(lens.fov_rad):.0f} degrees wide at {lens.width}x{lens.height}"
    )
    if pictures is None or lens.scaled(pictures.width, pictures.height).width == lens.width:
        yield ok(seen)
    else:
        yield warning(f"{seen}, and is scaled to the picture; that is wrong if this video mode crops")


def _judge_engine(model: Path) -> Finding:
    if is_engine(model):
        return warning(
            f"{model} has no ONNX to be tested against; name the .onnx, and run skytrail build-engine"
        )
    return ok(verify_chosen(model))


def judge_model(config: Config, pictures: Pictures | None) -> Iterator[Finding]:
    detector = load_detector(config.model.path, engine=config.model.engine, offline=True)
    if isinstance(detector.engine, TensorRTEngine):
        yield _judge_engine(resolve_model(config.model.path, offline=True))
    width, height = detector.input_size
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    times_s: list[float] = []
    while len(times_s) < _DETECTIONS and sum(times_s) < _WATCH_S:
        start_s = time.perf_counter()
        detector.detect(image)
        times_s.append(time.perf_counter() - start_s)
    step_s = float(np.median(times_s))
    seen = f"{config.model.path or 'the default'} takes {step_s * 1000:.1f} ms for a {width}x{height} window"
    if step_s * (pictures.fps if pictures else _GOOD_FPS) <= 1:
        yield ok(seen)
    else:
        verdict = warning if step_s * _LEAST_FPS <= 1 else failed
        yield verdict(f"{seen}, longer than a frame; export a smaller model or input, or use a faster engine")
