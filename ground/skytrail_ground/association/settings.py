"""What the offline linking assumes. Lengths are in diagonals of a box, and evidence and costs in log-odds."""

from skytrail.settings import Table
from skytrail.team.settings import Positive, Share, Weight


class LinkSettings(Table):
    sure_gap_s: Positive = 0.3
    """A track is cut at any longer gap, even where both passes bridged it alike."""
    longest_gap_s: Positive = 6.0
    fill_s: Weight = 0.7
    """Gaps up to this long are filled."""

    entry_cost: Positive = 9.0
    """To begin or end a track, away from the recording's ends."""
    even_score: Share = 0.35
    """A detection with this score is as likely false as true."""
    score_rate: Positive = 30.0
    """How many independent scores a second's detections amount to."""

    base_evidence: Weight = 2.0
    pass_evidence: Weight = 2.0
    """For each of the two passes that made the link."""
    near_pass_evidence: Weight = 2.0
    """As much again, fading as the gap grows."""
    gap_cost: Weight = 0.5
    second_cost: Weight = 0.3
    """For the logarithm of a gap's length, and for each of its seconds."""

    motion_weight: Weight = 0.8
    noise_x: Positive = 0.05
    noise_y: Positive = 0.025
    jitter_gain: Weight = 1.5
    """Times the detections' own scatter, added to the noises."""
    steady_share: Positive = 0.5
    steady_drift: Positive = 0.08
    steady_change: Positive = 0.15
    """An athlete may have kept their course through the gap, this closely in place and in speed."""
    erratic_speed: Positive = 0.3
    erratic_memory_s: Positive = 0.3
    """Or have gone any way."""
    vertical_share: Positive = 0.2

    height_weight: Weight = 0.5
    height_noise: Positive = 0.06
    height_drift: Positive = 0.1
    width_weight: Weight = 0.3
    width_noise: Positive = 0.25
    settle_s: Positive = 0.7
    """Height and the place of the feet are also averaged over this long, favouring clear detections."""
    stature_weight: Weight = 0.5
    stature_noise: Positive = 0.06
    feet_weight: Weight = 0.4
    feet_noise: Positive = 0.04
    feet_drift: Positive = 0.04
    score_change_weight: Weight = 4.0
    score_s: Positive = 0.3
