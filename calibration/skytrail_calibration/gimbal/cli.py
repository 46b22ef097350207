"""`skytrail calibrate gimbal`."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError, needs_extra


def gimbal(
    flight: Annotated[
        Path | None, typer.Argument(metavar="[FLIGHT.mcap]", help="A sweep's log, beside its video.mp4.")
    ] = None,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Record one now. The vehicle must be disarmed.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Takes the results. Without it, ./drone.toml.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where --sweep records.")] = Path("sweeps"),
    source: Annotated[str | None, typer.Option(help="For --sweep, in place of camera.source.")] = None,
    autopilot: Annotated[str | None, typer.Option(metavar="URL", help="Likewise, of autopilot.url.")] = None,
    write: Annotated[bool, typer.Option(help="Write the results, or only print them.")] = True,
) -> None:
    """Measure how the camera sits on its gimbal, and its latency, and set them in drone.toml."""
    if sweep == (flight is not None):
        raise SkytrailError("give either the log of a sweep, or --sweep to record one")
    if not sweep and (source or autopilot):
        raise SkytrailError("--source and --autopilot are only for --sweep")
    with needs_extra("calibration"):
        from skytrail.config.read import DEFAULT_PATH, load_config, with_options
        from skytrail.preflight.sweep import record_sweep
        from skytrail_calibration.gimbal.run import calibrate_gimbal

    settings = load_config(config)
    flight = flight or record_sweep(
        with_options(settings, {"camera.source": source, "autopilot.url": autopilot}), out
    )
    # Read again, in case the file was edited during the sweep.
    for line in calibrate_gimbal(flight, load_config(config), (config or DEFAULT_PATH) if write else None):
        print(line)
