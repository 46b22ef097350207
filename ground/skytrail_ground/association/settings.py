"""What the offline linking assumes. Lengths are in diagonals of a box, and evidence and costs in log-odds."""

from skytrail.settings import Table
from skytrail.team.settings import Positive, Share, Weight


class LinkSettings(Table):
    sure_gap_s: Positive = 0.17
    """A track is cut at any longer gap, even where both passes bridged it alike."""
    longest_gap_s: Positive = 11.0
    fill_s: Weight = 2.0
    edge_fill_s: Weight = 0.5
    """The longest gap that is filled within the picture, and at its edge, where the athlete may leave."""

    entry_cost: Positive = 18.0
    """To begin or end a track, away from the recording's ends and its cuts."""
    even_score: Share = 0.45
    """A detection with this score is as likely false as true."""
    score_rate: Positive = 17.0
    """How many independent scores a second's detections amount to."""

    base_evidence: Weight = 1.2
    most_link_gain: Weight = 1.0
    pass_evidence: Weight = 1.3
    """For each of the two passes that made the link."""
    near_pass_evidence: Weight = 2.8
    """As much again, fading as the gap grows."""
    gap_cost: Weight = 2.5
    second_cost: Weight = 1.4
    """For the logarithm of a gap's length, and for each of its seconds."""

    motion_weight: Weight = 1.7
    noise_x: Positive = 0.057
    noise_y: Positive = 0.082
    jitter_gain: Weight = 2.3
    """Times the detections' own scatter, added to the noises."""
    speed_doubt: Weight = 0.15
    steady_share: Positive = 0.11
    steady_drift: Positive = 0.023
    steady_change: Positive = 0.26
    """An athlete may have kept their course through the gap, this closely in place and in speed."""
    erratic_speed: Positive = 0.1
    erratic_change: Positive = 1.5
    erratic_memory_s: Positive = 1.8
    """Or have gone any way."""
    vertical_share: Positive = 0.14

    height_weight: Weight = 1.0
    height_noise: Positive = 0.027
    height_drift: Positive = 0.19
    width_weight: Weight = 0.065
    width_noise: Positive = 0.058
    settle_s: Positive = 0.29
    """Height and the place of the feet are also averaged over this long, favouring clear detections."""
    stature_weight: Weight = 1.6
    stature_noise: Positive = 0.073
    feet_weight: Weight = 0.21
    feet_noise: Positive = 0.04
    feet_drift: Positive = 0.033
    score_change_weight: Weight = 4.2
    score_s: Positive = 0.81

    likeness_weight: Weight = 1.0
    unlikeness_weight: Weight = 4.0
    """Of the clues. Light and background often make strangers alike, but seldom change an athlete."""
    meeting_overlap: Share = 0.55
    """Where there are clues, tracks are also cut wherever two have this IoU."""
    return_cost: Weight = 3.0
    """The evidence that a personal clue must give, for someone to be known again after any absence."""
