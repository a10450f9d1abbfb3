"""The hint forecaster, read literally: a list of prices for every context."""

from collections import defaultdict

import numpy as np

WINDOW = 127


def forecast(context, price):
    """Each round's hint and sigma. `context` is `(rounds, columns)`."""
    prices, squared_error = defaultdict(list), defaultdict(float)
    hints, sigmas = np.zeros(len(price)), np.zeros(len(price))
    for t, labels in enumerate(context):
        hint = variance = 0.0
        for depth in range(len(labels) + 1):
            key = tuple(labels[:depth])
            latest = sorted(prices[key][-WINDOW:])
            if latest:
                hint, share = latest[len(latest) // 2], 1 / len(latest)
                variance = (1 - share) * squared_error[key] + share * variance if key else squared_error[key]
                squared_error[key] = (1 - share) * squared_error[key] + share * (hint - price[t]) ** 2
            prices[key].append(price[t])
        hints[t], sigmas[t] = hint, np.sqrt(variance)
    return hints, sigmas
