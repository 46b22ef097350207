"""`skytrail init`."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError
from skytrail.results import refuse_earlier

app = typer.Typer(add_completion=False)


@app.command()
def init(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path("drone.toml"),
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace it if it exists.")] = False,
) -> None:
    """Write a drone.toml that explains every setting."""
    from skytrail.config import Config, write_config

    if out.is_dir():
        raise SkytrailError(f"{out} is a folder; --out takes a file, such as {out / 'drone.toml'}")
    refuse_earlier(out.parent, [out.name], overwrite=overwrite)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_config(out, Config())
    print(f"Wrote {out}. Set camera.source, model.path and autopilot.url in it, then run `skytrail check`.")
