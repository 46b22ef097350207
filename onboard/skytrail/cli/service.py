"""`skytrail service`."""

import getpass
import shlex
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skytrail.errors import SkytrailError

if TYPE_CHECKING:
    from skytrail.config import Config

app = typer.Typer(add_completion=False)

_UNIT = Path("skytrail.service")


@app.command()
def service(
    config: Annotated[Path, typer.Option(metavar="FILE", help="Read at each start.")] = Path("drone.toml"),
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the flights.")] = Path("flights"),
    user: Annotated[str | None, typer.Option(metavar="NAME", help="Who runs it. Without it, you.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="The service steers nothing.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace skytrail.service.")] = False,
) -> None:
    """Write skytrail.service, a systemd unit that runs `skytrail fly` from boot and restarts it."""
    from skytrail.computer.unit import unit_text
    from skytrail.config import load_config
    from skytrail.detect.load import load_detector
    from skytrail.flight.loop import make_setup
    from skytrail.results import whole_file
    from skytrail.track.profile import load_profile

    name = user or getpass.getuser()
    if name == "root" and not user:
        raise SkytrailError("the service needs no root; run this without sudo, or give --user")
    _check_complete(settings := load_config(config), config)
    if out.exists() and not out.is_dir():
        raise SkytrailError(f"{out} is a file; --out takes the folder for the flights")
    if _UNIT.exists() and not overwrite:
        raise SkytrailError(f"{_UNIT} already exists; pass --overwrite")
    make_setup(settings, live=True)
    load_profile(settings.tracker.profile)
    if name == getpass.getuser():
        load_detector(settings.model.path, engine=settings.model.engine, offline=True)
    else:
        print(
            f"The model was not tried, since each user builds their own engine: run skytrail check as {name}"
        )
    arguments: list[str | Path] = ["fly", "--config", config.absolute(), "--out", out.absolute()]
    text = unit_text(
        Path(sysconfig.get_path("scripts"), "skytrail"), arguments + ["--dry-run"] * dry_run, name
    )
    with whole_file(_UNIT) as partial:
        partial.write_text(text, encoding="utf-8")
    print(
        f"Wrote {_UNIT}. To start it now and at every boot:",
        f"  sudo install -m 644 {shlex.quote(str(_UNIT.absolute()))} /etc/systemd/system/",
        "  sudo systemctl enable skytrail && sudo systemctl restart skytrail",
        sep="\n",
    )


def _check_complete(config: "Config", path: Path) -> None:
    """What would otherwise show only as a service that restarts for ever."""
    from skytrail.camera.sources import is_recording

    source, model = config.camera.source, config.model.path
    needed = {"camera.source": source, "model.path": model, "autopilot.url": config.autopilot.url}
    if source is None or model is None or config.autopilot.url is None:
        missing = [key for key, value in needed.items() if value is None]
        raise SkytrailError(f"{path}: the service needs {' and '.join(missing)}")
    if is_recording(source.get_secret_value()):
        raise SkytrailError(f"{path}: camera.source is a recording, and the service needs a camera")
    if not model.is_file():
        raise SkytrailError(f"{path}: model.path names {model}, which is not a file")
