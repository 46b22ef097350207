"""Sparse least squares along a line of time, with the uncertainty of the answer, in linear time.

With the unknowns in order of time, each row of the normal matrix reaches only a little way back. Its
factor, and all that is wanted of its inverse (Takahashi, 1973), lie within that same outline.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skytrail.arrays import Floats, Indices, compiled_for_sums


class Equations(NamedTuple):
    """For each row, the sum of `values` times the unknowns in `columns` should be `target`."""

    columns: Indices
    values: Floats
    target: Floats
    weight: Floats
    """One over the variance."""


class Solution(NamedTuple):
    unknowns: Floats
    covariance: Floats
    """Within the outline, by rows: the entry (i, j <= i) is at `offset[i] + j`."""
    offset: Indices

    def of(self, columns: Indices, values: Floats) -> tuple[Floats, Floats]:
        """The value and the variance of sums of unknowns. Each sum's must have met in an equation."""
        return _sums(self.unknowns, self.covariance, self.offset, columns, values)


def solve(count: int, blocks: Sequence[Equations]) -> Solution:
    first = np.arange(count)
    for block in blocks:
        _reach(first, block.columns)
    ends = np.cumsum(np.arange(count) - first + 1)
    offset = ends - 1 - np.arange(count)
    matrix, vector = np.zeros(ends[-1]), np.zeros(count)
    for block in blocks:
        _add(matrix, vector, offset, *block)
    _eliminate(matrix, vector, offset, first)
    return Solution(vector, matrix, offset)


@compiled_for_sums
def _reach(first: Indices, columns: Indices) -> None:
    for row in columns:
        least = row.min()
        for column in row:
            first[column] = min(first[column], least)


@compiled_for_sums
def _add(
    matrix: Floats,
    vector: Floats,
    offset: Indices,
    columns: Indices,
    values: Floats,
    target: Floats,
    weight: Floats,
) -> None:
    for row in range(len(columns)):
        for a in range(columns.shape[1]):
            i, weighted = columns[row, a], weight[row] * values[row, a]
            vector[i] += weighted * target[row]
            for b in range(a + 1):
                j = columns[row, b]
                matrix[offset[max(i, j)] + min(i, j)] += weighted * values[row, b]


@compiled_for_sums
def _below(first: Indices) -> tuple[Indices, Indices]:
    """For each column, the rows under the diagonal that reach it."""
    starts = np.zeros(len(first) + 1, np.int64)
    for i in range(len(first)):
        for j in range(first[i], i):
            starts[j + 1] += 1
    starts = np.cumsum(starts)
    rows, filled = np.empty(starts[-1], np.int64), starts.copy()
    for i in range(len(first)):
        for j in range(first[i], i):
            rows[filled[j]] = i
            filled[j] += 1
    return starts, rows


@compiled_for_sums
def _eliminate(matrix: Floats, vector: Floats, offset: Indices, first: Indices) -> None:
    """In place: the matrix becomes its factors L D L', then its inverse, and the vector the solution."""
    starts, all_rows = _below(first)
    column, product = np.empty(len(first)), np.empty(len(first))
    for j in range(len(first)):
        rows, pivot = all_rows[starts[j] : starts[j + 1]], matrix[offset[j] + j]
        for a in range(len(rows)):
            at = offset[rows[a]]
            column[a] = matrix[at + j]
            matrix[at + j] = factor = column[a] / pivot
            vector[rows[a]] -= factor * vector[j]
            for b in range(a + 1):
                matrix[at + rows[b]] -= factor * column[b]
    for j in range(len(first) - 1, -1, -1):
        rows, variance = all_rows[starts[j] : starts[j + 1]], 1 / matrix[offset[j] + j]
        vector[j] *= variance
        for a in range(len(rows)):
            at = offset[rows[a]]
            column[a] = factor = matrix[at + j]
            vector[j] -= factor * vector[rows[a]]
            total = matrix[at + rows[a]] * factor
            for b in range(a):
                total += matrix[at + rows[b]] * column[b]
                product[b] += matrix[at + rows[b]] * factor
            product[a] = total
        for a in range(len(rows)):
            matrix[offset[rows[a]] + j] = -product[a]
            variance += product[a] * column[a]
        matrix[offset[j] + j] = variance


@compiled_for_sums
def _sums(
    unknowns: Floats, covariance: Floats, offset: Indices, columns: Indices, values: Floats
) -> tuple[Floats, Floats]:
    sums, variances = np.zeros(len(columns)), np.zeros(len(columns))
    for row in range(len(columns)):
        for a in range(columns.shape[1]):
            i, total = columns[row, a], 0.0
            for b in range(a):
                j = columns[row, b]
                total += covariance[offset[max(i, j)] + min(i, j)] * values[row, b]
            sums[row] += values[row, a] * unknowns[i]
            variances[row] += values[row, a] * (2 * total + values[row, a] * covariance[offset[i] + i])
    return sums, variances
