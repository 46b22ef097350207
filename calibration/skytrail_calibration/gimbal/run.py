"""What `skytrail calibrate gimbal` does once its options are read."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from skytrail.config import Config
from skytrail.errors import SkytrailError
from skytrail.geometry.camera_file import load_lens
from skytrail.record.log_file import LOG_NAME
from skytrail_calibration.gimbal.recording import read_recording
from skytrail_calibration.gimbal.settings import store
from skytrail_calibration.gimbal.solve import AXES, solve_mounting
from skytrail_calibration.gimbal.verdict import describe


def calibrate_gimbal(flight: Path, config: Config, path: Path | None) -> Iterator[str]:
    """Gives the lines of the verdict, and writes the results to `path`."""
    if config.mount.kind != "gimbal":
        raise SkytrailError('mount.kind is "fixed", so there is no gimbal to calibrate')
    recording = read_recording(flight / LOG_NAME if flight.is_dir() else flight)
    if config.camera.lens:
        # The angles hold for one principal point, so they are found with the lens that will fly.
        lens = load_lens(config.camera.lens).scaled(recording.lens.width, recording.lens.height)
        recording = replace(recording, lens=lens, is_calibrated=True)
    found = solve_mounting(recording)
    yield from describe(found, recording)
    values = {
        f"mount.{axis}_deg": round(float(angle), 2) + 0.0
        for axis, angle in zip(AXES, found.angles_deg, strict=True)
    }
    values["camera.latency_ms"] = round(max(found.latency_s * 1000, 0.0), 1)
    if path:
        store(path, config, values)
    yield f"Wrote {path}:" if path else "Nothing was written. The keys would be:"
    for name, value in values.items():
        table, key = name.split(".")
        yield f"  {name} = {value:g} (was {getattr(getattr(config, table), key):g})"
