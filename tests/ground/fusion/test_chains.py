import numpy as np

from skytrail_ground.fusion.candidates import Candidates
from skytrail_ground.fusion.chains import athlete_chains


def candidates(tick, north_m, *, east_m=0.0, views=2, sigma_m=0.3):
    position_m = np.column_stack(np.broadcast_arrays(east_m, north_m + 0.0 * tick, 0.0))
    covariance_m2, no = np.tile(np.eye(3) * sigma_m**2, (len(tick), 1, 1)), tick < 0
    who = np.full((len(tick), 2), -1)
    return Candidates(tick, position_m, covariance_m2, views + 0 * tick, no, no, who, 0.0 * tick)


def test_a_loose_place_is_no_way_to_hop_among_bystanders():
    tick = np.arange(200)
    crowd = [candidates(tick, 30 * place, east_m=20, views=4) for place in range(4)]
    loose = candidates(tick, 150, east_m=20, sigma_m=30)
    (chain,) = athlete_chains([*crowd, loose, candidates(tick, 1.0 * tick)])
    assert (chain.position_m[:, 0] == 0).mean() > 0.95


def test_someone_who_stands_far_from_the_finish_is_not_the_athlete():
    tick = np.arange(200)
    (chain,) = athlete_chains([candidates(tick[:100], 1.5 * tick[:100]), candidates(tick, 20, east_m=20)])
    assert chain.tick[-1] == 99


def test_a_brief_leap_aside_and_back_is_dropped():
    tick = np.arange(200)
    is_hidden = (tick >= 100) & (tick < 125)
    ghost = candidates(tick[108:116], 1.5 * tick[108:116], east_m=30)
    chains = athlete_chains([candidates(tick[~is_hidden], 1.5 * tick[~is_hidden]), ghost])
    assert [chain.tick[0] for chain in chains] == [0, 125]
