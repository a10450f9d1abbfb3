"""The loop over FixedShare's rounds."""

from typing import Any, NamedTuple

from fastbid_kernels.auction import clip, wins
from fastbid_kernels.dense.band import LARGEST_STEP
from fastbid_kernels.fixed_share.listing import draw_bid, learn_steeply
from fastbid_kernels.fixed_share.segments import Round, Sums, play_grid, play_vector
from fastbid_kernels.fixed_share.state import (
    BIDS,
    DECAY,
    NODES,
    Grid,
    Weights,
    filling,
    has_nodes,
    weights_of,
)
from fastbid_kernels.jit import Floats, Record, Records, inline, kernel, subroutine
from fastbid_kernels.offsets import count_even_losers
from fastbid_kernels.outcome import BID, RATE, REWARD, WIN
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import fused, get, put
from fastbid_kernels.simd.lanes import maximum, minimum, store, total, where
from fastbid_kernels.simd.wide import WIDE, load, ramp

# Rounds are prepared in spans of this many, so that their loop waits for no `exp` and no division.
SPAN = 128
PREPARED = 9 * SPAN
# Where the rows of a prepared span start. `_LOWEST` is the lowest hint expert's bid.
_VALUE, _PRICE, _LOWEST, _GROWTH, _SHRINK, _HINT_GROWTH, _THRESHOLD, _LOWER, _UPPER = range(0, PREPARED, SPAN)
# `added` is folded into the weights once in this many rounds. It is then never more than so many times the least
# weight, so that subtracting it loses at most two digits.
_PERIOD = 64
_LARGEST_MASS = 1e80
# With a smaller scale, stored weights are negligible beside what is added, and products would soon be subnormal.
_LEAST_SCALE = 1e-220


class _Span(NamedTuple):
    prepared: Floats
    rewards: Floats
    chances: Floats  # to win


@subroutine
def _prepare(rules: Record, values: Floats, prices: Floats, lowest: Floats, prepared: Floats) -> None:
    for t in range(len(values)):
        prepared[_VALUE + t], prepared[_PRICE + t], prepared[_LOWEST + t] = values[t], prices[t], lowest[t]
    # Half an expert keeps each product clear of a whole number, to which `_round` cuts it down.
    middle, per_segment = 0.5 + filling(rules), 1.0 / rules.length
    for at in range(0, len(values), WIDE):
        value, price = load(prepared, _VALUE + at), load(prepared, _PRICE + at)
        cut = where(wins(value, price), count_even_losers(price, rules.size), rules.size)
        growth, lower = exp(minimum(rules.rate * value, LARGEST_STEP)), (cut + middle) * per_segment
        store(prepared, _GROWTH + at, growth)
        store(prepared, _SHRINK + at, 1.0 / growth)
        store(prepared, _THRESHOLD + at, (cut - 0.5) * (1.0 / rules.size))
        store(prepared, _LOWER + at, lower)
        upper = (minimum(value, 1.0) * rules.size + middle) * per_segment
        store(prepared, _UPPER + at, maximum(lower, upper))
        if rules.hinted:
            margin = value - load(prepared, _LOWEST + at)
            store(prepared, _HINT_GROWTH + at, exp(minimum(rules.rate * margin, LARGEST_STEP)))


@inline
def _round(prepared: Floats, t: int) -> Round:
    row = prepared[t:]
    lower, upper = int(get(row, _LOWER)), int(get(row, _UPPER))
    return Round(get(row, _VALUE), get(row, _GROWTH), get(row, _SHRINK), get(row, _THRESHOLD), lower, upper)


@inline
def _play_hinted(grid: Grid, weights: Floats, added: float, prepared: Floats, t: int, sums: Sums) -> Sums:
    value, price = get(prepared, _VALUE + t), get(prepared, _PRICE + t)
    for at in range(0, grid.rules.hinted, WIDE):
        bids = minimum(get(prepared, _LOWEST + t) + load(grid.offsets[BIDS], at), value)
        factor = get(prepared, _HINT_GROWTH + t) * load(grid.offsets[DECAY], at)
        won = wins(bids, price) & (ramp(at) < grid.rules.hinted)
        sums = play_vector(weights, at, added, won, value - bids, factor, sums)
    return sums


