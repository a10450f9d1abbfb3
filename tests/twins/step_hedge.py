"""StepHedge twice: by listing every step function, and by its sums in the log domain."""

import functools
import itertools
import math

import numpy as np

from tests.twins.pool import named_rate, settle
from tests.twins.sew import value_bin

log_sum = np.logaddexp.reduce


@functools.cache
def _functions(bins, bids):
    return np.array(list(itertools.combinations_with_replacement(range(bids), bins)))


def by_listing(log_weights, number):
    """The log of the total weight of the functions that make each bid in this bin."""
    bins, bids = log_weights.shape
    functions = _functions(bins, bids)
    each = log_weights[np.arange(bins), functions].sum(axis=1)
    return np.array([log_sum(each[functions[:, number] == k]) for k in range(bids)])


def by_sums(log_weights, number):
    forward = backward = np.zeros(log_weights.shape[1])
    for row in log_weights[:number]:
        forward = np.logaddexp.accumulate(forward + row)
    for row in log_weights[:number:-1]:
        backward = np.logaddexp.accumulate((backward + row)[::-1])[::-1]
    return forward + log_weights[number] + backward


def hint_bids(T, hint, sigma, q):
    """`(T, experts)`."""
    if hint is None:
        return np.zeros((T, 0))
    if sigma is not None:
        return (hint + sigma ** (q / (q + 1)))[:, None]
    return hint[:, None] + [0, *(2.0**-k for k in range(1, math.ceil(math.log2(T)) + 1))]


def _rate(rate, t, n, spread, gaps):
    if not isinstance(rate, str):
        return rate
    eta = named_rate(rate, t, n, spread, gaps)
    return 2 ** (math.floor(8 * math.log2(eta)) / 8)


def step_hedge(
    value,
    price,
    hint=None,
    sigma=None,
    *,
    bins,
    support=None,
    max_support=64,
    rate="adaptive",
    hints=True,
    q=2,
    method=by_sums,
):
    """Expected reward, chance to win and rate in each round."""
    learning, bids = support is None, np.array(sorted({0, *(support or [])}), float)
    experts = hint_bids(len(price), hint if hints else None, sigma, q)
    spread = np.cumsum(np.zeros(len(price)) if sigma is None else sigma ** (q / (q + 1)))
    numbers = [value_bin(v, bins) for v in value]
    scores, expert_scores, gaps, rows = np.zeros((bins, len(bids))), np.zeros(experts.shape[1]), 0.0, []
    for t, (v, m) in enumerate(zip(value, price, strict=True)):
        eta = _rate(rate, t + 1, math.comb(bins + len(bids) - 1, bins) + len(expert_scores), spread[t], gaps)
        log_p = np.concatenate([method(eta * scores, numbers[t]), eta * expert_scores])
        log_p -= log_p.max()
        log_p -= log_sum(log_p)
        reward, win = settle(np.concatenate([bids, experts[t]]), v, m)
        expected = np.exp(log_p) @ reward
        rows.append((expected, np.exp(log_p) @ win, eta))
        gaps += log_sum(log_p + eta * reward) / eta - expected
        scores[numbers[t]] += reward[: len(bids)]
        expert_scores += reward[len(bids) :]
        if learning and np.abs(bids - m).min() > 1e-12:
            learning = len(bids) <= max_support
            bids = np.sort([*bids, m]) if learning else np.arange(max_support) / max_support
            scores = np.zeros((bins, len(bids)))
            for past in range(t + 1):
                scores[numbers[past]] += settle(bids, value[past], price[past])[0]
    return np.array(rows).T
