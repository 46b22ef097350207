"""What `skytrail hil day` writes."""

from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from skytrail.config import load_config
from skytrail.flight.loop import make_setup
from skytrail.record.log_file import LOG_NAME
from skytrail_hil import shoot
from skytrail_hil.day.cards import write_card
from skytrail_hil.day.drone import write_flight
from skytrail_hil.day.plan import UNIX_AT_START_S, Day
from skytrail_hil.ground_cameras import set_up
from skytrail_hil.scenario import Scenario
from skytrail_hil.stage import Stage
from skytrail_hil.world import body, paths

_TRUTH_STEP_S = 0.1
_SHARE_FILMED = 0.35


def plan_day(scenario: Scenario, seed: int, runs: int, batteries: int) -> Day:
    """Unless the scenario says otherwise, one camera films the top and one the bottom, with a gap between."""
    length_m = float(paths.distances_m(Stage(scenario, seed).world.course.centre_ne_m)[-1])
    usual = {"ground_cameras": 2, "ground_reach_m": _SHARE_FILMED * length_m}
    unset = {key: value for key, value in usual.items() if key not in scenario.model_fields_set}
    return Day(Stage(scenario.model_copy(update=unset), seed), runs, batteries)


def write_day(out: Path, day: Day) -> None:
    stage, cameras = day.stage, set_up(day.stage)
    with TemporaryDirectory() as folder:
        setup = make_setup(load_config(stage.write_drone_files(Path(folder))), live=True)
    clocks = {}
    for battery in range(day.runs[-1].battery + 1):
        name = f"{shoot.DRONE}/{battery + 1:04d}"
        (out / name).mkdir(parents=True, exist_ok=True)
        clocks[name] = {"started_s": write_flight(out / name / LOG_NAME, day, battery, setup)}
    for index, camera in enumerate(cameras):
        clocks |= shoot.true_cameras(write_card(out / camera.name, day, camera, is_old=index % 2 == 1))
    shoot.write_survey(out / "survey.csv", stage, cameras)
    _write_truth(out / "truth.csv", day)
    about = {"origin": asdict(stage.frame), "unix_s": UNIX_AT_START_S}
    shoot.write_json(out / "truth.json", {**about, "runs": [run._asdict() for run in day.runs], **clocks})


def _write_truth(path: Path, day: Day) -> None:
    time_s = np.concatenate([np.arange(run.start_s, run.stop_s, _TRUTH_STEP_S) for run in day.runs])
    columns = {
        "time_s": time_s,
        **shoot.true_motion(lambda at_s: body.skeletons(day.athlete(at_s))[0], time_s),
    }
    rows = ((*shoot.cells_of(row), day.run_at(row[0]) + 1) for row in np.column_stack([*columns.values()]))
    shoot.write_table(path, (*columns, "run"), rows)
