"""How alike two signals are at every lag. SciPy's own takes longer to import than most commands run."""

import numpy as np

from skytrail.arrays import Floats


def correlated(a: Floats, b: Floats) -> Floats:
    """As `numpy.correlate` in full, along the last axis: at k, `b` starts at `a`'s k - (len(b) - 1)."""
    count = a.shape[-1] + b.shape[-1] - 1
    padded = 1 << (count - 1).bit_length()
    return np.fft.irfft(np.fft.rfft(a, padded) * np.fft.rfft(b[..., ::-1], padded), padded)[..., :count]
