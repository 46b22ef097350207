"""Options that the `tune` commands share. Light, so that `--help` does not wait for Optuna."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer


class Sampler(str, Enum):
    SCREENED = "screened"
    CHOA_EVOL = "choa-evol"
    CHOA = "choa"
    TPE = "tpe"
    RANDOM = "random"


@dataclass(frozen=True)
class Search:
    """How a study is run."""

    out: Path
    budget: int
    """Trials in all, over every worker and every start, the initial values included."""
    seed: int = 0
    sampler: Sampler = Sampler.SCREENED
    storage: str | None = None
    overwrite: bool = False


BudgetOption = Annotated[
    int, typer.Option("--budget", min=1, max=100_000, help="Trials in all. Raise it to go on with a study.")
]
SeedOption = Annotated[int, typer.Option("--seed", min=0, max=2**31 - 1, help="Makes the search repeatable.")]
SamplerOption = Annotated[
    Sampler,
    typer.Option(
        "--sampler", help="screened: our CHOA-EVOL. choa-evol, choa: as published. tpe, random: to compare."
    ),
]
StorageOption = Annotated[
    str | None,
    typer.Option(
        "--storage",
        metavar="URL",
        help="postgresql://USER@HOST/DATABASE, to share the study between machines. "
        "Without it, study.db in --out.",
    ),
]
OverwriteOption = Annotated[
    bool, typer.Option("--overwrite", help="Give up the earlier study in --out instead of resuming it.")
]
