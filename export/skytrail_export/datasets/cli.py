"""`skytrail dataset`: its options."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Make, convert and check labelled pictures."
)


@app.callback()
def _group() -> None: ...


@app.command()
def simulate(
    out: Annotated[Path, typer.Option()],
    count: int = 20000,
    size: int = 128,
    whole: bool = False,
    seed: int = 0,
    workers: int = 1,
    overwrite: bool = False,
) -> None:
    """Draw labelled skiers and gates in the simulator."""
    from skytrail_export.datasets import simulated

    simulated.simulate(
        out, count, size=None if whole else size, seed=seed, workers=workers, overwrite=overwrite
    )
