"""Writes a comparison to a folder. Importing this needs the `ground` extra."""

from contextlib import ExitStack
from pathlib import Path

from skytrail.results import refuse_earlier, whole_file
from skytrail_ground.scoring import plots
from skytrail_ground.scoring.report import as_json
from skytrail_ground.scoring.single import Comparison

SCORES_FILE = "scores.json"
COMPARISON_FILES = (SCORES_FILE, *plots.PLOTS)


def save_comparison(comparison: Comparison, folder: Path, *, overwrite: bool) -> None:
    """Earlier results stay until all the new ones are written."""
    refuse_earlier(folder, COMPARISON_FILES, overwrite=overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as files:
        files.enter_context(whole_file(folder / SCORES_FILE)).write_text(
            as_json(comparison), encoding="utf-8"
        )
        for name, plot in plots.PLOTS.items():
            plots.save(plots.draw(plot, comparison), files.enter_context(whole_file(folder / name)))
