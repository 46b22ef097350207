"""The `skytrail tune` commands."""

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def _tune() -> None:
    """Search for better settings in few trials."""
