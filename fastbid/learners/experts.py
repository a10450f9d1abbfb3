"""Single experts: bids that follow from a round's value, hint and σ alone."""

import math
from collections.abc import Callable

import numpy as np

from fastbid.rounds import Floats, Rounds, Setting
from fastbid_kernels.sums import raise_sigmas

# From rounds to bids, `(trials, rounds, experts)`, not yet clipped.
Experts = Callable[[Rounds], Floats]

# Without a horizon, point hints get the experts of this many rounds.
_OPEN_HORIZON = 2**20


def margins(sigma: Floats, q: float) -> Floats:
    """`σ^(q/(q+1))`."""
    margin = np.empty_like(sigma)
    raise_sigmas(sigma, q / (q + 1), margin)
    return margin


def point_offsets(setting: Setting) -> Floats:
    """Return how far above a point hint each of its experts bids."""
    halvings = math.ceil(math.log2(setting.T or _OPEN_HORIZON))
    return np.concatenate([[0.0], 0.5 ** np.arange(1, halvings + 1)])


def count_hint_experts(setting: Setting) -> int:
    if setting.hint == "point":
        return len(point_offsets(setting))
    return int(setting.hint == "interval")


def hint_experts(setting: Setting, q: float) -> list[Experts]:
    """`h + σ^a` for interval hints; `h` and `h + 2^−k`, `k = 1…⌈log₂ T⌉`, for point hints; else none."""
    offsets = point_offsets(setting)

    def above_hint(rounds: Rounds) -> Floats:
        assert rounds.hint is not None
        if rounds.sigma is None:
            return rounds.hint[..., None] + offsets
        bids = margins(rounds.sigma, q)
        bids += rounds.hint
        return bids[..., None]

    return [above_hint] if setting.hint else []


def _bare_hint(rounds: Rounds) -> Floats:
    assert rounds.hint is not None
    return rounds.hint[..., None]


def split_hint_experts(setting: Setting, q: float) -> tuple[list[Experts], Floats]:
    """Return the lowest hint expert, and how much more each one bids. Listing all their bids would be slow."""
    if setting.hint == "point":
        return [_bare_hint], point_offsets(setting)
    experts = hint_experts(setting, q)
    return experts, np.zeros(len(experts))
