"""SEW's tree of four-way exponential weights, with four neighbouring nodes to a vector.

A node keeps three *leads*: how much more each child has earned than the node's own bid. Node `w` of a level
sits in lane `w`, so lane 0 is padding that no real node reads. Nodes whose bids all lose, or all reach the
value, earn 0 with every option, and a round passes them by.
"""

import math
from typing import Any, NamedTuple

from llvmlite import ir
from numba.extending import intrinsic

from fastbid_kernels.auction import clip, first_winner, value_bin, wins
from fastbid_kernels.exp import exp
from fastbid_kernels.jit import Floats, inline, kernel, subroutine
from fastbid_kernels.lanes import (
    LANES,
    WIDTH,
    Lanes,
    bits,
    load,
    maximum,
    ramp,
    splat,
    store,
    vector_signature,
    where,
)
from fastbid_kernels.pool import BID, RATE, RATE_CAP, REWARD, WIN

CHILDREN = 3
BLOCK = CHILDREN * WIDTH  # the leads of one vector of nodes
SPARE = 3 * WIDTH  # room after a level's rewards
SHARES = 8 * WIDTH  # the options' probabilities in two vectors of nodes
_LOG_OPTIONS = math.log(4.0)
_SAFE_EXPONENT = 200.0


class Tree(NamedTuple):
    """One trial. Levels follow each other from the top, and so do the bins of a level."""

    leads: Floats  # a bin is (vectors, CHILDREN, WIDTH)
    visits: Floats
    rewards: Floats  # scratch: (2, 2^(levels+1) + SPARE), for a level and the one below it
    shares: Floats  # scratch
    levels: int


def _interleaving(order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order)

    @intrinsic
    def shuffle(typing: Any, left: Any, right: Any) -> Any:
        return vector_signature(
            LANES, lambda builder, *pair: builder.shuffle_vector(*pair, mask), left, right
        )

    return shuffle


_evens, _odds, _shifted = map(_interleaving, ([0, 2, 4, 6], [1, 3, 5, 7], [3, 4, 5, 6]))


@inline
def _visit(tree: Tree, level: int, value: float) -> tuple[int, int, float]:
    """Where the value's bin keeps its count and its leads, and the rate of its next visit."""
    bins = 2 << level
    number = value_bin(value, bins)
    counter = bins - 4 + number
    # Level 1 fills a whole vector, as level 2 does; level l > 1 starts after 2·4^l leads and that padding.
    start = number * BLOCK if level == 1 else (2 << 2 * level) + 16 + number * (CHILDREN << level)
    rate = math.sqrt(_LOG_OPTIONS * (bins >> 2) / (tree.visits[counter] + 1.0))
    return counter, start, min(RATE_CAP, rate)


