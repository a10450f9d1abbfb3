"""The best non-decreasing function, exactly, in O(n log n) for n distinct rounds.

The best function rises only at a round that it wins, and only to that round's price. A sweep over the rounds in
order of value keeps, for some prices, the most that a function can have earned if it now bids that price. Such a
*level* is *live* while it has earned more than every lower one, since a lower one can rise at any time.

When two neighbouring levels both win a round, the higher one pays more, so its lead shrinks by the distance between
them. A level's *lifetime* is its lead divided by that distance: the number of such cheaper rounds that it can
outlast. One tree finds the levels whose lifetime is over.
"""

from typing import NamedTuple

import numpy as np

from fastbid_kernels.auction import settle
from fastbid_kernels.jit import Floats, Integers, allocating_kernel, inline
from fastbid_kernels.oracles.order import rank_amounts
from fastbid_kernels.oracles.tally import Pairs, arrange, part
from fastbid_kernels.simd.instructions import get, put

_FOR_EVER = 1e300


class _Levels(NamedTuple):
    """A binary tree with a leaf for each price. Node i has the children 2i and 2i + 1."""

    price: Floats
    rounds: Floats  # by node: how many rounds had a price under it
    # By node: the least lifetime under it, less the cheaper rounds under it. Infinite if no level there is live.
    lifetime: Floats
    leaves: int


@inline
def _cheaper_rounds(levels: _Levels, level: int) -> float:
    node, rounds = levels.leaves + level, 0.0
    while node > 1:
        rounds += get(levels.rounds, node - 1) * (node & 1)
        node >>= 1
    return rounds


@inline
def _set_lifetime(levels: _Levels, level: int, lifetime: float) -> None:
    node = levels.leaves + level
    lifetime, rounds = lifetime + _cheaper_rounds(levels, level), levels.rounds[node]
    levels.lifetime[node] = lifetime
    while node > 1:
        # The left child's rounds count against the right child. Products say so with no branch to guess.
        is_right, other_rounds = float(node & 1), get(levels.rounds, node ^ 1)
        other = get(levels.lifetime, node ^ 1) - rounds * (1.0 - is_right)
        lifetime = min(lifetime - other_rounds * is_right, other)
        rounds, node = rounds + other_rounds, node >> 1
        put(levels.rounds, node, rounds)
        put(levels.lifetime, node, lifetime)


@inline
def _lead(levels: _Levels, level: int, below: int) -> float:
    lifetime = levels.lifetime[levels.leaves + level] - _cheaper_rounds(levels, level)
    return lifetime * (levels.price[level] - levels.price[below])


@inline
def _set_lead(levels: _Levels, level: int, below: int, lead: float) -> None:
    _set_lifetime(levels, level, min(lead / (levels.price[level] - levels.price[below]), _FOR_EVER))


@inline
def _live_at_or_below(levels: _Levels, level: int) -> int:
    node = levels.leaves + level
    while levels.lifetime[node] == np.inf:
        while not node & 1:
            node >>= 1
        node -= 1
    while node < levels.leaves:
        node = 2 * node + (levels.lifetime[2 * node + 1] < np.inf)
    return node - levels.leaves


@inline
def _shortest_lived(levels: _Levels) -> int:
    node = 1
    while node < levels.leaves:
        node = 2 * node + (levels.lifetime[2 * node] > levels.lifetime[node])
    return node - levels.leaves


@allocating_kernel
def _best_steps(pairs: Pairs, step_value: Floats, step_bid: Floats) -> tuple[int, float]:
    """Write the values at which the best function rises, and its bids there. Return their number and its reward."""
    value, price, count = pairs
    n = len(price)
    rank, previous_rise = np.empty(n, np.int64), np.empty(n, np.int64)
    prices, leaves = rank_amounts(price, rank), 1
    while leaves < len(prices):
        leaves *= 2
    levels = _Levels(prices, np.zeros(2 * leaves), np.full(2 * leaves, np.inf), leaves)
    _set_lifetime(levels, 0, _FOR_EVER)
    # By level: the next live one above, or 0 for none, and the round at which its function last rose.
    above, last_rise = np.zeros(leaves, np.int64), np.empty(leaves, np.int64)
    last_rise[0] = -1
    start = stop = 0
    while start < n:
        while stop < n and value[stop] == value[start]:
            stop += 1
        # With one value's prices in falling order, nothing is gained by rising twice at that value.
        for i in range(stop - 1, start - 1, -1):
            level, gain = rank[i], count[i] * (value[i] - price[i])
            below = _live_at_or_below(levels, max(level - 1, 0))
            higher = above[below]
            if level and higher != level:
                if higher:
                    _set_lead(levels, higher, level, _lead(levels, higher, below))
                above[below], above[level] = level, higher
                previous_rise[i], last_rise[level] = last_rise[below], i
            elif level:
                gain += _lead(levels, level, below)
            # Counting the round shortens the lifetime of every higher level.
            levels.rounds[leaves + level] += count[i]
            if level:
                _set_lead(levels, level, below, gain)
            else:
                _set_lifetime(levels, 0, _FOR_EVER)
            while levels.lifetime[1] <= 0:
                ended = _shortest_lived(levels)
                below, higher = _live_at_or_below(levels, ended - 1), above[ended]
                if higher:
                    _set_lead(
                        levels, higher, below, _lead(levels, higher, ended) + _lead(levels, ended, below)
                    )
                _set_lifetime(levels, ended, np.inf)
                above[below] = higher
        start = stop

    steps, i = 0, last_rise[_live_at_or_below(levels, leaves - 1)]
    while i >= 0:
        rank[steps], steps, i = i, steps + 1, previous_rise[i]
    for step in range(steps):
        step_value[step], step_bid[step] = value[rank[steps - 1 - step]], price[rank[steps - 1 - step]]
    reward, bid, step = 0.0, 0.0, 0
    for i in range(n):
        while step < steps and step_value[step] <= value[i]:
            bid, step = step_bid[step], step + 1
        reward += count[i] * settle(bid, value[i], price[i])[0]
    return steps, reward


@allocating_kernel
def best_steps(
    pairs: Pairs, starts: Integers, step_value: Floats, step_bid: Floats, steps: Integers, reward: Floats
) -> None:
    """Solve each trial. Its steps are written from its own start onward."""
    for trial in range(len(reward)):
        first = starts[trial]
        own = arrange(part(pairs, first, starts[trial + 1]))
        steps[trial], reward[trial] = _best_steps(own, step_value[first:], step_bid[first:])
