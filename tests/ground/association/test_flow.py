import numpy as np
import pytest
from scipy.optimize import linprog

from skytrail_ground.association.flow import (
    END,
    UNUSED,
    Links,
    Nodes,
    path_numbers,
    shortest_paths_in_batches,
)


def graph(seed, frames=12, each=5):
    random, time_s = np.random.default_rng(seed), np.arange(frames * each) // each
    gaps = time_s - time_s[:, None]
    sources, targets = np.nonzero((gaps > 0) & (gaps <= 3) & (random.random(gaps.shape) < 0.4))
    nodes = Nodes(random.normal(-1, 2, len(time_s)), *random.uniform(0, 4, (2, len(time_s))))
    return nodes, Links(sources, targets, random.normal(1, 1, len(sources))), time_s.astype(float)


def shortest_paths(nodes, links):
    return shortest_paths_in_batches(nodes, np.zeros(len(nodes.costs)), lambda *_: links, 1, 0)


def cost(nodes, links, following):
    entered = following[following >= 0]
    assert len(set(entered)) == len(entered)
    assert UNUSED not in following[entered]
    used, begins = following != UNUSED, ~np.isin(np.arange(len(following)), entered)
    taken = following[links.sources] == links.targets
    assert taken.sum() == len(entered)
    ends = nodes.entry_costs[used & begins].sum() + nodes.exit_costs[following == END].sum()
    return nodes.costs[used].sum() + links.costs[taken].sum() + ends


@pytest.mark.parametrize("seed", range(20))
def test_the_paths_cost_what_the_linear_programme_does(seed):
    nodes, links, _ = graph(seed)
    one = np.eye(len(nodes.costs))
    conserved = np.block(
        [[-one, one, 0 * one, one[:, links.targets]], [-one, 0 * one, one, one[:, links.sources]]]
    )
    best = linprog(
        np.concatenate([*nodes, links.costs]), A_eq=conserved, b_eq=np.zeros(len(conserved)), bounds=(0, 1)
    )
    assert cost(nodes, links, shortest_paths(nodes, links)) == pytest.approx(best.fun)


@pytest.mark.parametrize(("overlap_s", "loss"), [(0, 0.3), (12, 0.002)])
def test_batches_join_into_valid_paths_that_cost_nearly_the_least(overlap_s, loss):
    nodes, links, time_s = graph(0, frames=200)
    asked = []

    def links_from(first, stop):
        asked.append(stop - first)
        return Links(*(part[slice(*links.sources.searchsorted([first, stop]))] for part in links))

    following = shortest_paths_in_batches(nodes, time_s, links_from, 20, overlap_s)
    assert cost(nodes, links, following) == pytest.approx(
        cost(nodes, links, shortest_paths(nodes, links)), rel=loss
    )
    assert max(asked) == 5 * (21 + overlap_s)


def test_paths_are_numbered_by_their_first_nodes():
    assert path_numbers(np.array([3, UNUSED, 4, END, END, END])).tolist() == [0, -1, 1, 0, 1, 2]
