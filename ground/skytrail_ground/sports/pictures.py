"""A fused video's pictures."""

from collections.abc import Generator
from contextlib import closing

import cv2
import numpy as np

from skytrail.arrays import Image
from skytrail.camera.files import excerpt
from skytrail_ground.fusion.footage import Footage


def pictures_of(
    footage: Footage, start_s: float, end_s: float, least_step_s: float = 0.0
) -> Generator[tuple[float, Image], None, None]:
    """On the rig's clock, and at the lens's size: the station records a smaller picture than a drone saw."""
    size = footage.lens.width, footage.lens.height
    span_s = (footage.video_s(max(start_s, footage.start_s)), footage.video_s(end_s))
    with closing(excerpt(footage.path, *span_s, least_step_s)) as pictures:
        for video_s, image in pictures:
            sized = image if image.shape[1::-1] == size else np.asarray(cv2.resize(image, size), np.uint8)
            yield footage.rig_s(video_s), sized
