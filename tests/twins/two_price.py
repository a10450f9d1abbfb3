"""The two-price instance's floor and Bayes bidder as the formulas read."""

import math

import numpy as np
from scipy.stats import binom


def blocks(T, n, epsilon, gap):
    for j in range(n):
        value, low, rounds = 0.5 + (j + 1) / (2 * n), j / (4 * n), len(range(j, T, n))
        gamma = min(1, gap / math.sqrt(rounds * epsilon))
        yield low, rounds, gamma, epsilon * (1 + gamma) / (value - low), epsilon * (1 - gamma) / (value - low)


def floor(T, n, epsilon, gap):
    total = 0.0
    for _, rounds, gamma, plus, minus in blocks(T, n, epsilon, gap):
        k, t = np.arange(rounds), np.arange(rounds)[:, None]
        total += epsilon * gamma * np.minimum(binom.pmf(k, t, plus), binom.pmf(k, t, minus)).sum() / 2
    return total


def bayes_reward(value, price, n, epsilon, gap):
    total = 0.0
    for j, (low, _, _, plus, minus) in enumerate(blocks(len(price), n, epsilon, gap)):
        k = 0
        for t, (v, m) in enumerate(zip(value[j::n], price[j::n], strict=True)):
            high = (
                k > 0
                if minus == 0
                else k * math.log(plus / minus) > (t - k) * math.log((1 - minus) / (1 - plus))
            )
            bid = low + epsilon * high
            total += (v - bid) * (bid >= m - 1e-12)
            k += m > low
    return total
