"""The k node-disjoint shortest paths through a flow graph, for the k that costs least.

Each node carries one unit or none, so a flow is a matching: a node's way out is paired with a later
node's way in, with its own (it is unused), or with nothing (a path ends). Augmenting that matching along
shortest paths gives the optimum of the usual k-shortest-paths search, but each search stays local.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices, compiled
from skytrail.team.matching import best_matching

END, UNUSED = -1, -2


class Nodes(NamedTuple):
    """Links lead from a node to a later one in this order."""

    costs: Floats
    """Minus the log-odds that the node is an athlete."""
    entry_costs: Floats
    exit_costs: Floats


class Links(NamedTuple):
    """In order of source."""

    sources: Indices
    targets: Indices
    costs: Floats


def shortest_paths_in_batches(
    nodes: Nodes, time_s: Floats, links_from: Callable[[int, int], Links], batch_s: float, overlap_s: float
) -> Indices:
    """For each node, the next on its path, or END, or UNUSED. Each batch's cost is the least there is.

    Only one batch's links are in memory: `links_from(first, stop)` gives those of a range of nodes. Each
    batch is solved together with the start of the next, which is then solved again.
    """
    following, is_entered = np.full(len(time_s), END), np.zeros(len(time_s), bool)
    first = 0
    while first < len(time_s):
        kept, stop = time_s.searchsorted(
            time_s[first] + np.array([batch_s, batch_s + overlap_s]), "right"
        ).tolist()
        kept = stop if stop == len(time_s) else kept
        found = _solve(nodes, links_from(first, stop), first, stop, is_entered)[: kept - first]
        following[first:kept], is_entered[found[found >= 0]], first = found, True, kept
    return following


def path_numbers(following: Indices) -> Indices:
    """Each node's path, from 0 in the order of their first nodes, or -1 for an unused node."""
    return _number(following)


def _solve(nodes: Nodes, links: Links, first: int, stop: int, is_entered: np.ndarray) -> Indices:
    """Gains are what is saved on making every node a path of its own."""
    own = np.arange(first, stop)
    sources, targets = np.r_[own, links.sources], np.r_[own, links.targets]
    gains = nodes.exit_costs[sources] + nodes.entry_costs[targets] - np.r_[-nodes.costs[own], links.costs]
    useful = np.flatnonzero((gains > 0) & ~is_entered[targets])
    useful = useful[sources[useful].argsort(kind="stable")]
    starts, columns = sources[useful].searchsorted(np.arange(first, stop + 1)), targets[useful] - first
    taken = best_matching(starts, columns, gains[useful], int(columns.max(initial=0)) + 1)
    following = np.append(columns + first, END)[taken]
    return np.where(following == own, UNUSED, following)


@compiled
def _number(following: Indices) -> Indices:
    numbers, count = np.full(len(following), -1), 0
    for node in range(len(following)):
        if following[node] != UNUSED and numbers[node] < 0:
            numbers[node], count = count, count + 1
        if following[node] >= 0:
            numbers[following[node]] = numbers[node]
    return numbers
