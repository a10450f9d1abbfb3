"""One table of cases: the rounds, fastbid's policy, the peers that play the same algorithm, and the target."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import fastbid
from benchmarks.baselines import hedge
from benchmarks.baselines.sew import jax_sew
from benchmarks.baselines.step_hedge import jax_step_hedge

SUPPORT = np.arange(1, 33) / 40
HEDGES = {None: fastbid.Hedge, "interval": fastbid.IntervalHedge, "point": fastbid.PointHedge}


@dataclass(frozen=True)
class Peer:
    """A peer's round costs the same early and late, so it is timed on the first `rounds` of `trials` trials."""

    play: Callable
    trials: int
    rounds: int


@dataclass(frozen=True)
class Case:
    name: str
    policy: fastbid.Policy
    peers: dict[str, Peer]
    target: float | None = None
    prices: str = "continuous"
    varying: bool = False
    trials: int = 1
    T: int = 50_000

    def rounds(self, trials, count):
        """Value, price, hint and σ. A trial's first rounds are the same for any `count`."""
        return tuple(
            np.array(each)
            for each in zip(*(self._trial(trial, count) for trial in range(trials)), strict=True)
        )

    def _trial(self, trial, count):
        prices, values, errors = np.random.default_rng(trial).spawn(3)
        price = {
            "continuous": lambda: prices.beta(2, 5, count),
            "two": lambda: prices.choice([0.2, 0.3], count),
            "support": lambda: SUPPORT[np.minimum(prices.beta(2, 5, count) * 40, 31).astype(int)],
        }[self.prices]()
        # Hints so coarse that the grid stays in play: a hint expert far ahead would make the rounds cheaper.
        hint = np.clip(price + errors.normal(0, 0.2, count), 0, 1)
        return values.random(count) if self.varying else np.ones(count), price, hint, np.full(count, 0.2)


def _hedge(name, grid, target=None, hints=None, rate="anytime", **options):
    def peer(play, trials, work):
        rounds = min(options.get("T", 20_000), max(4, work // (grid * trials)))
        return Peer(
            functools.partial(play, grid=grid, hints=hints, adaptive=rate == "adaptive"), trials, rounds
        )

    peers = {
        "JAX": peer(hedge.jax_scan, 1, 2**25),
        "JAX vmap": peer(hedge.jax_vmap, 16, 2**25),
        "NumPy": peer(hedge.numpy_loop, 1, min(2**23, 2000 * grid)),
        "Numba": peer(hedge.numba_loop, 1, 2**23),
        "noregret": peer(hedge.noregret_loop, 1, min(2**22, 1000 * grid)),
    }
    if rate == "adaptive":
        del peers["noregret"]
    if grid > 10**6:
        peers = {}
    return Case(name, HEDGES[hints](grid=grid, rate=rate), peers, target, **options)


def _one_sequence(play, rounds):
    return {"JAX": Peer(lambda value, price, *_: np.array([play(value[0], price[0])]), 1, rounds)}


CASES = [
    *(
        _hedge(f"{policy.__name__}, {grid:,} experts", grid, target, hints)
        for grid, target in ((4096, 40), (65536, 200))
        for hints, policy in HEDGES.items()
    ),
    _hedge("Hedge, 256 experts, 16 trials", 256, 4, trials=16, T=20_000),
    _hedge("two prices, 4,096 experts", 4096, 300, prices="two", T=10**6),
    _hedge("two prices, 65,536 experts", 65536, 1500, prices="two", T=10**6),
    _hedge("two prices, 10^7 experts", 10**7, prices="two", T=10**6),
    _hedge("varying values, 4,096 experts", 4096, 15, varying=True),
    _hedge("adaptive rate, 4,096 experts", 4096, 15, rate="adaptive"),
    Case(
        "SEW, T = 65,536",
        fastbid.SEW(levels=8),
        _one_sequence(functools.partial(jax_sew, levels=8), 16_384),
        5,
        varying=True,
        T=65_536,
    ),
    Case(
        "StepHedge, 64 bins, 32 prices",
        fastbid.StepHedge(support=SUPPORT.tolist(), bins=64, hints=False),
        _one_sequence(functools.partial(jax_step_hedge, support=SUPPORT, bins=64), 2000),
        5,
        prices="support",
        varying=True,
    ),
]
