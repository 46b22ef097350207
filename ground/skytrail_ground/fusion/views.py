"""A shoot's views as the rig places them: their sightings as rays, and their videos."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from skytrail.arrays import Floats
from skytrail_calibration.rig.model import RigCamera
from skytrail_calibration.shoot import View
from skytrail_ground.fusion.footage import Footage
from skytrail_ground.fusion.sightings import Sightings

_BOX_M = 1.55
"""The longer side of an athlete's box, between a tuck and standing, seen from the side or above."""


def sightings(view: View, camera: RigCamera) -> Sightings:
    rays, seen = camera.rays(view), view.observations
    if flight := view.flight:
        place_m, angle_rad = flight.drift_sigma_m(flight.poses), flight.poses.attitude_sigma_rad
    else:
        place_m, angle_rad = (
            np.full((len(seen), 3), np.nan_to_num(camera.quality.path_sigma_m)),
            np.zeros(len(seen)),
        )
    return Sightings(
        view=view.name,
        frame_s=camera.clock.rig_s(seen.time_s),
        time_s=rays.time_s,
        origin_m=rays.origin_m,
        direction=rays.direction,
        # The rig's residual leaves out the part of an error that its own line has followed.
        sigma_rad=np.maximum(rays.sigma_rad, seen.sigma_px / camera.lens.fy),
        range_m=_BOX_M * camera.lens.fy / seen.size_px.max(axis=1),
        position_sigma_m=place_m,
        attitude_sigma_rad=angle_rad,
        track=seen.track,
        moving=view.flight is not None,
    )


def footage(view: View, camera: RigCamera) -> Iterator[Footage]:
    for video in view.videos:
        ends_s: Floats = np.array([video.start_s, video.start_s + video.duration_s])
        own_s = ends_s[:1]
        if view.flight:
            logged_s = np.unique(view.flight.path.time_s)
            own_s = logged_s[(ends_s[0] - 1 <= logged_s) & (logged_s <= ends_s[1] + 1)]
            if len(own_s) < 2:
                continue
        position_m, enu_from_camera = camera.poses(view, own_s)
        attitude = Rotation.from_matrix(enu_from_camera).as_quat()[:, [3, 0, 1, 2]]
        poses = np.column_stack([camera.clock.rig_s(own_s), position_m, attitude])
        start_s, end_s = camera.clock.rig_s(ends_s).tolist()
        yield Footage(view.camera, video.path, camera.lens, start_s, end_s, 1 / camera.clock.rate, poses)
