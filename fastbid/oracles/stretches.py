"""The search for the best stretches of rounds, each with one bid, in one trial.

A pass over the rounds can add one switch to the best paths so far. Or it can allow any number of switches, and charge
a *toll* for each. If some toll leads to just the number wanted, that path is the best. If none does, the tolls still
bound what the later rounds can yield, and so the pass for each switch needs only a short span of the rounds.
"""

import math
from typing import NamedTuple

import numpy as np

from fastbid.oracles.omniscient import Omniscient
from fastbid.oracles.passes import Passes, Path
from fastbid.rounds import Floats, Integers, Rounds
from fastbid_kernels.oracles.constant import best_bids
from fastbid_kernels.oracles.tally import Pairs

# From this many switches on, a search for the toll takes fewer passes than it saves. Below it, one toll is tried.
_MANY_SWITCHES = 5
_MOST_TOLLS = 12
# Sums of rewards that differ by this share of their size may differ only by rounding.
_ROUNDING = 1e-9


class Stretches(NamedTuple):
    ends: Integers  # the round before which each stretch ends
    bids: Floats
    reward: float


def passes_needed(switches: int) -> int:
    """Return about how many passes over all the rounds a search takes."""
    return min(switches + 2, 2 + 2 * switches.bit_length())


def best_stretches(value: Floats, price: Floats, bids: Floats, switches: int) -> Stretches:
    """`bids` ascend from 0, and hold every price that is below its round's value. `switches` is at least 1."""
    single, passes = held_through(np.array([len(price)]), value, price), Passes(value, price, bids)
    omniscient = Omniscient().solve([Rounds(value[None], price[None])]).reward.item()
    path, toll = _find_toll(passes, switches, Path(single.ends, single.reward), omniscient)
    if toll is None:
        ends = path.ends
    elif switches < _MANY_SWITCHES:
        ends = passes.switch_by_switch(switches, np.zeros(len(price) + 1), 0.0, -math.inf).ends
    else:
        ends = _within_bounds(passes, switches, toll, path.reward)
    return held_through(ends, value, price)


def held_through(ends: Integers, value: Floats, price: Floats) -> Stretches:
    """Give each stretch its best bid."""
    winnable, (bids, rewards) = np.flatnonzero(price < value), np.empty((2, len(ends)))
    pairs = Pairs(value[winnable], price[winnable] + 0.0, np.ones(1))
    best_bids(pairs, np.append(0, winnable.searchsorted(ends)), bids, rewards)
    return Stretches(ends, bids, math.fsum(rewards))


def _find_toll(passes: Passes, switches: int, few: Path, omniscient: float) -> tuple[Path, float | None]:
    """Return the best path found with at most so many switches, and a toll unless that path is the best of all."""
    # In a steady market, a stretch of n rounds gains about ∛n margins from a bid of its own.
    toll = omniscient / passes.T * math.cbrt(passes.T / switches) / 2
    many, most_tries = None, _MOST_TOLLS if switches >= _MANY_SWITCHES else int(switches > 1)
    tried: dict[float, int] = {}
    while few.switches < switches and few.reward < omniscient * (1 - 1e-13):
        if len(tried) == most_tries or toll in tried or not toll > 0:
            return few, max(toll, 0.0)
        path = passes.with_toll(toll)
        if many and toll == _even_toll(few, many) and not few.switches < path.switches < many.switches:
            return few, toll
        few, many = (path, many) if path.switches <= switches else (few, path)
        tried[toll] = path.switches
        toll = _next_toll(tried, few, many, switches)
    return few, None


def _even_toll(few: Path, many: Path) -> float:
    """Return the toll at which both paths are equally good. It leads to a path between them, if any toll does."""
    return (many.reward - few.reward) / (many.switches - few.switches)


def _next_toll(tried: dict[float, int], few: Path, many: Path | None, switches: int) -> float:
    """Guess the toll for so many switches, from the tolls tried and the switches that each led to."""
    *earlier, toll = tried
    # The number of switches falls roughly as a power of the toll: the third, in a steady market.
    power = 3.0
    if earlier and (step := math.log(earlier[-1] / toll)):
        power = math.log((tried[toll] + 1) / (tried[earlier[-1]] + 1)) / step
    guess = toll * ((tried[toll] + 1) / (switches + 1)) ** (1 / max(power, 0.1))
    if many is None:
        return max(guess, toll / 3)
    lowest = max(each for each, count in tried.items() if count > switches)
    highest = min((each for each, count in tried.items() if count <= switches), default=math.inf)
    if many.switches - few.switches > 4 and power > 1 and lowest < guess < highest:
        return guess
    return _even_toll(few, many)


def _within_bounds(passes: Passes, switches: int, toll: float, attained: float) -> Integers:
    """Return the ends of the best stretches, whose reward is at least `attained`."""
    ahead = passes.ahead(toll)
    shortfall, margin = toll / 8, _ROUNDING * ahead[0]
    # A high target is quickest, and if any path reaches it, the best is found. A miss is tried again with a lower one.
    while True:
        target = max(ahead[0] + toll * switches - shortfall, attained) - margin
        ends, reward = passes.switch_by_switch(switches, ahead, toll, target - margin)
        if reward >= target:
            return ends
        # The margin grows too, so that the search ends even if rounding has put `attained` out of reach.
        attained, shortfall, margin = max(attained, reward), 4 * shortfall, 4 * margin
