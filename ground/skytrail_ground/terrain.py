"""`skytrail terrain`: a GeoTIFF becomes the light file that the drone reads."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from skytrail.errors import SkytrailError
from skytrail.results import refuse_earlier

app = typer.Typer(add_completion=False)


class Unit(str, Enum):
    METRE = "m"
    FOOT = "ft"
    US_SURVEY_FOOT = "us-ft"


@app.command()
def terrain(
    geotiff: Annotated[Path, typer.Argument(help="Heights above sea level, in any coordinate system.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path("terrain.npz"),
    corridor: Annotated[
        Path | None,
        typer.Option(help="Keep only the ground around the corridor in this .kml, .kmz or .plan."),
    ] = None,
    cell_m: Annotated[
        float | None, typer.Option(help="The grid's spacing. Without it, the GeoTIFF's, but at least 1 m.")
    ] = None,
    unit: Annotated[
        Unit | None, typer.Option(help="The unit of the heights, whatever the file says.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Convert a GeoTIFF to the terrain model that the drone carries."""
    if out.suffix.lower() != ".npz":
        raise SkytrailError(f"--out must name an .npz file, not {out}")
    refuse_earlier(out.parent, [out.name], overwrite=overwrite)
    if cell_m is not None and not 0.25 <= cell_m <= 100:
        raise SkytrailError(f"--cell-m must be from 0.25 to 100, not {cell_m:g}")

    from skytrail.site.geotiff import read_geotiff
    from skytrail.site.terrain import write_terrain

    zones = None
    if corridor:  # These bring in Numba, which would double the time for a small file.
        from skytrail.preflight.place import corridor_cover
        from skytrail.site.site import Site
        from skytrail.site.zone_files import read_zones

        if (zones := read_zones(corridor, buffer_m=0)).corridor is None:
            raise SkytrailError(f"{corridor} has only keep-out zones, and no corridor")
    model = read_geotiff(
        geotiff, around=zones.corridor if zones else None, cell_m=cell_m, unit=unit.value if unit else None
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_terrain(out, model)
    print(f"Wrote {out}: {model.describe()}")
    if zones:
        print(corridor_cover(Site(model.frame, model, zones)).text.capitalize())
