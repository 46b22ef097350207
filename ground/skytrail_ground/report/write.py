"""From a folder of results to the report and its tables."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from skytrail.errors import SkytrailError
from skytrail.results import claim_folder, refuse_earlier, scratch_folder
from skytrail.team.pitch import Pitch
from skytrail_ground.fusion.folder import REPORT, SUMMARY, Fused, read_fused, read_summary
from skytrail_ground.fusion.names import read_names
from skytrail_ground.report.clips import make_clips, remove_other_clips
from skytrail_ground.report.runs_page import runs_page
from skytrail_ground.report.team_page import team_page
from skytrail_ground.sports import tables
from skytrail_ground.sports.analysis import analyse
from skytrail_ground.sports.game import athlete_rows, fused_game
from skytrail_ground.sports.one_camera import TRACKS, tracked_game
from skytrail_ground.sports.results import Sport
from skytrail_ground.sports.taps import TAPS_NAME, read_taps

_RESULTS = REPORT, *tables.NAMES


def write_report(
    folder: Path | None,
    out: Path | None = None,
    *,
    sport: Sport | None = None,
    gpx: Sequence[Path] = (),
    taps: Sequence[Path] = (),
    gate_model: Path | None = None,
    against: str | None = None,
    pitch: Pitch | None = None,
    names: Path | None = None,
    video: bool = True,
    embedded: bool = True,
    overwrite: bool = False,
    clip_done: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Unless `embedded`, the page links to its clips, which suits a server. An earlier report stays until
    this one is whole."""
    if (out := out or folder) is None or not (folder or gpx):
        raise SkytrailError("name a folder that fuse or track-all wrote, or give --gpx and --out")
    if folder and not (folder / SUMMARY).is_file():
        raise SkytrailError(
            f"{folder} has no {SUMMARY}; give the --out folder of `skytrail fuse` or track-all"
        )
    refuse_earlier(out, _RESULTS, overwrite=overwrite)
    if not (is_tracked := bool(folder and (folder / TRACKS).exists())):
        _refuse("the folder of track-all", corners=pitch)
    if folder and (is_tracked or read_summary(folder).is_team):
        _refuse("runs, not a team", sport=sport, gpx=gpx, taps=taps, gate_model=gate_model, against=against)
        return _write_game(folder, out, pitch, names, is_tracked=is_tracked)
    _refuse("a team; name runs in runs.csv", names=names)

    fused = read_fused(folder) if folder else None
    taps = list(dict.fromkeys([*(folder.glob(TAPS_NAME) if folder else ()), *taps]))
    analysis = analyse(fused, sport=sport, gpx=gpx, taps=taps, gate_model=gate_model, reference=against)
    if not analysis.runs:
        raise SkytrailError(f"there is no run to report in {folder or gpx[0]}")
    missing = _missing_videos(fused) if fused and video else []
    clips = make_clips(
        out, analysis, fused.footage if fused and video else [], embedded=embedded, done=clip_done
    )
    title = (fused.shoot if fused else gpx[0]).resolve().name
    notes = [*(fused.notes if fused else ()), *analysis.notes, *missing]
    tapped = [tap for path in taps for tap in read_taps(path)]
    page = runs_page(title, analysis, notes, clips, tapped, embedded=embedded)
    _publish(out, page, partial(tables.write_tables, analysis=analysis))
    if video and not missing:
        remove_other_clips(out, clips)
    return out / REPORT


def _write_game(
    folder: Path, out: Path, pitch: Pitch | None, names: Path | None, *, is_tracked: bool
) -> Path:
    chosen = {name.id: name.text for name in read_names(names)} if names else {}
    game = tracked_game(folder, pitch, chosen) if is_tracked else fused_game(read_fused(folder), chosen)
    if not game.athletes:
        where = " on the ground that --corners gives" if game.pitch else ""
        raise SkytrailError(f"nobody in {folder} was followed for a second{where}")
    _publish(out, team_page(game), partial(tables.write_athletes, rows=athlete_rows(game)))
    return out / REPORT


def _refuse(meant_for: str, **options: object) -> None:
    if given := [name for name, value in options.items() if value]:
        raise SkytrailError(f"--{given[0].replace('_', '-')} is only for {meant_for}")


def _missing_videos(fused: Fused) -> list[str]:
    """A note, if there are any."""
    if not (missing := [one.path for one in fused.footage if not one.path.is_file()]):
        return []
    return [
        f"{len(missing)} of the shoot's videos were not found, such as {'/'.join(missing[0].parts[-3:])}, "
        "so no new clips are cut from them. The shoot must lie where it did, seen from the fused folder."
    ]


def _publish(out: Path, page: Iterator[str], write_tables: Callable[[Path], None]) -> None:
    """The old page goes first and the new one comes last, so that none lies beside another's tables."""
    out.mkdir(parents=True, exist_ok=True)
    with scratch_folder(out / REPORT) as scratch:
        write_tables(scratch)
        with (scratch / REPORT).open("w", encoding="utf-8", newline="") as file:
            file.writelines(page)
        claim_folder(out, _RESULTS, overwrite=True)
        for name in reversed(_RESULTS):
            if (scratch / name).exists():
                (scratch / name).replace(out / name)
