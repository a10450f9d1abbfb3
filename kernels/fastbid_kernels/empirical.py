"""The best bid against the prices seen so far, overall and in nested contexts."""

import math
from typing import NamedTuple

from fastbid_kernels.auction import TIE, clip, settle, wins
from fastbid_kernels.blocks import SEEN, SIZE, START, append
from fastbid_kernels.jit import Floats, Integers, inline, kernel
from fastbid_kernels.lanes import WIDTH, largest, load, maximum, ramp, splat, store, where
from fastbid_kernels.pool import BID, RATE, REWARD, WIN

# Once the support is full, new prices round up to 2^(i/STEPS), between 2^−OCTAVES and 2^OCTAVES.
STEPS, OCTAVES = 64, 20
RUNGS = 2 * STEPS * OCTAVES + 1
# Pads the support: above every value, yet finite in products.
BEYOND = 1e150
# A trial's counters.
PLAYED, CANDIDATES, ARENA_USED = range(3)


class Tallies(NamedTuple):
    """Each array has a leading axis of trials. A candidate keeps its number, while its rank may rise."""

    counters: Integers
    support: Floats  # by rank: the candidate bids, ascending from 0, then at least WIDTH of BEYOND
    beaten: Floats  # by rank: how many earlier prices the candidate would have beaten
    number: Integers  # by rank
    rank: Integers  # by number
    contexts: Integers  # (trials, labels, columns, 3)
    arena: Floats  # (trials, pairs, 2): a candidate's number, and how often a context has seen it
    scratch: Floats  # one row, as long as `support`


@inline
def _first_winner(support: Floats, size: int, price: float) -> int:
    first = 0
    while size > 1:
        half = size // 2
        first += 0 if wins(support[first + half - 1], price) else half
        size -= half
    return first + (0 if wins(support[first], price) else 1)


@inline
def _context_chances(tallies: Tallies, trial: int, labels: Integers, reach: int) -> float:
    """Fill `scratch` with the contexts' part of each chance to win. Returns the weight left for all prices."""
    chance, rank, arena = tallies.scratch, tallies.rank[trial], tallies.arena[trial]
    for at in range(0, tallies.counters[trial, CANDIDATES], WIDTH):
        store(chance, at, splat(0.0))
    weight = 1.0
    for column in range(tallies.contexts.shape[2] - 1, -1, -1):
        context = tallies.contexts[trial, labels[column], column]
        weight /= context[SEEN] + 1
        for pair in range(context[START], context[START] + context[SIZE]):
            chance[rank[int(arena[pair, 0])]] += weight * arena[pair, 1]
    carried = 0.0
    for at in range(0, reach, 4):
        # Only one addition in four waits for the sum so far.
        one = chance[at]
        two = one + chance[at + 1]
        three = two + chance[at + 2]
        four = three + chance[at + 3]
        chance[at], chance[at + 1], chance[at + 2] = carried + one, carried + two, carried + three
        carried += four
        chance[at + 3] = carried
    return weight


@inline
def _best_bid(tallies: Tallies, trial: int, labels: Integers, value: float) -> float:
    support, beaten, gains = tallies.support[trial], tallies.beaten[trial], tallies.scratch
    reach = max(1, _first_winner(support, tallies.counters[trial, CANDIDATES], value))
    by_context = tallies.contexts.shape[2] > 0
    weight = _context_chances(tallies, trial, labels, reach) if by_context else 1.0
    weight /= max(1, tallies.counters[trial, PLAYED])
    best = splat(0.0)
    for at in range(0, reach, WIDTH):
        chance = weight * load(beaten, at)
        if by_context:
            chance += load(gains, at)
        gain = (value - load(support, at)) * chance
        store(gains, at, gain)
        best = maximum(best, gain)
    # Without the tolerance, rounding would break ties, and differently for cents than for dollars.
    enough = largest(best) - TIE * value
    at = 0
    while at + WIDTH < reach and largest(load(gains, at)) < enough:
        at += WIDTH
    while gains[at] < enough:
        at += 1
    return support[at]


