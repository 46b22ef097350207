"""`skytrail calibrate`."""

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _calibrate() -> None:
    """Calibrate lenses, rigs of cameras and the gimbal."""
