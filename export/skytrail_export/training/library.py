"""The parts of Ultralytics that training uses, loaded with its network access and chatter switched off."""

# Before Ultralytics, which would otherwise hold it to one thread.
import torch  # noqa: F401

from skytrail_export.weights import import_ultralytics

import_ultralytics()

from ultralytics.nn.modules import SPPF, Concat, Conv, Detect  # noqa: E402
from ultralytics.nn.tasks import DetectionModel, yaml_model_load  # noqa: E402
from ultralytics.utils.metrics import ap_per_class, bbox_ioa, bbox_iou  # noqa: E402
from ultralytics.utils.tal import make_anchors  # noqa: E402
from ultralytics.utils.torch_utils import ModelEMA, initialize_weights  # noqa: E402

__all__ = [
    "SPPF",
    "Concat",
    "Conv",
    "Detect",
    "DetectionModel",
    "ModelEMA",
    "ap_per_class",
    "bbox_ioa",
    "bbox_iou",
    "initialize_weights",
    "make_anchors",
    "yaml_model_load",
]
