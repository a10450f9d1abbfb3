"""The rounds of FixedShare.

Weights are not normalised. A round multiplies each by `exp(rate·reward)`, and then all get the same amount,
`share/(1 − share)` of their mean. That only raises `added`, which is part of every true weight.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbid_kernels.auction import clip, settle, winning_rung, wins
from fastbid_kernels.dense.band import LARGEST_STEP
from fastbid_kernels.dense.segments import (
    NODES,
    Grid,
    Round,
    Segments,
    Sums,
    fold_in,
    no_sums,
    play_grid,
    play_vector,
    restart,
    true_weights,
)
from fastbid_kernels.jit import Floats, Record, Records, inline, kernel, subroutine
from fastbid_kernels.outcome import BID, RATE, REWARD, WIN
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import get, put
from fastbid_kernels.simd.lanes import largest, minimum, store, total
from fastbid_kernels.simd.wide import WIDE, load, ramp, splat

RULES = np.dtype(
    [
        ("size", "i8"),  # of the grid
        ("hinted", "i8"),  # the number of hint experts
        ("segments", "i8"),
        ("length", "i8"),  # of a segment, in experts
        ("span", "f8"),  # of a segment, in bids
        ("most_wins", "f8"),  # of a segment, before it is restarted
        ("tilt", "f8"),  # rate/size
        ("step_back", "f8"),  # exp(tilt)
        ("rate", "f8"),
        ("share", "f8"),
    ]
)
# `mass` is the total of the true weights.
HEAD = np.dtype([("played", "i8"), ("mass", "f8"), ("added", "f8")])
_LARGEST_MASS = 1e80
# `added` is folded into the weights once in this many rounds. It is then never more than so many times the least
# weight, so that subtracting it loses at most two digits.
_PERIOD = 64


class Weights(NamedTuple):
    """One trial's experts."""

    segments: Segments
    hinted: Floats  # of the hint experts, less `added`


@inline
def _weights(nodes: Floats, counts: Floats, stored: Floats, hinted: Floats, trial: int) -> Weights:
    segments = Segments(nodes[trial, 0], nodes[trial, 1], counts[trial, 0], counts[trial, 1], stored[trial])
    return Weights(segments, hinted[trial])


@inline
def _filling(rules: Record) -> int:
    """Return how many experts with negative bids fill up the lowest segment."""
    return rules.segments * rules.length - rules.size


@inline
def _locate(rules: Record, value: float, price: float) -> Round:
    cut, per_segment = winning_rung(price, 0.0, 1.0, rules.size), 1.0 / rules.length
    lower = int((cut + 0.5 + _filling(rules)) * per_segment) if wins(value, price) else rules.segments
    upper = int((min(value, 1.0) * rules.size + 0.5 + _filling(rules)) * per_segment)
    growth = largest(exp(splat(rules.rate * value)))
    return Round(value, growth, (cut - 0.5) / rules.size, lower, max(lower, upper))


@inline
def _play_hinted(
    rules: Record,
    weights: Floats,
    added: float,
    lowest: float,
    offsets: Floats,
    value: float,
    price: float,
    sums: Sums,
) -> Sums:
    for at in range(0, rules.hinted, WIDE):
        bids = minimum(lowest + load(offsets, at), value)
        won, margin = wins(bids, price) & (ramp(at) < rules.hinted), value - bids
        sums = play_vector(weights, at, added, won, margin, exp(rules.rate * margin), sums)
    return sums


@inline
def _list_weights(grid: Grid, head: Record, weights: Weights, listed: Floats, hinted: Floats) -> None:
    """Write every true weight, those that fill up the grid included. The arrays may be the trial's own."""
    for index in range(grid.rules.segments):
        true_weights(grid, weights.segments, index, head.added, listed[index * grid.rules.length :])
    for expert in range(grid.rules.hinted):
        hinted[expert] = weights.hinted[expert] + head.added


@inline
def _start_anew(grid: Grid, head: Record, weights: Weights) -> None:
    """Go on from the true weights in `stored` and `hinted`, scaled to a total of 1."""
    rules, stored, mass = grid.rules, weights.segments.stored, 0.0
    stored[: _filling(rules)] = 0.0
    for own in (stored, weights.hinted[: rules.hinted]):
        for weight in own:
            mass += weight
    for own in (stored, weights.hinted):
        for expert in range(len(own)):
            own[expert] /= mass
    for index in range(rules.segments):
        restart(grid, weights.segments, index, 0.0)
    head.mass, head.added = 1.0, 0.0


