"""The best one-to-one pairing on a sparse graph. It links detections to tracks, and to each other."""

import numpy as np

from skytrail.arrays import Floats, Indices, compiled


@compiled
def _push(keys: Floats, items: Indices, size: int, key: float, item: int) -> None:
    while size and keys[(size - 1) // 2] > key:
        keys[size], items[size] = keys[(size - 1) // 2], items[(size - 1) // 2]
        size = (size - 1) // 2
    keys[size], items[size] = key, item


@compiled
def _drop_least(keys: Floats, items: Indices, size: int) -> None:
    """`size` is the heap's afterwards."""
    at, child = 0, 1
    while child < size:
        child += child + 1 < size and keys[child + 1] < keys[child]
        if keys[child] >= keys[size]:
            break
        keys[at], items[at] = keys[child], items[child]
        at, child = child, 2 * child + 1
    keys[at], items[at] = keys[size], items[size]


@compiled
def best_matching(starts: Indices, columns: Indices, gains: Floats, column_count: int) -> Indices:
    """The edge that each row takes, or -1, so that no column is taken twice and the gains' sum is greatest.

    Row r has the edges from `starts[r]` up to `starts[r + 1]`. Rows join one at a time, each along the
    shortest augmenting path. Prices on the columns keep all lengths positive, so Dijkstra's search finds it,
    and it ends as soon as it meets a free column or a row that loses least by going without.
    """
    taken, owner = np.full(len(starts) - 1, -1), np.full(column_count, -1)
    price, distance = np.zeros(column_count), np.full(column_count, np.inf)
    by_edge, by_row, reached = np.empty(column_count, np.int64), np.empty_like(owner), np.empty_like(owner)
    keys, items = np.empty(len(gains) + 1), np.empty(len(gains) + 1, np.int64)
    for newcomer in range(len(taken)):
        row, so_far, size, count, free = newcomer, 0.0, 0, 0, -1
        shortest, quitter, settled = 0.0, newcomer, -np.inf
        while True:
            for edge in range(starts[row], starts[row + 1]):
                column = columns[edge]
                length = max(so_far - gains[edge] + price[column], settled)  # Whatever the rounding.
                if length < min(distance[column], shortest):
                    if distance[column] == np.inf:
                        reached[count], count = column, count + 1
                    distance[column], by_edge[column], by_row[column] = length, edge, row
                    if owner[column] < 0:
                        shortest, free = length, column
                    else:
                        _push(keys, items, size, length, column)
                        size += 1
            while size and keys[0] > distance[items[0]]:
                size -= 1
                _drop_least(keys, items, size)
            if size == 0 or keys[0] >= shortest:
                break
            settled, column, size = keys[0], items[0], size - 1
            _drop_least(keys, items, size)
            row = owner[column]
            so_far = settled + gains[taken[row]] - price[column]
            if so_far < shortest:
                shortest, quitter, free = so_far, row, -1
        for index in range(count):
            price[reached[index]] += max(shortest - distance[reached[index]], 0.0)
            distance[reached[index]] = np.inf
        if free < 0 and quitter != newcomer:
            free, taken[quitter] = columns[taken[quitter]], -1
        while free >= 0:
            row = by_row[free]
            given_up, taken[row], owner[free] = taken[row], by_edge[free], row
            free = columns[given_up] if given_up >= 0 else -1
    return taken


@compiled
def match_in_stages(
    starts: Indices, columns: Indices, gains: Floats, stages: Indices, column_count: int
) -> tuple[Indices, Indices]:
    """The edge and the column of each row, or -1. Each stage's edges pair what the earlier ones left."""
    taken, chosen = np.full(len(starts) - 1, -1), np.full(len(starts) - 1, -1)
    is_free, open_gains = np.ones(column_count, np.bool_), np.empty_like(gains)
    for stage in range(stages.max() + 1 if len(stages) else 0):
        any_open = False
        for row in range(len(taken)):
            for edge in range(starts[row], starts[row + 1]):
                is_open = stages[edge] == stage and taken[row] < 0 and is_free[columns[edge]]
                open_gains[edge] = gains[edge] if is_open else -np.inf
                any_open |= is_open
        if any_open:
            for row, edge in enumerate(best_matching(starts, columns, open_gains, column_count)):
                if edge >= 0:
                    taken[row], chosen[row], is_free[columns[edge]] = edge, columns[edge], False
    return taken, chosen
