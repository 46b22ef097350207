"""From a fused folder to the report and its tables."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skytrail.errors import SkytrailError
from skytrail.results import refuse_earlier, whole_file
from skytrail_ground.fusion.folder import REPORT, read_fused
from skytrail_ground.report.clips import make_clips, remove_other_clips
from skytrail_ground.report.page import page
from skytrail_ground.sports import tables
from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.results import Sport
from skytrail_ground.sports.taps import TAPS_NAME, read_taps


def write_report(
    folder: Path | None,
    out: Path | None = None,
    *,
    sport: Sport | None = None,
    gpx: Sequence[Path] = (),
    taps: Sequence[Path] = (),
    gate_model: Path | None = None,
    against: str | None = None,
    video: bool = True,
    embedded: bool = True,
    overwrite: bool = False,
    clip_done: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Unless `embedded`, the page links to its clips, which suits a server. An earlier report stays until
    this one is whole."""
    if (out := out or folder) is None or not (folder or gpx):
        raise SkytrailError("name a folder that `skytrail fuse` wrote, or give --gpx and --out")
    fused = read_fused(folder) if folder else None
    refuse_earlier(out, [REPORT, *tables.NAMES], overwrite=overwrite)
    taps = list(dict.fromkeys([*(folder.glob(TAPS_NAME) if folder else ()), *taps]))
    analysis = analyse(fused, sport=sport, gpx=gpx, taps=taps, gate_model=gate_model, reference=against)
    if not analysis.runs:
        raise SkytrailError(f"there is no run to report in {folder or gpx[0]}")

    notes = [*(fused.notes if fused else ()), *analysis.notes]
    footage = fused.footage if fused and video else []
    if missing := [one.path for one in footage if not one.path.is_file()]:
        example = "/".join(missing[0].parts[-3:])
        notes.append(
            f"{len(missing)} of the shoot's videos were not found, such as {example}, "
            "so no new clips are cut from them. The shoot must lie where it did, seen from the fused folder."
        )
    out.mkdir(parents=True, exist_ok=True)
    clips = make_clips(out, analysis, footage, embedded=embedded, done=clip_done)

    title = (fused.shoot if fused else gpx[0]).resolve().name
    tapped = [tap for path in taps for tap in read_taps(path)]
    with whole_file(out / REPORT) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        file.writelines(page(title, analysis, notes, clips, tapped, embedded=embedded))
        tables.write_tables(out, analysis)
    if video and not missing:
        remove_other_clips(out, clips)
    return out / REPORT