@inline
def _learn(
    grid: Grid, head: Record, weights: Weights, span: _Span, t: int, end: int, with_nodes: bool
) -> int:
    mass, added, kept, given = head.mass, head.added, grid.rules.kept, grid.rules.given
    while t < end and mass <= _LARGEST_MASS:
        sums = play_grid(grid, weights, added, _round(span.prepared, t), with_nodes)
        if grid.rules.hinted:
            sums = _play_hinted(grid, weights.hinted, added, span.prepared, t, sums)
        scale = 1.0 / mass
        put(span.rewards, t, max(total(sums.earned) * scale, 0.0))
        put(span.chances, t, min(max(total(sums.winners) * scale, 0.0), 1.0))
        mass += total(sums.rise)
        mass, added, t = mass * kept, fused(mass, given, added), t + 1
    head.mass, head.added = mass, added
    return t


@subroutine
def _learn_until(grid: Grid, head: Record, weights: Weights, span: _Span, t: int, end: int) -> int:
    """Play from round t up to `end`, or until the weights have grown large. Return the round that is next."""
    if has_nodes(grid.rules):
        return _learn(grid, head, weights, span, t, end, True)
    return _learn(grid, head, weights, span, t, end, False)


@inline
def _fold_in(grid: Grid, head: Record, weights: Weights) -> None:
    """Make `added` part of every weight, and scale them to a total of 1."""
    added, factor = head.added, 1.0 / head.mass
    for at in range(0, grid.rules.segments * NODES, NODES):
        store(weights.mass, at, (load(weights.mass, at) + added * load(grid.experts, 0)) * factor)
    for at in range(0, grid.rules.hinted, WIDE):
        store(weights.hinted, at, (load(weights.hinted, at) + added) * factor)
    if has_nodes(grid.rules):
        for at in range(0, grid.rules.segments * NODES, NODES):
            store(weights.shared, at, (load(weights.shared, at) + added) * factor)
        for at in range(0, len(weights.scale), WIDE):
            scale = load(weights.scale, at) * factor
            store(weights.scale, at, where(scale > _LEAST_SCALE, scale, 0.0))
    head.mass, head.added = 1.0, 0.0


@inline
def _wants_bid(draws: Floats, t: int) -> bool:
    return t < len(draws) and draws[t] >= 0.0


@kernel
def play_fixed_share(
    rules: Records,
    tables: Any,
    heads: Records,
    trials: Any,
    work: Floats,
    prepared: Floats,
    values: Floats,
    prices: Floats,
    lowest_hinted: Floats,
    draws: Floats,
    outcome: Floats,
    learning: bool,
) -> None:
    """Play a chunk. `tables` has the arrays of a `Grid`, and `trials` those of `Weights` with a row for each trial.

    The rows of `draws` are empty if no bid is wanted.
    """
    grid, rate = Grid(rules[0], *tables), rules[0].rate
    for trial in range(len(values)):
        head, weights = heads[trial], weights_of(trials, trial)
        for start in range(0, values.shape[1], SPAN):
            own = slice(start, start + SPAN)
            value, price, lowest = values[trial][own], prices[trial][own], lowest_hinted[trial][own]
            draw, bids = draws[trial][own], outcome[BID, trial][own]
            span = _Span(prepared, outcome[REWARD, trial][own], outcome[WIN, trial][own])
            outcome[RATE, trial][own] = rate
            _prepare(grid.rules, value, price, lowest, prepared)
            t = 0
            while t < len(value):
                if _wants_bid(draw, t):
                    bids[t] = clip(draw_bid(grid, head, weights, lowest[t], draw[t], work), value[t])
                if not learning:
                    break
                end, last = t + 1, min(len(value), t + _PERIOD - head.played % _PERIOD)
                if rate * value[t] > LARGEST_STEP:
                    span.rewards[t], span.chances[t] = learn_steeply(
                        grid, head, weights, lowest[t], value[t], price[t]
                    )
                else:
                    while end < last and rate * value[end] <= LARGEST_STEP and not _wants_bid(draw, end):
                        end += 1
                    end = _learn_until(grid, head, weights, span, t, end)
                head.played, t = head.played + end - t, end
                if head.played % _PERIOD == 0 or head.mass > _LARGEST_MASS:
                    _fold_in(grid, head, weights)
