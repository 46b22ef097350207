"""A race as a MOTChallenge sequence, with its scenes and splits."""

import json
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from skytrail.results import refuse_earlier, whole_file
from skytrail.team.scene_labels import SCENES_FILE, spans, write_scene_labels
from skytrail_hil.pool.boxes import Watched, watch
from skytrail_hil.pool.race import SIZE_PX, Race

_VERSION = 1
_VIDEO, _TRUTH, _DETECTIONS = "race.mp4", "gt/gt.txt", "det/det.txt"


def write_race(out: Path, race: Race, fps: float, *, filmed: bool, overwrite: bool) -> int:
    """Gives the number of frames. Earlier results stay until all of the new ones are whole."""
    watched = watch(race, fps)
    texts = _texts(race, watched, fps)
    refuse_earlier(out, [_VIDEO, *texts, SCENES_FILE, _TRUTH, _DETECTIONS], overwrite=overwrite)
    with ExitStack() as stack:

        def partial(name: str) -> Path:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(whole_file(out / name))

        for name, text in texts.items():
            partial(name).write_text(text, encoding="utf-8")
        write_scene_labels(partial(SCENES_FILE), race.scenes(watched.times_s))
        # MOTChallenge counts pixels from 1.
        truth, found = (
            watched.truth + np.isin(range(7), (2, 3)),
            watched.detections + np.isin(range(6), (1, 2)),
        )
        np.savetxt(partial(_TRUTH), truth, "%d,%d,%.2f,%.2f,%.2f,%.2f,1,1,%.2f")
        np.savetxt(partial(_DETECTIONS), found, "%d,-1,%.2f,%.2f,%.2f,%.2f,%.2f")
        if filmed:
            from skytrail_hil.pool.film import film

            film(partial(_VIDEO), race, watched.times_s, fps)
    if not filmed:
        (out / _VIDEO).unlink(missing_ok=True)
    return len(watched.times_s)


def _texts(race: Race, watched: Watched, fps: float) -> dict[str, str]:
    own_scenes = [
        f"{lane},{scene},{first},{last}\n"
        for lane, swimmer in race.swimmers.items()
        for scene, first, last in spans(swimmer.scenes(watched.times_s))
    ]
    splits = [
        f"{lane},{lap},{lap * race.length_m},{wall_s - race.start_s:.3f}\n"
        for lane, swimmer in race.swimmers.items()
        for lap, wall_s in enumerate(swimmer.walls_s, 1)
    ]
    truth = {
        "version": _VERSION,
        "seed": race.seed,
        "length_m": race.length_m,
        "lanes": race.lanes,
        "laps": race.laps,
        "start_s": round(race.start_s, 3),
        "corners_px": race.corners_px.round(1).tolist(),
    }
    return {
        "seqinfo.ini": f"[Sequence]\nname=pool-{race.seed}\nframeRate={fps:g}\n"
        f"seqLength={len(watched.times_s)}\nimWidth={SIZE_PX[0]}\nimHeight={SIZE_PX[1]}\n",
        "swimmers.csv": "".join(["id,scene,first_frame,last_frame\n", *own_scenes]),
        "splits.csv": "".join(["lane,lap,distance_m,time_s\n", *splits]),
        "truth.json": json.dumps(truth, indent=2) + "\n",
    }
