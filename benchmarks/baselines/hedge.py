"""Exponential weights over a bid grid in JAX, NumPy, plain Numba and noregret.

Each takes `(trials, T)` arrays and returns each trial's total reward. `hints` is None, "interval" or "point".
"""

import functools
import math

import jax
import jax.numpy as jnp
import numba
import numpy as np
from noregret.regret_minimizers import MultiplicativeWeightsUpdate

jax.config.update("jax_enable_x64", True)


def _expert_count(grid, hints):
    return {None: grid, "interval": grid + 1, "point": 2 * grid}[hints]


def _rewards(xp, rungs, hints, value, price, hint, sigma):
    bids = rungs
    if hints:
        above = hint + (rungs if hints == "point" else xp.atleast_1d(sigma ** (2 / 3)))
        bids = xp.concatenate([rungs, above])
    return xp.where(bids >= price - 1e-12, xp.maximum(value - bids, 0.0), 0.0)


@functools.partial(jax.jit, static_argnames=("grid", "hints", "adaptive", "vmap"))
def _jax_trials(rounds, grid, hints, adaptive, vmap):
    rungs, count = jnp.arange(grid) / grid, _expert_count(grid, hints)

    def step(carry, inputs):
        cumulative, gaps, total = carry
        t, *auction = inputs
        rate = math.log(count) / (1 + gaps) if adaptive else jnp.minimum(0.25, jnp.sqrt(math.log(count) / t))
        reward = _rewards(jnp, rungs, hints, *auction)
        exponent = rate * (cumulative - cumulative.max())
        weights = jnp.exp(exponent)
        mass = weights.sum()
        expected = (weights * reward).sum() / mass
        if adaptive:
            gaps += jnp.log((weights * jnp.exp(rate * reward)).sum() / mass) / rate - expected
        return (cumulative + reward, gaps, total + expected), None

    def trial(auctions):
        clock = jnp.arange(1.0, len(auctions[0]) + 1)
        return jax.lax.scan(step, (jnp.zeros(count), 0.0, 0.0), (clock, *auctions))[0][2]

    return jax.vmap(trial)(rounds) if vmap else jax.lax.map(trial, rounds)


def jax_scan(*rounds, grid, hints, adaptive):
    return np.asarray(_jax_trials(rounds, grid, hints, adaptive, vmap=False))


def jax_vmap(*rounds, grid, hints, adaptive):
    return np.asarray(_jax_trials(rounds, grid, hints, adaptive, vmap=True))


class NumpyHedge:
    def __init__(self, grid, hints=None, adaptive=False):
        self.rungs, self.hints, self.adaptive = np.arange(grid) / grid, hints, adaptive
        self.cumulative = np.zeros(_expert_count(grid, hints))
        self.t, self.gaps = 1, 0.0

    def weights(self):
        log_count = math.log(len(self.cumulative))
        self.rate = log_count / (1 + self.gaps) if self.adaptive else min(0.25, math.sqrt(log_count / self.t))
        weights = np.exp(self.rate * (self.cumulative - self.cumulative.max()))
        return weights / weights.sum()

    def learn(self, chances, *auction):
        reward = _rewards(np, self.rungs, self.hints, *auction)
        expected = chances @ reward
        if self.adaptive:
            self.gaps += math.log(chances @ np.exp(self.rate * reward)) / self.rate - expected
        self.cumulative += reward
        self.t += 1
        return expected


def numpy_loop(*rounds, grid, hints, adaptive):
    def trial(*auctions):
        hedge = NumpyHedge(grid, hints, adaptive)
        return sum(hedge.learn(hedge.weights(), *auction) for auction in zip(*auctions, strict=True))

    return np.array(list(map(trial, *rounds)))


@numba.njit(fastmath=True, error_model="numpy")
def _numba_trial(value, price, hint, sigma, grid, count, adaptive):
    bids, cumulative = np.zeros(count), np.zeros(count)
    bids[:grid] = np.arange(grid) / grid
    total = gaps = top = 0.0
    for t in range(len(price)):
        if count == grid + 1:
            bids[grid] = hint[t] + sigma[t] ** (2 / 3)
        elif count > grid:
            for i in range(grid):
                bids[grid + i] = hint[t] + bids[i]
        rate = math.log(count) / (1 + gaps) if adaptive else min(0.25, math.sqrt(math.log(count) / (t + 1)))
        mass = earned = after = new_top = 0.0
        for i in range(count):
            weight = math.exp(rate * (cumulative[i] - top))
            reward = max(value[t] - bids[i], 0.0) if bids[i] >= price[t] - 1e-12 else 0.0
            mass += weight
            earned += weight * reward
            if adaptive:
                after += weight * math.exp(rate * reward)
            cumulative[i] += reward
            new_top = max(new_top, cumulative[i])
        top = new_top
        total += earned / mass
        if adaptive:
            gaps += math.log(after / mass) / rate - earned / mass
    return total


def numba_loop(*rounds, grid, hints, adaptive):
    count = _expert_count(grid, hints)
    return np.array([_numba_trial(*trial, grid, count, adaptive) for trial in zip(*rounds, strict=True)])


def noregret_loop(*rounds, grid, hints, adaptive):
    """noregret has no rate of its own beyond a constant, so the anytime rate is set on it each round."""
    assert not adaptive
    rungs, count = np.arange(grid) / grid, _expert_count(grid, hints)

    def trial(*auctions):
        learner, total = MultiplicativeWeightsUpdate(count, 0.25, is_time_symmetric=True), 0.0
        for t, auction in enumerate(zip(*auctions, strict=True), start=1):
            learner.learning_rate = min(0.25, math.sqrt(math.log(count) / t))
            reward = _rewards(np, rungs, hints, *auction)
            total += learner.next_strategy() @ reward
            learner.observe_utility(reward)
        return total

    return np.array(list(map(trial, *rounds)))
