"""Between a file's cameras and a `Rig`."""

from skytrail_calibration.formats.entry import Cameras, Entry, Pose
from skytrail_calibration.rig.model import Clock, Finding, Rig, RigCamera

_NO_UNIT = "the rig's file does not state its unit of length; give --unit to `skytrail calibrate convert`"


def rig_of(cameras: Cameras) -> Rig:
    placed = {
        entry.name: RigCamera(
            entry.name,
            entry.lens,
            pose.position * (cameras.unit_m or 1.0),
            pose.world_from_camera,
            Clock(entry.clock_offset_s),
        )
        for entry, pose in zip(cameras.entries, cameras.poses(), strict=True)
    }
    findings = () if cameras.unit_m else (Finding("scale", "", _NO_UNIT),)
    return Rig(placed, scale_known=cameras.unit_m is not None, up_known=cameras.z_is_up, findings=findings)


def cameras_of(rig: Rig) -> Cameras:
    """A moving camera has no pose."""
    entries = [
        Entry(
            name,
            camera.lens,
            None if camera.mounting else Pose(camera.position_m, camera.enu_from_camera),
            camera.clock.offset_s,
        )
        for name, camera in rig.cameras.items()
    ]
    return Cameras(entries, 1.0 if rig.scale_known else None, rig.up_known)
