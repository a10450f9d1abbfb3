"""Exponential weights over one structured family of experts and any number of columns.

A column is a single expert, given by its bids, or a whole policy, given by its outcome. A family, such as a
ladder, has too many experts to list, and answers through the functions that `pool_loop` takes.

Cumulative rewards are kept as *scores*: after each round the same amount, `reference`, is taken off every
expert, which changes no probability and keeps the leaders near 0, where float64 is finest.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastbid_kernels.auction import clip, settle
from fastbid_kernels.jit import Floats, Record, inline, variable
from fastbid_kernels.outcome import BID, RATE, REWARD, WIN
from fastbid_kernels.simd.exp import exp
from fastbid_kernels.simd.instructions import get
from fastbid_kernels.simd.lanes import WIDTH, bits, largest, load, maximum, splat, store, total

# The score of padding: it has no weight, and arithmetic on it stays finite.
ABSENT = -1e150
# A column whose exponent is below this changes no sum of weights in float64.
_NEGLIGIBLE = -40.0
# Kinds of rate. A GIVEN rate is read from the schedule; a HINTED one reads σ^a from it.
FIXED, ANYTIME, HINTED, ADAPTIVE, GIVEN = range(5)
RATE_CAP = 0.25
# A trial's scalars. `rate_sum` is the sum in the denominator of a named rate.
POOL_STATE = np.dtype([("played", "i8"), ("rate_kind", "i8"), ("rate_sum", "f8"), ("fixed_rate", "f8")])


class PoolRounds(NamedTuple):
    """The rounds of one call, and the columns that play them. An input that is not in use is empty."""

    value: Floats  # (trials, rounds), as are the next four
    price: Floats
    hint: Floats
    schedule: Floats
    draw: Floats  # a uniform number where a bid is wanted, negative elsewhere
    experts: Floats  # (trials, rounds, experts): bids
    members: Floats  # (members, 4, trials, rounds): outcomes
    columns: Floats  # (trials, 4 · padded): scores, then the present round's rewards, wins and weights
    outcome: Floats  # (4, trials, rounds), filled here
    first: int  # how many rounds each trial had played before this chunk
    learning: bool  # False asks for the bid of one round, and changes no score


@inline
def column_count(chunk: PoolRounds) -> int:
    return chunk.experts.shape[2] + len(chunk.members)


@inline
def learning_rate(state: Record, log_size: float, scheduled: float) -> tuple[float, float]:
    """Return this round's rate, and `rate_sum` with this round counted."""
    kind, rate_sum = state.rate_kind, state.rate_sum
    if kind == ADAPTIVE:
        return log_size / (1.0 + rate_sum), rate_sum
    if kind == FIXED:
        return state.fixed_rate, rate_sum
    if kind == GIVEN:
        return scheduled, rate_sum
    rate_sum += scheduled if kind == HINTED else 1.0
    return min(RATE_CAP, math.sqrt(log_size / rate_sum)), rate_sum


@inline
def _gather_columns(columns: Floats, padded: int, chunk: PoolRounds, trial: int, t: int) -> None:
    rewards, wins, experts = padded, 2 * padded, chunk.experts.shape[2]
    value, price = chunk.value[trial, t], chunk.price[trial, t]
    for i in range(experts):
        columns[rewards + i], columns[wins + i] = settle(chunk.experts[trial, t, i], value, price)
    for i in range(len(chunk.members)):
        columns[rewards + experts + i] = chunk.members[i, REWARD, trial, t]
        columns[wins + experts + i] = chunk.members[i, WIN, trial, t]


@inline
def best_column(columns: Floats, padded: int) -> float:
    best = splat(ABSENT)
    for at in range(0, padded, WIDTH):
        best = maximum(best, load(columns, at))
    return largest(best)


@inline
def _weigh_columns(columns: Floats, padded: int, rate: float, reference: float) -> tuple[float, float, float]:
    mass = reward = win = splat(0.0)
    for at in range(0, padded, WIDTH):
        exponent = rate * (load(columns, at) - reference)
        if not bits(exponent > _NEGLIGIBLE):
            store(columns, at + 3 * padded, splat(0.0))
            continue
        weight = exp(exponent)
        store(columns, at + 3 * padded, weight)
        mass += weight
        reward += weight * load(columns, at + padded)
        win += weight * load(columns, at + 2 * padded)
    return total(mass), total(reward), total(win)