@inline
def _weights(leads: Floats, at: int, rate: float) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Of the three children and the own bid, not normalised."""
    low, middle, high = (
        rate * load(leads, at),
        rate * load(leads, at + WIDTH),
        rate * load(leads, at + 2 * WIDTH),
    )
    own = splat(1.0)
    best = maximum(maximum(low, middle), high)
    if bits(best > _SAFE_EXPONENT):
        best = maximum(best, 0.0)
        low, middle, high, own = low - best, middle - best, high - best, exp(-best)
    return exp(low), exp(middle), exp(high), own


@inline
def _keep_shares(shares: Floats, at: int, weights: tuple[Lanes, Lanes, Lanes, Lanes], share: Lanes) -> None:
    for option in range(4):
        store(shares, 2 * WIDTH * option + at, weights[option] * share)


@inline
def _earned(bid: Lanes, value: float, price: float) -> Lanes:
    return where(wins(bid, price), maximum(value - bid, 0.0), 0.0)


@inline
def _span(levels: int, level: int, loser: int, last: int) -> tuple[int, int, int]:
    """The lowest node of a level that may win, and the first and last vector that a round touches."""
    height = levels + 1 - level
    edge = loser >> height
    top = min(max((last >> height) + 1, edge + 1), (1 << level) - 1)
    return edge, edge // WIDTH, top // WIDTH


@inline
def _fence(rewards: Floats, first: int, last: int) -> None:
    """The level above reads a little beyond the vectors `first…last`, where nodes earn 0."""
    store(rewards, max(first - 1, 0) * WIDTH, splat(0.0))
    store(rewards, (last + 1) * WIDTH, splat(0.0))
    store(rewards, (last + 2) * WIDTH, splat(0.0))


@inline
def _play_round(tree: Tree, value: float, price: float) -> tuple[float, float]:
    """Learn from a round. Returns its expected reward and its chance to win."""
    levels, leads, shares = tree.levels, tree.leads, tree.shares
    leaves = 2 << levels
    if not wins(min(value, 1.0), price):
        for level in range(1, levels + 1):
            tree.visits[_visit(tree, level, value)[0]] += 1.0
        return 0.0, 0.0
    # The highest leaf that loses (there is no leaf 0), and the highest that may be below the value.
    loser = max(first_winner(price, 0.0, 1.0, leaves) - 1, 0)
    last = int(min(value, 1.0) * leaves)

    below, here = tree.rewards[0], tree.rewards[1]
    _, first, final = _span(levels, levels, loser, last)
    step = 1.0 / leaves
    bid = ramp(2 * first * WIDTH) * step
    for vector in range(2 * first, 2 * final + 2):
        store(below, vector * WIDTH, _earned(bid, value, price))
        bid += WIDTH * step
    # Only the nodes `edge` and `edge + 1` of a level can both win and lose. These are their chances.
    child_edge, edge_win, next_win = loser, 0.0, 1.0

    for level in range(levels, 0, -1):
        counter, start, rate = _visit(tree, level, value)
        tree.visits[counter] += 1.0
        edge, first, final = _span(levels, level, loser, last)
        _fence(here, first, final)
        step += step
        bid = ramp(first * WIDTH + 1) * step
        odd = splat(0.0)
        for vector in range(first, final + 1):
            at = start + vector * BLOCK
            weights = _weights(leads, at, rate)
            share = 1.0 / ((weights[0] + weights[1]) + (weights[2] + weights[3]))
            if vector <= first + 1:
                _keep_shares(shares, (vector - first) * WIDTH, weights, share)
            left, right = load(below, 2 * vector * WIDTH), load(below, (2 * vector + 1) * WIDTH)
            own, previous, odd = _earned(bid, value, price), odd, _odds(left, right)
            low, middle, high = _shifted(previous, odd) - own, _evens(left, right) - own, odd - own
            lead = weights[1] * middle + weights[2] * high + weights[0] * low
            store(here, vector * WIDTH, own + share * lead)
            store(leads, at, load(leads, at) + low)
            store(leads, at + WIDTH, load(leads, at + WIDTH) + middle)
            store(leads, at + 2 * WIDTH, load(leads, at + 2 * WIDTH) + high)
            bid += WIDTH * step

        upper = float(child_edge & 1)
        centre, side = (1.0 - upper) * edge_win, upper * edge_win + (1.0 - upper) * next_win
        outer = upper * next_win + (1.0 - upper)
        lane, row = edge % WIDTH, 2 * WIDTH
        edge_win = shares[lane + row] * centre + shares[lane + 2 * row] * side + shares[lane + 3 * row]
        next_win = 1.0 - shares[lane + 1] * (1.0 - side) - shares[lane + 1 + row] * (1.0 - outer)
        child_edge, below, here = edge, here, below
    return below[1], edge_win if child_edge else next_win


@subroutine
def _sample(tree: Tree, value: float, draw: float) -> float:
    """Walk down from the top node. What is left of the uniform number after each choice makes the next."""
    node = 1
    for level in range(1, tree.levels + 1):
        _, start, rate = _visit(tree, level, value)
        weights = _weights(tree.leads, start + node // WIDTH * BLOCK, rate)
        _keep_shares(tree.shares, 0, weights, 1.0 / (weights[0] + weights[1] + weights[2] + weights[3]))
        for child in range(CHILDREN):
            share = tree.shares[2 * WIDTH * child + node % WIDTH]
            if draw < share:
                node, draw = 2 * node - 1 + child, draw / share
                break
            draw -= share
        else:
            return clip((node + 1) / (1 << level), value)
    return clip(node / (2 << tree.levels), value)


@kernel
def play_sew(
    leads: Floats,
    visits: Floats,
    rewards: Floats,
    shares: Floats,
    levels: int,
    value: Floats,
    price: Floats,
    draw: Floats,
    learning: bool,
    outcome: Floats,
) -> None:
    """Fill `outcome` for `(trials, rounds)` arrays. `draw` may be empty. The rate shown is the top node's."""
    for trial in range(value.shape[0]):
        tree = Tree(leads[trial], visits[trial], rewards, shares, levels)
        for t in range(value.shape[1]):
            if draw.size and draw[trial, t] >= 0.0:
                outcome[BID, trial, t] = _sample(tree, value[trial, t], draw[trial, t])
            if learning:
                outcome[RATE, trial, t] = _visit(tree, 1, value[trial, t])[2]
                outcome[REWARD, trial, t], outcome[WIN, trial, t] = _play_round(
                    tree, value[trial, t], price[trial, t]
                )