@inline
def _place(tallies: Tallies, trial: int, price: float, max_support: int) -> int:
    """The rank of the candidate that stands for this price, which joins if need be; −1 for none."""
    support, beaten = tallies.support[trial], tallies.beaten[trial]
    number, rank, size = tallies.number[trial], tallies.rank[trial], tallies.counters[trial, CANDIDATES]
    if price >= BEYOND:
        return -1
    place = _first_winner(support, size, price)
    if wins(price, support[place]):
        return place
    if size > max_support:
        rung = max(math.ceil(STEPS * math.log2(price - TIE)), -STEPS * OCTAVES)
        if rung > STEPS * OCTAVES:
            return place if place < size else -1
        price = 2.0 ** (rung / STEPS)
        if wins(price, support[place]):
            return place
    for at in range(size, place, -1):
        support[at], beaten[at], number[at] = support[at - 1], beaten[at - 1], number[at - 1]
        rank[number[at]] = at
    support[place], beaten[place], number[place], rank[size] = price, beaten[place - 1], size, place
    tallies.counters[trial, CANDIDATES] = size + 1
    return place


@inline
def _learn(tallies: Tallies, trial: int, labels: Integers, price: float, max_support: int) -> None:
    counters, beaten, arena = tallies.counters[trial], tallies.beaten[trial], tallies.arena[trial]
    place = _place(tallies, trial, price, max_support)
    counters[PLAYED] += 1
    for column in range(tallies.contexts.shape[2]):
        tallies.contexts[trial, labels[column], column, SEEN] += 1
    if place < 0:
        return
    # Whole vectors at the offsets that are read, so that the next round's loads come straight from these.
    for at in range(place - place % WIDTH, counters[CANDIDATES], WIDTH):
        store(beaten, at, load(beaten, at) + where(ramp(at) >= place, 1.0, 0.0))
    number = float(tallies.number[trial, place])
    for column in range(tallies.contexts.shape[2]):
        context = tallies.contexts[trial, labels[column], column]
        pair, end = context[START], context[START] + context[SIZE]
        while pair < end and arena[pair, 0] != number:
            pair += 1
        if pair == end:
            counters[ARENA_USED] = append(context, arena, counters[ARENA_USED])
            pair = context[START] + context[SIZE] - 1
            arena[pair, 0], arena[pair, 1] = number, 0.0
        arena[pair, 1] += 1.0


@kernel
def play_empirical(
    counters: Integers,
    support: Floats,
    beaten: Floats,
    number: Integers,
    rank: Integers,
    contexts: Integers,
    arena: Floats,
    scratch: Floats,
    value: Floats,
    price: Floats,
    labels: Integers,
    outcome: Floats,
    first: int,
    max_support: int,
    learning: bool,
) -> bool:
    """Play a chunk that began after `first` rounds.

    Returns False if the support or the arena needs more room; a later call goes on from there.
    """
    tallies = Tallies(counters, support, beaten, number, rank, contexts, arena, scratch)
    columns = contexts.shape[2]
    for trial in range(len(value)):
        for t in range(counters[trial, PLAYED] - first, value.shape[1]):
            size, spare = counters[trial, CANDIDATES], arena.shape[1] - counters[trial, ARENA_USED]
            if size + WIDTH >= support.shape[1] or spare < columns * (2 * size + 1):
                return False
            worth = value[trial, t]
            bid = clip(_best_bid(tallies, trial, labels[trial, t], worth), worth)
            outcome[REWARD, trial, t], outcome[WIN, trial, t] = settle(bid, worth, price[trial, t])
            outcome[RATE, trial, t], outcome[BID, trial, t] = math.nan, bid
            if learning:
                _learn(tallies, trial, labels[trial, t], price[trial, t], max_support)
    return True