@inline
def column_bid(chunk: PoolRounds, trial: int, t: int, column: int) -> float:
    member = column - chunk.experts.shape[2]
    return chunk.experts[trial, t, column] if member < 0 else chunk.members[member, BID, trial, t]


@inline
def pick_weighted(weights: Floats, first: int, stride: int, count: int, target: float) -> int:
    """Return the number of the expert at which the running sum of weights passes `target`."""
    chosen = 0
    for i in range(count):
        weight = get(weights, first + i * stride)
        if weight > 0.0 and target >= 0.0:
            chosen = i
        target -= weight
    return chosen


def pool_loop(
    *,
    begin: Callable[..., float],
    see_round: Callable[..., bool],
    weigh: Callable[..., tuple[float, float, float, float]],
    pick: Callable[..., float],
    learn: Callable[..., None],
    reweigh: Callable[..., tuple[float, float]],
) -> Callable[[Any, Record, PoolRounds, int], bool]:
    """Return the loop over one trial's rounds, compiled for a family that has these functions.

    With `weight = exp(rate · (score − reference))`, a round calls, in this order:

    - `begin(family, columns)` returns `ln max(n, 2)` with that many columns counted.
    - `see_round(family, value, price, hint, learning)` notes the round. It returns False, with no score changed,
      if the family needs more room; the loop then returns False, and a later call goes on from that round.
    - `weigh(family, rate, rival)` picks a `reference ≥ rival`, at which no weight overflows and the pool's
      total weight is about 1 or more, and returns it with the sums of weight, weight·reward and weight·win.
    - `pick(family, rate, reference, target)` is the bid at which the running sum of weights passes `target`.
      It changes nothing, so that a trace changes no result.
    - `learn(family, rate, reference)` adds `reward − reference` to every score.
    - `reweigh(family, rate, rival)`, for the adaptive rate, returns the new reference and sum of weights.
    """

    @inline
    def play(family: Any, state: Record, chunk: PoolRounds, trial: int) -> bool:
        columns, outcome = chunk.columns[trial], chunk.outcome
        count, padded = column_count(chunk), len(columns) // 4
        rival = best_column(columns, padded)
        for t in range(state.played - chunk.first, chunk.value.shape[1]):
            scheduled = chunk.schedule[trial, t] if chunk.schedule.size else 0.0
            rate, rate_sum = learning_rate(state, begin(family, count), scheduled)
            value = chunk.value[trial, t]
            hint = chunk.hint[trial, t] if chunk.hint.size else 0.0
            if not see_round(family, value, chunk.price[trial, t], hint, chunk.learning):
                return False
            if count:
                _gather_columns(columns, padded, chunk, trial, t)
            reference, family_mass, reward, win = weigh(family, rate, rival)
            mass = family_mass
            if count:
                column_mass, column_reward, column_win = _weigh_columns(columns, padded, rate, reference)
                mass, reward, win = mass + column_mass, reward + column_reward, win + column_win
            share = 1.0 / mass
            reward *= share
            outcome[REWARD, trial, t], outcome[WIN, trial, t] = reward, win * share
            outcome[RATE, trial, t] = rate

            if chunk.draw.size and chunk.draw[trial, t] >= 0.0:
                target = chunk.draw[trial, t] * mass
                if target < family_mass or family_mass == mass:
                    bid = pick(family, rate, reference, target)
                else:
                    chosen = pick_weighted(columns, 3 * padded, variable(1), count, target - family_mass)
                    bid = column_bid(chunk, trial, t, chosen)
                outcome[BID, trial, t] = clip(bid, value)
            if not chunk.learning:
                break

            learn(family, rate, reference)
            if count:
                for at in range(0, padded, WIDTH):
                    store(columns, at, load(columns, at) - reference + load(columns, at + padded))
                rival = best_column(columns, padded)
            if state.rate_kind == ADAPTIVE:
                rise, mass = reweigh(family, rate, rival)
                if count:
                    mass += _weigh_columns(columns, padded, rate, rise)[0]
                rate_sum += rise - reward + math.log(mass * share) / rate
            state.rate_sum = rate_sum
            state.played += 1
        return True

    return play
