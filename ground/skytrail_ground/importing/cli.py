"""`skytrail import`."""

from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError, needs_extra

app = typer.Typer(add_completion=False)

_FOLDERS_HELP = "Memory cards and flight folders. NAME=FOLDER says which camera a card is from."


@app.command(name="import")
def import_(
    folders: Annotated[list[str], typer.Argument(metavar="FOLDERS...", help=_FOLDERS_HELP)],
    out: Annotated[Path, typer.Option(metavar="SHOOT", help="The shoot to make, or to add to.")],
) -> None:
    """Copy memory cards and flight folders into a shoot. Nothing is changed or replaced, on either side."""
    with needs_extra("ground"):
        from skytrail_calibration.shoot.read import glance
        from skytrail_ground.importing.copy import carry_out
        from skytrail_ground.importing.listing import listing
        from skytrail_ground.importing.plan import Plan

    plan = Plan(out)
    for folder in folders:
        plan.add(folder)
    carry_out(plan, typer.echo)
    for line in plan.notes:
        typer.echo(line)
    faults = [f"keep the card, as not everything was imported: {'; '.join(plan.left)}"] if plan.left else []
    try:
        typer.echo("\n".join(listing(glance(out))))
    except SkytrailError as error:
        faults.append(f"the copying is done, but {error}")
    if faults:
        raise SkytrailError("; ".join(faults))
