"""What `skytrail calibrate lens` does once its options are read."""

from collections.abc import Sequence
from pathlib import Path

from skytrail.geometry.camera_file import write_camera
from skytrail.results import whole_file
from skytrail_calibration.lens.board import Board
from skytrail_calibration.lens.calibrate import camera_of, fit_lens
from skytrail_calibration.lens.plot import write_plot
from skytrail_calibration.lens.verdict import describe, judge
from skytrail_calibration.lens.views import gather_views


def calibrate_lens(
    sources: Sequence[Path], board: Board, fisheye: bool | None, out: Path, plot: Path
) -> list[str]:
    """Gives the lines of the verdict."""
    views = gather_views(sources, board)
    fit = fit_lens(views, fisheye)
    verdict = judge(fit)
    figures = {name: round(value, 3) for name, value in vars(verdict).items() if isinstance(value, float)}
    about = {"verdict": verdict.word, "views": len(views.chosen), **figures, "advice": list(verdict.advice)}
    out.parent.mkdir(parents=True, exist_ok=True)
    with whole_file(out) as lens_file, whole_file(plot) as plot_file:
        write_camera(camera_of(fit), lens_file, about={"version": 1, **about})
        write_plot(plot_file, fit, views, verdict)
    return list(describe(fit, views, verdict))
