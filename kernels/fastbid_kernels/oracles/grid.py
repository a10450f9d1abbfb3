"""Round values up and prices down to a grid, which can only raise what a function earns.

Values fall in columns and bids in cells. Only the cells of a corridor, known to hold the best function, are kept.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbid_kernels.jit import Floats, Integers, allocating_kernel, inline
from fastbid_kernels.oracles.function import slack
from fastbid_kernels.oracles.order import sort_keys
from fastbid_kernels.oracles.tally import Pairs


class Corridor(NamedTuple):
    """Bounds on the best function at each pair's value."""

    low: Floats
    high: Floats


class Grid(NamedTuple):
    """A row for each column of the grid that holds a round."""

    step: float
    cells: int  # in all
    widest: int
    place: Floats  # the column's value, in steps
    stride: Integers  # the height of its cells, in steps: a power of two that never falls
    first: Integers  # its lowest cell
    width: Integers
    start: Integers  # its first pair; one more entry ends the last column


class Steps(NamedTuple):
    """Where the number of rounds won steps up inside each column."""

    always: Floats  # by column: rounds won in all of its cells
    start: Integers  # by column, into the arrays below
    cell: Integers  # counted from the column's lowest, ascending
    weight: Floats  # how many rounds each stands for
    pair: Integers


@inline
def cell_of(amount: float, value: float, height: float) -> int:
    return math.floor((amount + slack(value)) / height)


@allocating_kernel
def lay_grid(pairs: Pairs, corridor: Corridor, step: float, graded: bool) -> Grid:
    """If `graded`, cells double in size whenever three quarters of the remaining rounds have passed.

    That adds at most half to the rounding error, and makes a long tail of values cheap.
    """
    value, _, count = pairs
    n = len(value)
    room = int(min((value[n - 1] - value[0]) / step + 66, n))
    place = np.empty(room)
    table = np.empty((4, room + 1), np.int64)
    strides, first, width, start = table[0], table[1], table[2], table[3]
    remaining = 0.0
    for i in range(n):
        remaining += count[i]
    threshold, stride = remaining / 4, 1
    i = column = cells = widest = 0
    while i < n:
        while graded and remaining <= threshold:
            threshold, stride = threshold / 4, stride * 2
        height = step * stride
        place[column] = np.ceil((value[i] - slack(value[i])) / height) * stride
        top = max(place[column] * step, value[i])
        start[column] = i
        while i < n and value[i] - slack(value[i]) <= top:
            remaining -= count[i]
            i += 1
        low, high = corridor.low[i - 1], corridor.high[i - 1] + min(top - value[i - 1], height)
        strides[column] = stride
        first[column] = max(cell_of(low - slack(top), top, height), 0)
        width[column] = max(cell_of(high, top, height) - first[column], 0) + 1
        cells, widest = cells + width[column], max(widest, width[column])
        column += 1
    start[column] = n
    return Grid(step, cells, widest, place[:column], strides, first, width, start)


@allocating_kernel
def find_steps(pairs: Pairs, grid: Grid) -> Steps:
    columns, n = len(grid.place), len(pairs.price)
    always, start = np.empty(columns), np.empty(columns + 1, np.int64)
    key, source = np.empty(n + 1, np.int64), np.empty(n + 1, np.int64)
    size = offset = start[0] = 0
    for column in range(columns):
        height, below = grid.step * grid.stride[column], 0.0
        for i in range(grid.start[column], grid.start[column + 1]):
            cell = cell_of(pairs.price[i], pairs.value[i], height) - grid.first[column]
            below += pairs.weight[i] * (cell < 0)
            key[size], source[size] = offset + cell, i
            size += (cell >= 0) & (cell < grid.width[column])
        always[column], start[column + 1] = below, size
        offset += grid.width[column]
    pair, count = sort_keys(key[:size]), np.empty(size)
    offset = 0
    for column in range(columns):
        for j in range(start[column], start[column + 1]):
            key[j] -= offset
            pair[j] = source[pair[j]]
            count[j] = pairs.weight[pair[j]]
        offset += grid.width[column]
    return Steps(always, start, key, count, pair)
