"""Exponential weights as the formulas read: every expert, every round."""

import math

import numpy as np


def settle(bids, value, price):
    bids = np.clip(bids, 0, value)
    won = bids >= price - 1e-12
    return (value - bids) * won, won


def named_rate(name, t, n, spread, gaps):
    log_n = math.log(max(n, 2))
    return {
        "anytime": min(0.25, math.sqrt(log_n / t)),
        "hinted": min(0.25, math.sqrt(log_n / spread)) if spread else 0.25,
        "adaptive": log_n / (1 + gaps),
    }[name]


def exponential_weights(rounds, rate, margins=None):
    """Expected reward, chance to win and rate in each round. `rounds` yields each expert's (reward, win)."""
    cumulative, gaps, spread, rows = 0, 0.0, 0.0, []
    for t, (reward, win) in enumerate(rounds, start=1):
        cumulative = cumulative + np.zeros(len(reward))
        spread += 0 if margins is None else margins[t - 1]
        if isinstance(rate, str):
            eta = named_rate(rate, t, len(reward), spread, gaps)
        else:
            eta = rate(t, len(reward), spread) if callable(rate) else rate
        exponent = eta * (cumulative - cumulative.max())
        weights = np.exp(exponent)
        p = weights / weights.sum()
        expected = (p * reward).sum()
        if rate == "adaptive":
            after = exponent + eta * reward
            gaps += (
                after.max() + math.log(np.exp(after - after.max()).sum() / weights.sum())
            ) / eta - expected
        cumulative = cumulative + reward
        rows.append((expected, (p * win).sum(), eta))
    return np.array(rows).T


def ladder_policy(name, value, price, hint=None, sigma=None, *, grid, rate, q=2.0, extra=None):
    rungs = np.arange(grid) / grid
    margins = None if sigma is None else sigma ** (q / (q + 1))
    hint = None if hint is None else np.clip(hint, 0, 1)

    def bids(t):
        own = {
            "hedge": lambda: [rungs],
            "interval-hedge": lambda: [rungs, [hint[t] + margins[t]]],
            "point-hedge": lambda: [rungs, hint[t] + rungs],
            "linear-shading": lambda: [value[t] * rungs],
        }[name]()
        return np.concatenate([*own, np.atleast_1d(extra(value[t], hint[t], sigma[t])) if extra else []])

    return exponential_weights(
        (settle(bids(t), value[t], price[t]) for t in range(len(price))), rate, margins
    )
