"""Reading a shoot's folder."""

from collections.abc import Callable
from pathlib import Path

from skytrail.geometry.camera_file import read_camera
from skytrail_calibration.shoot.model import Shoot, Survey, View
from skytrail_calibration.shoot.survey import read_survey
from skytrail_calibration.shoot.tables import read_points


def read_shoot(folder: Path, *, model: str | None = None, say: Callable[[str], None] | None = None) -> Shoot:
    views = []
    for points in sorted(folder.glob("*/points.csv")):
        lens, name = read_camera(points.with_name("camera.yaml")), points.parent.name
        views.append(View(name, name, (lens.width, lens.height), lens, read_points(points)))
    path = folder / "survey.csv"
    survey, origin = read_survey(path, [view.camera for view in views]) if path.exists() else (Survey(), None)
    return Shoot(folder, tuple(views), survey, origin)
