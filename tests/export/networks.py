"""Small Ultralytics networks with random weights, whose outputs depend on their input."""

import numpy as np

from skytrail_export.check import probe_image
from skytrail_export.weights import import_ultralytics

NAMES = ["gate", "Skier", "flag", "snowboarder"]
ATHLETES = [1, 3]


def save_network(family, path, names=NAMES):
    import_ultralytics()
    import torch
    from ultralytics.nn.tasks import DetectionModel

    torch.manual_seed(0)
    network = DetectionModel(f"{family}.yaml", nc=len(names), verbose=False)
    network.names = dict(enumerate(names))
    # With the initial statistics, the signal fades to nothing long before the head.
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)
    network.train()(torch.from_numpy(probe_image((256, 256)).transpose(2, 0, 1)[None] / np.float32(255)))
    torch.save({"model": network.eval()}, path)
    return path
