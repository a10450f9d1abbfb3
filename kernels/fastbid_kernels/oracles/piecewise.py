"""One pass of the search for the best bids with few switches.

The plain recurrence has a score for each candidate bid, and in each round takes
`score[k] = max(score[k], before[t]) + reward of bid k`, where `before[t]` is the most that the first t rounds
yield to a bidder who then switches. That is O(bids) a round.

Here only the *leader*, the bid with the best score, plays every round. The others lie in *bands* of neighbours, and
each band keeps a ceiling on its scores. A band catches up on the rounds that it missed only when its ceiling passes
the leader's score. Most bands never have to, so a round costs little more than one step for each ceiling.
"""

from typing import NamedTuple

import numpy as np

from fastbid_kernels.jit import Floats, Integers, inline, kernel
from fastbid_kernels.simd.instructions import get
from fastbid_kernels.simd.lanes import Lanes, bits, largest, maximum, store, where
from fastbid_kernels.simd.scans import last_lane, later_by_one, lowest_bit, sum_up
from fastbid_kernels.simd.wide import WIDE, load, ramp, splat

# A band catches up on at most this many rounds at a time.
LONGEST_RUN = 512
# Skipping only saves work, so it is enough to try once in this many rounds.
_SKIP_PERIOD = 11
# Two scores that differ by less than this share of their size count as equal.
_ROUNDING = 1e-15


class Trial(NamedTuple):
    """The rounds of a pass. Each array has WIDE + 1 spare entries at its end, since it is read in whole vectors."""

    value: Floats
    price: Floats
    before: Floats


class Bands(NamedTuple):
    """Ascending bids. Rows are padded to whole vectors with higher bids, and `low` and `high` with infinity."""

    bid: Floats  # (bands, bids)
    low: Floats
    high: Floats
    # These are 0 when a pass starts.
    score: Floats  # (bands, bids), after the first `played` rounds
    played: Floats
    ceiling: Floats  # on the present scores of all its bids but the leader


class Exit(NamedTuple):
    """A pass ends after t rounds if t is past `earliest`, and the leader's score is below `target − ahead[t]`."""

    earliest: int
    ahead: Floats
    target: float


class Run(NamedTuple):
    """Rounds that each bid of a band wins or loses alike. Entry i of the arrays covers the first i of them."""

    wins: Floats
    worth: Floats  # the values of those that are won


class _Switch(NamedTuple):
    """A switch within a run. It is as good for a bid as the score `lead + wins·bid` at the run's start."""

    lead: float
    wins: float


@inline
def _score(switch: _Switch, bid: float | Lanes) -> float | Lanes:
    return switch.lead + switch.wins * bid


@inline
def _beats(switch: _Switch, other: _Switch, bid: float) -> bool:
    return _score(switch, bid) > _score(other, bid) + _ROUNDING * (abs(other.lead) + other.wins * bid)


@inline
def _reward(bid: float, value: float, price: float) -> float:
    return largest(_most_reward(splat(bid), splat(bid), value, price))


@inline
def _most_reward(low: Lanes, high: Lanes, value: float, price: float) -> Lanes:
    """Return a bound on what the bids from `low` to `high` earn, which is exact where these are equal."""
    return where(high >= price, maximum(value - low, 0.0), 0.0)


@inline
def _fill_run(run: Run, trial: Trial, start: int, most: int, low: float, high: float) -> int:
    """Count the wins from round `start` up to the next that parts the band, and return how many rounds that is."""
    wins = worth = splat(0.0)
    for at in range(0, most + 1, WIDE):
        value, price = load(trial.value, start + at), load(trial.price, start + at)
        won = (price <= low) & (value >= high)
        more_wins, more_worth = sum_up(where(won, splat(1.0), 0.0)), sum_up(where(won, value, 0.0))
        store(run.wins, at, wins + later_by_one(more_wins))
        store(run.worth, at, worth + later_by_one(more_worth))
        parting = bits((price <= high) & (value > low) & (price < value) & ~won)
        if parting:
            return min(at + lowest_bit(parting), most)
        wins, worth = wins + last_lane(more_wins), worth + last_lane(more_worth)
    return most


@inline
def _best_switch(run: Run, before: Floats, length: int, bid: float) -> _Switch:
    best, place, rounds = splat(-np.inf), splat(0.0), ramp(0)
    for at in range(0, length + 1, WIDE):
        score = load(before, at) - load(run.worth, at) + load(run.wins, at) * bid
        score = where(rounds <= length, score, -np.inf)
        best, place, rounds = maximum(best, score), where(score > best, rounds, place), rounds + WIDE
    at = int(largest(where(best == largest(best), place, 0.0)))
    return _Switch(get(before, at) - get(run.worth, at), get(run.wins, at))


@inline
def _update(
    score: Floats, bid: Floats, switch: _Switch, wins: float, worth: float, value: float, price: float
) -> None:
    """Let each bid take the switch where that is better, win a run's rounds, and then play one more round."""
    for at in range(0, len(score), WIDE):
        bids = load(bid, at)
        earned = worth - wins * bids + _most_reward(bids, bids, value, price)
        store(score, at, maximum(load(score, at), _score(switch, bids)) + earned)


