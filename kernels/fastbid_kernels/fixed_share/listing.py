"""What needs true weights one by one: a sampled bid, a saved state, and a round whose value is very large."""

import math
from typing import Any

from fastbid_kernels.auction import settle
from fastbid_kernels.fixed_share.segments import interpolate, restart
from fastbid_kernels.fixed_share.state import BIDS, NODES, Grid, Weights, filling, has_nodes, weights_of
from fastbid_kernels.jit import Floats, Record, Records, inline, kernel, subroutine
from fastbid_kernels.simd.lanes import store, total
from fastbid_kernels.simd.wide import load


@inline
def _list_segment(grid: Grid, weights: Weights, index: int, added: float, true: Floats) -> None:
    if has_nodes(grid.rules):
        interpolate(grid, weights, index, added, true)
    else:
        store(true, 0, load(weights.mass, index * NODES) + added)


@inline
def _list_all(grid: Grid, weights: Weights, added: float, listed: Floats, hinted: Floats) -> None:
    """Write every true weight, those that fill up the grid included. The arrays may be the trial's own."""
    for index in range(grid.rules.segments):
        _list_segment(grid, weights, index, added, listed[index * grid.rules.length :])
    for expert in range(grid.rules.hinted):
        hinted[expert] = weights.hinted[expert] + added


@inline
def _start_anew(grid: Grid, head: Record, weights: Weights) -> None:
    """Go on from the true weights in `stored` and `hinted`, scaled to a total of 1."""
    weights.stored[: filling(grid.rules)] = 0.0
    mass, groups = 0.0, (weights.stored, weights.hinted[: grid.rules.hinted])
    for group in groups:
        for weight in group:
            mass += weight
    for group in groups:
        for expert in range(len(group)):
            group[expert] /= mass
    for index in range(grid.rules.segments):
        restart(grid, weights, index, 0.0)
    head.mass, head.added = 1.0, 0.0


@subroutine
def learn_steeply(
    grid: Grid, head: Record, weights: Weights, lowest: float, value: float, price: float
) -> tuple[float, float]:
    """Learn in O(N) where `exp(rate·value)` could overflow. Return the expected reward and the chance to win."""
    rules, best, reward, win = grid.rules, 0.0, 0.0, 0.0
    _list_all(grid, weights, head.added, weights.stored, weights.hinted)
    for finding_best in (True, False):
        for expert in range(-rules.hinted, rules.size):
            if expert < 0:
                group, at, bid = weights.hinted, ~expert, lowest + grid.offsets[BIDS, ~expert]
            else:
                group, at, bid = weights.stored, filling(rules) + expert, expert / rules.size
            earned, won = settle(bid, value, price)
            if finding_best:
                best = max(best, earned)
            else:
                chance = group[at] / head.mass
                group[at] = chance * math.exp(rules.rate * (earned - best))
                reward, win = reward + chance * earned, win + chance * won
    _start_anew(grid, head, weights)
    head.mass, head.added = rules.kept, rules.given
    return reward, win


@subroutine
def draw_bid(grid: Grid, head: Record, weights: Weights, lowest: float, draw: float, work: Floats) -> float:
    """Sample from the hint experts, and then down the grid. It changes only `work`, so a trace changes no result."""
    rules, target = grid.rules, draw * head.mass
    for expert in range(rules.hinted):
        target -= weights.hinted[expert] + head.added
        if target < 0:
            return lowest + grid.offsets[BIDS, expert]
    index = rules.segments - 1
    while index:
        mass = rules.length * head.added + total(load(weights.mass, index * NODES))
        if target < mass:
            break
        index, target = index - 1, target - mass
    _list_segment(grid, weights, index, head.added, work)
    expert = rules.length - 1
    while expert and target >= work[expert]:
        expert, target = expert - 1, target - work[expert]
    return max(index * rules.length + expert - filling(rules), 0) / rules.size


@kernel
def list_weights(
    rules: Records, tables: Any, heads: Records, trials: Any, listed: Floats, hinted: Floats
) -> None:
    grid = Grid(rules[0], *tables)
    for trial in range(len(heads)):
        _list_all(grid, weights_of(trials, trial), heads[trial].added, listed[trial], hinted[trial])


@kernel
def start_anew(rules: Records, tables: Any, heads: Records, trials: Any) -> None:
    for trial in range(len(heads)):
        _start_anew(Grid(rules[0], *tables), heads[trial], weights_of(trials, trial))
