"""`skytrail hil`."""

import socket
from concurrent.futures import wait
from pathlib import Path
from typing import Annotated

import typer

from skytrail.cli import options
from skytrail.cli.fly import start_flight
from skytrail.cli.signals import stop_requests
from skytrail.errors import SkytrailError, needs_extra

app = typer.Typer(add_completion=False, no_args_is_help=True, help="Try the flight code without a drone.")

_SCENARIO_HELP = (
    "A TOML file, or slalom, giant-slalom, downhill, crossing, occlusion, fall, lift, no-terrain, "
    "halfpipe, alpine-dem or ski-gnss."
)
_FAULT_HELP = (
    "frozen-camera, dead-camera, late-video, lost-link, delay, packet-loss, gnss-jump, stuck-gimbal, "
    "pilot-takeover, killed-process, hung-loop, low-battery, or random. May be repeated."
)
_REMOTE_HELP = "Serve video and MAVLink on this address, in real time, to a `skytrail fly` that you start."


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help=_SCENARIO_HELP)],
    out: options.OutOption,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the hill, the errors and the faults.")] = 0,
    model: Annotated[
        Path | None, typer.Option(help="The detector's weights. Without it, the simulator's own.")
    ] = None,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Noisy true boxes in place of pictures, detector and tracker.")
    ] = False,
    autopilot: Annotated[
        str | None,
        typer.Option(metavar="URL", help="ArduPilot's or PX4's simulator, in place of the built-in one."),
    ] = None,
    remote: Annotated[str | None, typer.Option(metavar="[HOST:]PORT", help=_REMOTE_HELP)] = None,
    gnss: Annotated[str | None, typer.Option(metavar="rtk|plain", help="The drone's receiver.")] = None,
    data: Annotated[
        Path | None, typer.Option(help="The terrain or recording that the scenario needs.")
    ] = None,
    fault: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_FAULT_HELP)] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in world.top_speed_m_s=15."),
    ] = None,
    video: Annotated[bool, typer.Option(help="Record the drone's video, clean and annotated.")] = True,
    ground_video: Annotated[
        bool, typer.Option("--ground-video", help="Also render each ground camera's video.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results in DIR.")] = False,
) -> None:
    """Fly a scenario in closed loop, and judge it against the truth. A breach exits with 3."""
    if sum((boxes, model is not None, remote is not None)) > 1:
        raise SkytrailError("give only one of --model, --boxes and --remote")
    with needs_extra("hil"):
        from skytrail_hil import cli_run

    is_safe = cli_run.run(
        cli_run.Run(
            *(scenario, seed, out, model, boxes, autopilot, remote, gnss, data),
            *(fault or (), settings or (), video, ground_video, overwrite),
        )
    )
    raise typer.Exit(0 if is_safe else 3)


@app.command()
def day(
    out: options.OutOption,
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="A TOML file, or slalom, giant-slalom or downhill.")
    ] = "giant-slalom",
    runs: Annotated[int, typer.Option(min=1, max=400)] = 20,
    batteries: Annotated[int, typer.Option(min=1, max=100, help="The drone's; each makes a flight.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the hill, the runs and the errors.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in world.length_m=200."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results in --out.")] = False,
) -> None:
    """Simulate a day of runs as memory cards and flight folders, with noisy true boxes for pictures."""
    with needs_extra("hil"):
        from skytrail_hil import cli_run, shoot
        from skytrail_hil.day.write import plan_day, write_day
        from skytrail_hil.scenario import load_scenario

    planned = plan_day(
        load_scenario(scenario, dict(map(cli_run.setting, settings or ()))), seed, runs, batteries
    )
    with shoot.replacing(out, overwrite=overwrite) as scratch:
        write_day(scratch, planned)
    print(f"Wrote {runs} runs in {planned.duration_s / 60:.0f} minutes to {out}")


@app.command()
def pool(
    out: options.OutOption,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the pool, the swimmers and the camera.")] = 0,
    laps: Annotated[int, typer.Option(min=1, max=60, help="Lengths of the pool.")] = 2,
    fps: Annotated[int, typer.Option(min=1, max=120, help="Frames a second.")] = 25,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Leave out the video, which is the slow part.")
    ] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results in DIR.")] = False,
) -> None:
    """Film a swimming race, with its true boxes, scenes and splits, and noisy detections."""
    with needs_extra("hil"):
        from skytrail_hil.pool import Race
        from skytrail_hil.pool.write import write_race

    race = Race(seed, laps)
    frames = write_race(out, race, fps, filmed=not boxes, overwrite=overwrite)
    print(f"Wrote {frames} frames of {len(race.swimmers)} swimmers over {laps} x {race.length_m} m to {out}")


@app.command()
def autopilot(
    connect: Annotated[
        str, typer.Option(metavar="URL", help="The other end of `skytrail fly --autopilot`.")
    ] = "udpout:127.0.0.1:14550",
    disarmed: Annotated[
        bool, typer.Option("--disarmed", help="Stand on the ground instead, as for `skytrail check`.")
    ] = False,
) -> None:
    """Stand in for an ArduCopter that hovers at 20 m, armed and in GUIDED, until Ctrl-C."""
    from skytrail_hil.serve import counts, on_a_field, serving

    stand_in = on_a_field(armed=not disarmed)
    with stop_requests() as signals, serving(connect, stand_in) as running:
        print(f"autopilot: {'disarmed' if disarmed else 'hovering'}, and listening on {connect}", flush=True)
        while not signals and not running.done():
            wait([running], timeout=0.1)
    print(f"autopilot: received {counts(stand_in.received)} in all")


@app.command()
def gimbal(
    out: options.OutOption,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the hill and the errors.")] = 0,
    remote: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Serve video and MAVLink to `calibrate gimbal --sweep`."),
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the results in DIR.")] = False,
) -> None:
    """Sweep a gimbal whose camera is crooked and late, for `skytrail calibrate gimbal` to measure."""
    with needs_extra("hil"):
        from skytrail_hil.bench import run_bench

    run_bench(out, seed, remote, overwrite=overwrite)


@app.command()
def demo(
    video: Annotated[str, typer.Argument(metavar="VIDEO", help=options.SOURCE_HELP)],
    out: options.OutOption,
    box: options.BoxOption = None,
    point: options.PointOption = None,
    model: options.ModelOption = None,
) -> None:
    """Run `skytrail fly` on a video against the stand-in autopilot, on a free loopback port."""
    from skytrail.config import Config, with_options
    from skytrail.detect.resolve import resolve_model
    from skytrail_hil.serve import counts, on_a_field, serving

    pick, address = options.parse_pick(box, point), f"127.0.0.1:{_free_port()}"
    settings = {
        "camera.source": video,
        "autopilot.url": f"udpout:{address}",
        "model.path": resolve_model(model, offline=False),
        "record.annotated": True,
    }
    with serving(f"udpin:{address}", stand_in := on_a_field()):
        annotated = start_flight(with_options(Config(), settings), out, pick) / "annotated.mp4"
    print(f"The autopilot received {counts(stand_in.received)}. Watch {annotated}")


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
