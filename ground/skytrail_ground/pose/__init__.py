"""Athletes' joints: found in boxes, stored, triangulated, and read for spins and flips."""

from skytrail.team.keypoints import KEYPOINTS_FILE, Keypoints, read_keypoints, write_keypoints
from skytrail_ground.pose.network import load_poser
from skytrail_ground.pose.nms import pose_nms, without_repeats
from skytrail_ground.pose.poser import Poser

__all__ = [
    "KEYPOINTS_FILE",
    "Keypoints",
    "Poser",
    "load_poser",
    "pose_nms",
    "read_keypoints",
    "without_repeats",
    "write_keypoints",
]