@inline
def _catch_up(bands: Bands, band: int, trial: Trial, now: int, run: Run) -> None:
    score, bid, low, high = bands.score[band], bands.bid[band], bands.low[band], bands.high[band]
    start, bands.played[band] = int(bands.played[band]), now
    while start < now:
        most, before = min(now - start - 1, LONGEST_RUN), trial.before[start:]
        length = _fill_run(run, trial, start, most, low, high)
        switch, last = _best_switch(run, before, length, low), _best_switch(run, before, length, high)
        # Higher bids prefer later switches. Each that is best for some bid is found from the one before it.
        while last.wins > switch.wins and _beats(last, switch, high):
            _update(score, bid, switch, 0.0, 0.0, 0.0, 0.0)
            following = last
            while True:
                crossing = (switch.lead - following.lead) / (following.wins - switch.wins)
                between = _best_switch(run, before, length, crossing)
                if not (switch.wins < between.wins < following.wins and _beats(between, switch, crossing)):
                    break
                following = between
            switch = following
        start += length
        _update(
            score, bid, switch, run.wins[length], run.worth[length], trial.value[start], trial.price[start]
        )
        start += 1


@inline
def _highest(score: Floats) -> float:
    best = splat(-np.inf)
    for at in range(0, len(score), WIDE):
        best = maximum(best, load(score, at))
    return largest(best)


@inline
def _place_of(score: Floats, wanted: float) -> int:
    for at in range(0, len(score), WIDE):
        found = bits(load(score, at) == wanted)
        if found:
            return at + lowest_bit(found)
    return 0


@inline
def _skip_rounds(bands: Bands, t: int, before: float) -> None:
    """Where every bid of a band would rather switch now, the rounds so far need never be played."""
    for at in range(0, len(bands.ceiling), WIDE):
        store(bands.played, at, where(load(bands.ceiling, at) <= before, float(t), load(bands.played, at)))


@inline
def _raise_ceilings(bands: Bands, before: float, value: float, price: float) -> Lanes:
    """Play a round on the ceilings, and return the highest in each lane."""
    highest = splat(0.0)
    for at in range(0, len(bands.ceiling), WIDE):
        reward = _most_reward(load(bands.low, at), load(bands.high, at), value, price)
        ceiling = maximum(load(bands.ceiling, at), before) + reward
        store(bands.ceiling, at, ceiling)
        highest = maximum(highest, ceiling)
    return highest


@inline
def _challenge(
    bands: Bands, trial: Trial, now: int, run: Run, home: int, place: int, lead: float
) -> tuple[int, int, float]:
    """Bring every ceiling down to the leader's score or below. Return the leader's band, its place and its score."""
    for at in range(0, len(bands.ceiling), WIDE):
        while bits(load(bands.ceiling, at) > lead):
            band = at + lowest_bit(bits(load(bands.ceiling, at) > lead))
            _catch_up(bands, band, trial, now, run)
            top = bands.ceiling[band] = _highest(bands.score[band])
            if top > lead:
                _catch_up(bands, home, trial, now, run)
                # The leader goes back to its place, which has played on without it and may be ahead by rounding.
                bands.score[home, place] = max(bands.score[home, place], lead)
                bands.ceiling[home] = max(bands.ceiling[home], lead)
                home, place, lead = band, _place_of(bands.score[band], top), top
                bands.score[home, place] = 0.0
                bands.ceiling[home] = _highest(bands.score[home])
    return home, place, lead


@kernel
def play_pass(
    bands: Bands, run: Run, trial: Trial, toll: float, leave: Exit, best: Floats, leader: Floats
) -> int:
    """Fill `best[t + 1]`, the best score after round t less the toll, and `leader[t]`, the bid that has it.

    `best` may be `trial.before`, which allows any number of switches at that toll each. Returns the rounds played.
    """
    home, place, lead, bid = 0, 0, 0.0, bands.bid[0, 0]
    for t in range(len(leader)):
        value, price, before = get(trial.value, t), get(trial.price, t), get(trial.before, t)
        lead = max(lead, before) + _reward(bid, value, price)
        if t % _SKIP_PERIOD == 0:
            _skip_rounds(bands, t, before)
        if bits(_raise_ceilings(bands, before, value, price) > lead):
            home, place, lead = _challenge(bands, trial, t + 1, run, home, place, lead)
            bid = bands.bid[home, place]
        best[t + 1], leader[t] = lead - toll, bid
        if t >= leave.earliest and lead < leave.target - leave.ahead[t + 1]:
            return t + 1
    return len(leader)


@kernel
def last_switch(trial: Trial, toll: float, bid: float, end: int) -> int:
    """Return the best round at which to switch to this bid, if it is then kept until `end`.

    `trial.before` may stop early. No path earns more than `before[t] + toll` in the first t rounds.
    """
    start, most, earned = 0, -np.inf, 0.0
    for t in range(end - 1, -1, -1):
        earned += _reward(bid, trial.value[t], trial.price[t])
        if t < len(trial.before):
            if trial.before[t] + earned >= most:
                start, most = t, trial.before[t] + earned
            elif trial.before[t] + toll + earned < most:
                break
    return start


@kernel
def trace_switches(trial: Trial, toll: float, leader: Floats, ends: Integers) -> int:
    """Write where the stretches end, from the last to the first, after a pass with tolls. Return their number."""
    count, end = 0, len(leader)
    while end:
        ends[count], count, end = end, count + 1, last_switch(trial, toll, leader[end - 1], end)
    return count
