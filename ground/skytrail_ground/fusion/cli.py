"""`skytrail fuse`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skytrail.cli import options
from skytrail.errors import SkytrailError, needs_extra

if TYPE_CHECKING:
    from skytrail_ground.fusion.folder import Fused

app = typer.Typer(add_completion=False)


@app.command()
def fuse(
    shoot: Annotated[Path, typer.Argument(help="A folder with a sub-folder for each camera.")],
    out: options.OutOption,
    rig: Annotated[
        Path | None, typer.Option(help="The cameras' poses and clocks. Without it, they are calibrated.")
    ] = None,
    terrain: Annotated[
        Path | None, typer.Option(help="A model from `skytrail terrain`, in place of the shoot's.")
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(metavar="NUMBER=NAME", help="Name a run, as in 3=Anna. Repeatable.")
    ] = None,
    names: Annotated[
        Path | None, typer.Option(help="A table of id,name, such as an earlier runs.csv.")
    ] = None,
    model: options.ModelOption = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the results in DIR. Runs keep their names.")
    ] = False,
) -> None:
    """Fuse the views of a shoot into the athlete's line in 3D, split into runs."""
    with needs_extra("ground"):
        from skytrail.arrays import told_of_compiling
        from skytrail.results import refuse_earlier
        from skytrail.site.terrain import read_terrain
        from skytrail_calibration.formats import read_any_rig
        from skytrail_calibration.rig.solve import calibrate_rig
        from skytrail_calibration.shoot import read_shoot
        from skytrail_ground.fusion.folder import RESULTS, SUMMARY, write_fused
        from skytrail_ground.fusion.fuse import check_origin, earlier_names, fuse_shoot, with_names
        from skytrail_ground.fusion.names import parse_name, read_names

    if out.resolve() == shoot.resolve():
        raise SkytrailError("--out is the shoot itself; give the results a folder of their own")
    refuse_earlier(out, RESULTS, overwrite=overwrite)
    chosen = [*(read_names(names) if names else []), *map(parse_name, name or [])]
    given, ground = read_any_rig(rig) if rig else None, read_terrain(terrain) if terrain else None
    with told_of_compiling(print):
        filmed = read_shoot(shoot, model=model, say=print)
        used = given or calibrate_rig(replace(filmed, terrain=ground or filmed.terrain), say=print)
        check_origin(filmed, used)
        fused = fuse_shoot(filmed, used, ground)
    # Read last, since the coach may have been naming runs meanwhile.
    fused, is_replacing = (
        with_names(fused, earlier_names(out, filmed, used) + chosen),
        (out / SUMMARY).exists(),
    )
    write_fused(out, fused)
    print(_as_text(fused), f"Wrote {out}." + " Name the runs in its runs.csv." * bool(fused.runs), sep="\n")
    if is_replacing:
        _remove_report(out)


def _remove_report(out: Path) -> None:
    """Its clips stay, since a new report uses those that still fit, and so do the coach's taps."""
    from skytrail_ground.fusion.folder import REPORT

    if (out / REPORT).exists():
        from skytrail_ground.sports.tables import NAMES

        for name in (*NAMES, REPORT):
            (out / name).unlink(missing_ok=True)
        print(f"Removed the earlier line's {REPORT} and its tables; run `skytrail report` again.")


def _as_text(fused: "Fused") -> str:
    import numpy as np

    from skytrail_ground.fusion.trajectory import RATE_HZ

    metric = "  top speed  uncertainty" * fused.scale_known
    lines = [f"run     start    lasts  seen  by two{metric}  name" if fused.runs else "No run was found."]
    for run in fused.runs:
        line, lasts_s = run.trajectory, run.end_s - run.start_s + 1 / RATE_HZ
        seen, twice = len(line) / RATE_HZ / lasts_s, (line.views > 1).sum() / RATE_HZ / lasts_s
        if fused.scale_known:
            sigma_m = np.median(np.linalg.norm(line.sigma_enu_m, axis=1))
            metric = f" {(line.speed_m_s - line.speed_sigma_m_s).max():6.1f} m/s {sigma_m:10.2f} m"
        lines.append(
            f"{run.id:3} {run.start_s:7.1f} s {lasts_s:6.1f} s {seen:5.0%} {twice:7.0%}{metric}  {run.name}"
        )
    return "\n".join([*lines, *fused.notes])
