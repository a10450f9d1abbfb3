"""The six minimax rates, with `S = T^(1/(q+1))·L^(q/(q+1))`.

                       interval hints        point hints
v ≡ 1                  √S                    (TL)^(1/4)
varying v              min(S, √T)            √T
varying v, K prices    min(√(SK), S, √T)     min(√T, √(K·√(LT)))
"""

import math

from fastbid.rounds import Setting


def minimax_rate(setting: Setting, *, constant_value: bool) -> float:
    """Up to constants and logarithms. The theorems hold for `1 ≤ L ≤ T`; without hints the rate is √T."""
    T, L, q = setting.T or 1, setting.L or 0.0, setting.q or 2.0
    prices = 1 if constant_value else setting.K or math.inf
    if setting.hint is None:
        return math.sqrt(T)
    if L == 0:
        return 0.0
    if setting.hint == "point":
        return min(math.sqrt(T), math.sqrt(prices * math.sqrt(L * T)))
    S = T ** (1 / (q + 1)) * L ** (q / (q + 1))
    return min(math.sqrt(S * prices), math.inf if constant_value else S, math.sqrt(T))
