"""Empirical, read literally: lists of remembered prices, and every candidate tried against each."""

import math

import numpy as np

TIE = 1e-12


def remember(price, candidates, max_support):
    """What stands for this price from now on. It may join the candidates."""
    above = min((each for each in candidates if each >= price - TIE), default=math.inf)
    if above <= price + TIE:
        return above
    if len(candidates) > max_support:
        rung = max(math.ceil(64 * math.log2(price - TIE)), -64 * 20)
        price = 2 ** (rung / 64) if rung <= 64 * 20 else math.inf
        if above <= price + TIE:
            return above
    candidates.append(price)
    return price


def empirical_bids(value, price, context=None, max_support=512):
    """The bid of each round. `context` is `(rounds, columns)`."""
    context = np.zeros((len(price), 0)) if context is None else context
    candidates, seen, bids = [0.0], np.empty(len(price)), np.empty(len(price))
    for t in range(len(price)):
        options = np.sort(candidates)
        beats = options[:, None] >= seen[:t]
        chance = beats.sum(axis=1) / max(t, 1)
        for depth in range(1, context.shape[1] + 1):
            alike = (context[:t, :depth] == context[t, :depth]).all(axis=1)
            chance = (beats[:, alike].sum(axis=1) + chance) / (alike.sum() + 1)
        gain = (value[t] - options) * chance
        bids[t] = options[np.argmax(gain >= gain.max() - TIE * value[t])]
        seen[t] = remember(price[t], candidates, max_support)
    return bids


def empirical_rewards(value, price, context=None, max_support=512):
    bids = empirical_bids(value, price, context, max_support)
    return (value - bids) * (bids >= price - TIE)
