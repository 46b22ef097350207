"""`skytrail fly`: its options, and putting a flight together."""

import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skytrail.cli import options
from skytrail.cli.signals import stop_requests
from skytrail.errors import SkytrailError

if TYPE_CHECKING:
    from skytrail.config import Config
    from skytrail.flight.log import FlightLog
    from skytrail.geometry.box import Box, Point

app = typer.Typer(add_completion=False)

_AUTOPILOT_HELP = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, or a serial port: /dev/ttyTHS1,921600."
_RECORDING_WARNING = "steering by a recording, blind to the real scene; use --dry-run on an aircraft"


@app.command()
def fly(
    out: options.OutOption,
    config: Annotated[
        Path | None,
        typer.Option(help="From `skytrail init`; ./drone.toml if there is one. Options replace its keys."),
    ] = None,
    source: Annotated[str | None, typer.Option("--source", help=options.SOURCE_HELP)] = None,
    autopilot: Annotated[str | None, typer.Option("--autopilot", metavar="URL", help=_AUTOPILOT_HELP)] = None,
    box: options.BoxOption = None,
    point: options.PointOption = None,
    model: Annotated[
        Path | None, typer.Option(help="An .onnx or .engine file, from `skytrail export`.")
    ] = None,
    engine: options.EngineOption = None,
    profile: options.ProfileOption = None,
    fps: options.FpsOption = None,
    fov_deg: Annotated[
        float | None, typer.Option(help="The field of view across the picture's width. Without it, 70.")
    ] = None,
    camera_latency_ms: Annotated[
        float | None, typer.Option(help="How old a live frame is when it arrives. Without it, 100.")
    ] = None,
    wait_s: Annotated[
        float | None, typer.Option(help="How long to wait for the autopilot's heartbeat. Without it, 15.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Decide and record, but steer nothing.")] = False,
) -> None:
    """Follow one athlete with the gimbal and the vehicle.

    With a live camera and no --box or --point, it waits for a pick from the ground station or the RC switch.
    """
    pick = options.parse_pick(box, point)

    from skytrail.config import load_config, with_options

    given = {
        "camera.source": source,
        "camera.fps": fps,
        "camera.fov_deg": fov_deg,
        "camera.latency_ms": camera_latency_ms,
        "autopilot.url": autopilot,
        "autopilot.wait_s": wait_s,
        "model.path": model,
        "model.engine": engine,
        "tracker.profile": profile,
    }
    start_flight(with_options(load_config(config), given), out, pick, dry_run=dry_run)


def start_flight(config: "Config", out: Path, pick: "Box | Point | None", *, dry_run: bool = False) -> Path:
    """Fly until the video ends or a signal comes, and return the flight's folder."""
    if config.camera.source is None:
        raise SkytrailError("no camera: give --source, or camera.source in --config")
    if (url := config.autopilot.url) is None:
        raise SkytrailError("no autopilot: give --autopilot, or autopilot.url in --config")

    from skytrail.camera.sources import open_source
    from skytrail.computer.supervisor import is_supervised
    from skytrail.computer.thermal import watching_heat
    from skytrail.detect.load import load_detector
    from skytrail.flight import realtime
    from skytrail.flight.log import FlightLog, numbered_folder
    from skytrail.flight.loop import assemble, make_setup
    from skytrail.flight.rehearsal import rehearse
    from skytrail.mavlink.link import Link
    from skytrail.mavlink.video import VideoStream
    from skytrail.track.profile import RANGES, load_profile
    from skytrail.track.tracker import Tracker

    settings = load_profile(config.tracker.profile)
    with ExitStack() as stack:
        source = config.camera.source.get_secret_value()
        frames = stack.enter_context(open_source(source, fps=config.camera.fps, realtime=True))
        if is_supervised() and (pick is not None or not frames.live):
            raise SkytrailError(
                "a service takes no --box, --point or recording: a restart would follow unasked"
            )
        setup = make_setup(config, live=frames.live)
        stream = stack.enter_context(closing(VideoStream(config.stream))) if config.stream.to else None
        origin = setup.site.frame if setup.site else None
        link = stack.enter_context(closing(Link(url, config.autopilot, origin=origin, video=stream)))
        detector = load_detector(config.model.path, engine=config.model.engine, offline=True)
        tracker = Tracker(detector, settings=settings)
        rehearse()
        out.mkdir(parents=True, exist_ok=True)
        print(f"Waiting for the autopilot on {url}", flush=True)
        vehicle = realtime.wait_for_autopilot(link, config.autopilot.wait_s, setup)
        folder = numbered_folder(out)
        print(f"Connected to {vehicle.firmware.value}; recording in {folder}", flush=True)
        video, annotate = config.record.video, config.record.annotated
        log = FlightLog(
            folder, setup, fps=frames.fps, config=config, dry_run=dry_run, video=video, annotate=annotate
        )
        heat = watching_heat(log.set_thermal, log.note, link.warn)
        with _saying_where(log), stop_requests() as signals, closing(log), heat:
            log.note(f"Detecting with {type(detector.engine).__name__.removesuffix('Engine')}")
            if config.tracker.profile:  # With its values, since the file may change after the flight.
                values = ", ".join(f"{name} = {getattr(settings, name)}" for name in RANGES)
                log.note(f"Tracking with {config.tracker.profile}: {values}")
            if not (frames.live or dry_run):
                log.note(_RECORDING_WARNING)
                link.warn(_RECORDING_WARNING)
            if frames.live and not (setup.site and setup.site.zones.all):
                log.note("No zones are set, so nothing keeps it from obstacles; see site.zones")
            show, recall = (stream.offer, stream.recall) if stream else (None, None)
            loop = assemble(
                setup, tracker=tracker, link=link, log=log, pick=pick, dry_run=dry_run, recall=recall
            )
            realtime.run(loop, frames, link, told_to_stop=_also_on_hang_up(signals), note=log.note, show=show)
    print(*log.report(), sep="\n")
    if signals and not frames.live:  # A camera has no other end.
        raise typer.Exit(128 + signals[0])
    if not log.complete:
        raise typer.Exit(1)
    return folder


@contextmanager
def _saying_where(log: "FlightLog") -> Iterator[None]:
    """A flight that fails says how far it got. One that fails before its first frame leaves nothing."""
    try:
        yield
    except SkytrailError as error:
        if not log.frames:
            shutil.rmtree(log.folder)
            raise
        where = f"stopped after frame {log.last_frame}, and the flight so far is in {log.folder}"
        raise SkytrailError(f"{error}; {where}") from error


def _also_on_hang_up(signals: list[signal.Signals]) -> Callable[[], bool]:
    """A dropped SSH session must not leave the vehicle flying on its last setpoint. nohup still holds."""
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.getsignal(signal.SIGTERM))
    return lambda: bool(signals)
