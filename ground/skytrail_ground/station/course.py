"""What the map shows that stands still, and the one frame that everything live is put in."""

import shutil
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from skytrail.arrays import Floats
from skytrail.errors import SkytrailError
from skytrail.geometry.geodesy import LocalFrame
from skytrail.geometry.rotation import ENU_FROM_NED
from skytrail.results import whole_file
from skytrail.site.site import Site
from skytrail.site.terrain import read_terrain, write_terrain
from skytrail_calibration.rig.file import read_rig, write_rig
from skytrail_calibration.rig.model import Clock, Rig
from skytrail_calibration.shoot.layout import SURVEY, TERRAIN
from skytrail_calibration.shoot.model import Survey
from skytrail_calibration.shoot.survey import read_survey
from skytrail_ground.fusion.floor import Floor
from skytrail_ground.fusion.folder import RIG
from skytrail_ground.station.wire import checked_name


def fixed_cameras(rig: Rig) -> Rig:
    """Each under its camera's name and on the station's clock. Of several views, the last counts."""
    if not rig.scale_known:
        raise SkytrailError(
            "the rig has no scale, so it gives no speeds; calibrate it with a survey or the drone"
        )
    fixed = {
        checked_name(name.partition("/")[0]): one for name, one in rig.cameras.items() if not one.mounting
    }
    cameras = {name: replace(one, name=name, clock=Clock(), wander=None) for name, one in fixed.items()}
    return replace(rig, cameras=cameras, findings=())


def keep_in_shoot(folder: Path, rig: Rig | None, site: Site | None, survey: Path | None) -> None:
    """So that the shoot stands alone, and a restart needs none of them again."""
    if rig and rig.cameras:
        write_rig(rig, folder / RIG)
    if site and site.terrain:
        write_terrain(folder / TERRAIN, site.terrain)
    if survey:
        with whole_file(folder / SURVEY) as partial:
            shutil.copyfile(survey, partial)


class Course:
    """East, north and up of the rig's origin, or else of the first place that is known."""

    def __init__(self, folder: Path, site: Site | None) -> None:
        self.rig = read_rig(folder / RIG) if (folder / RIG).exists() else None
        self.cameras = self.rig.cameras if self.rig else {}
        self._site, self._survey, self._survey_origin = site, Survey(), None
        if (folder / SURVEY).exists():
            self._survey, self._survey_origin = read_survey(folder / SURVEY, self.cameras)
        terrain = read_terrain(folder / TERRAIN) if (folder / TERRAIN).exists() else None
        self.origin = self.rig.origin if self.rig else site.frame if site else self._survey_origin
        self.floor = Floor(terrain.in_frame(self.origin)) if terrain and self.origin else None

    def enu_m(self, place: LocalFrame | None) -> Floats | None:
        """None where the rig has no place on the earth."""
        if self.origin is None and self.rig is None:
            self.origin = place
        return self.origin.ned(astuple(place)) @ ENU_FROM_NED if self.origin and place else None

    def drawing(self) -> dict[str, object]:
        zones = self._site.zones if self._site and self.origin else None
        gates = (self._surveyed(place_m) for place_m in self._survey.gates.values())
        return {
            "zones": [
                {
                    "keep_out": zone is not zones.corridor,
                    "area": zone.area,
                    "buffer_m": zone.buffer_m,
                    "rings": [self._ring(np.array(ring)).tolist() for ring in zone.rings],
                }
                for zone in zones.all
            ]
            if zones
            else [],
            "gates": [gate_m[:2] for gate_m in gates if gate_m is not None],
            "cameras": {
                name: [*one.position_m[:2], *one.enu_from_camera[:2, 0]] for name, one in self.cameras.items()
            },
        }

    def _ring(self, ring_deg: Floats) -> Floats:
        assert self.origin
        return self.origin.ned(np.insert(ring_deg, 2, 0.0, axis=1))[:, 1::-1]

    def _surveyed(self, place_m: Floats) -> Floats | None:
        if self._survey_origin and self.origin:
            return self.enu_m(LocalFrame(*self._survey_origin.geodetic(place_m @ ENU_FROM_NED).tolist()))
        return self.rig.surveyed(place_m) if self.rig else None