@subroutine
def _learn_steeply(
    grid: Grid, head: Record, weights: Weights, lowest: float, offsets: Floats, value: float, price: float
) -> tuple[float, float]:
    """Learn in O(N) where `exp(rate·value)` could overflow. Return the expected reward and the chance to win."""
    rules, best, reward, win = grid.rules, 0.0, 0.0, 0.0
    _list_weights(grid, head, weights, weights.segments.stored, weights.hinted)
    listed = weights.segments.stored[_filling(rules) :]
    for finding_best in (True, False):
        for expert in range(rules.size + rules.hinted):
            own, at = (listed, expert) if expert < rules.size else (weights.hinted, expert - rules.size)
            earned, won = settle(
                at / rules.size if expert < rules.size else lowest + offsets[at], value, price
            )
            if finding_best:
                best = max(best, earned)
            else:
                chance = own[at] / head.mass
                own[at] = chance * math.exp(rules.rate * (earned - best))
                reward, win = reward + chance * earned, win + chance * won
    _start_anew(grid, head, weights)
    return reward, win


@subroutine
def _draw_bid(
    grid: Grid, head: Record, weights: Weights, lowest: float, offsets: Floats, draw: float, work: Floats
) -> float:
    """Sample from the hint experts, and then down the grid. It changes only `work`, so a trace changes no result."""
    rules, added, target = grid.rules, head.added, draw * head.mass
    for expert in range(rules.hinted):
        target -= weights.hinted[expert] + added
        if target < 0:
            return lowest + offsets[expert]
    index = rules.segments - 1
    while index:
        mass = rules.length * added + total(load(weights.segments.mass, index * NODES))
        if target < mass:
            break
        index, target = index - 1, target - mass
    true_weights(grid, weights.segments, index, added, work)
    expert = rules.length - 1
    while expert and target >= work[expert]:
        expert, target = expert - 1, target - work[expert]
    return max(index * rules.length + expert - _filling(rules), 0) / rules.size


@inline
def _fold_in(grid: Grid, weights: Weights, added: float, factor: float) -> None:
    fold_in(grid, weights.segments, added, factor)
    for at in range(0, grid.rules.hinted, WIDE):
        store(weights.hinted, at, (load(weights.hinted, at) + added) * factor)


@kernel
def play_fixed_share(
    rules: Records,
    node_table: Floats,
    firsts: Floats,
    within: Floats,
    basis: Floats,
    experts: Floats,
    heads: Records,
    nodes: Floats,
    counts: Floats,
    stored: Floats,
    hinted: Floats,
    offsets: Floats,
    work: Floats,
    values: Floats,
    prices: Floats,
    lowest_hinted: Floats,
    draws: Floats,
    outcome: Floats,
    learning: bool,
) -> None:
    """Play a chunk. The hint experts bid `lowest_hinted + offsets`, and `draws` is empty if no bid is wanted."""
    rule = rules[0]
    grid, kept = Grid(rule, node_table, firsts, within, basis, experts), 1.0 / (1.0 - rule.share)
    given = kept * rule.share / (rule.size + rule.hinted)
    for trial in range(len(values)):
        head, weights = heads[trial], _weights(nodes, counts, stored, hinted, trial)
        for t in range(trial * values.shape[1], (trial + 1) * values.shape[1]):
            value, price, lowest = get(values, t), get(prices, t), get(lowest_hinted, t)
            if draws.size and get(draws, t) >= 0.0:
                put(
                    outcome[BID],
                    t,
                    clip(_draw_bid(grid, head, weights, lowest, offsets, get(draws, t), work), value),
                )
            if not learning:
                break
            if rule.rate * value > LARGEST_STEP:
                reward, win = _learn_steeply(grid, head, weights, lowest, offsets, value, price)
                mass = head.mass
            else:
                now, added = _locate(rule, value, price), head.added
                sums = (
                    play_grid(grid, weights.segments, added, now) if now.lower < rule.segments else no_sums()
                )
                sums = _play_hinted(rule, weights.hinted, added, lowest, offsets, value, price, sums)
                mass, scale = head.mass + total(sums.rise), 1.0 / head.mass
                reward, win = (
                    max(total(sums.earned) * scale, 0.0),
                    min(max(total(sums.winners) * scale, 0.0), 1.0),
                )
            put(outcome[REWARD], t, reward)
            put(outcome[WIN], t, win)
            put(outcome[RATE], t, rule.rate)
            head.played, head.mass, head.added = head.played + 1, mass * kept, head.added + mass * given
            if head.played % _PERIOD == 0 or head.mass > _LARGEST_MASS:
                _fold_in(grid, weights, head.added, 1.0 / head.mass)
                head.mass, head.added = 1.0, 0.0


@kernel
def exchange_weights(
    rules: Records,
    node_table: Floats,
    firsts: Floats,
    within: Floats,
    basis: Floats,
    experts: Floats,
    heads: Records,
    nodes: Floats,
    counts: Floats,
    stored: Floats,
    hinted: Floats,
    listed: Floats,
    listed_hinted: Floats,
) -> None:
    """List each trial's true weights. Given empty lists, go on from the true weights in `stored` and `hinted`."""
    grid = Grid(rules[0], node_table, firsts, within, basis, experts)
    for trial in range(len(heads)):
        head, weights = heads[trial], _weights(nodes, counts, stored, hinted, trial)
        if listed.size:
            _list_weights(grid, head, weights, listed[trial], listed_hinted[trial])
        else:
            _start_anew(grid, head, weights)
