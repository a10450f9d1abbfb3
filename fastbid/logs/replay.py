"""Policies on a real log, with and without hints."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastbid import catalog
from fastbid.engine.resources import batch_memory, thread_count, threads_that_fit
from fastbid.errors import InputError
from fastbid.live.bidder import Bidder, require_seed
from fastbid.logs.comparison import labelled, unhinted_twins
from fastbid.logs.hints import hint_quality
from fastbid.logs.lift import block_sums, measure_lift
from fastbid.logs.log import Log
from fastbid.logs.read import read_log
from fastbid.logs.results import Columns, PolicyTotals, Totals, Traces
from fastbid.logs.results import Replay as Replay
from fastbid.oracles.base import Oracle
from fastbid.policies.base import Learner, Policy
from fastbid.rounds import Floats, Rounds
from fastbid_kernels.auction import TIE, settle_bids
from fastbid_kernels.pool import BID, REWARD, WIN

_FUNCTION_POINTS = 512


@dataclass
class _Run:
    learner: Learner
    blocks: Floats  # of reward
    wins: float
    value_won: float
    trace: Columns

    def totals(self, rounds: int, oracle_reward: float | None) -> Totals:
        reward = float(self.blocks.sum())
        return Totals(
            reward=reward,
            regret=None if oracle_reward is None else oracle_reward - reward,
            share_of_oracle=reward / oracle_reward if oracle_reward else None,
            win_rate=self.wins / rounds,
            spend=self.value_won - reward,
        )


@dataclass
class _Best:
    reward: float
    gap: float
    trace: Columns
    function: Columns


def replay(
    log: Any,
    policies: Any = None,
    *,
    oracle: str | None = "lipschitz",
    trace: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[float], object] = lambda share: None,
    **options: Any,
) -> Replay:
    """Play policies on a log, and again without hints those that use them.

    Args:
        log: what `read_log` returned; or what it takes, with its `options`.
        policies: one, a list, or a dictionary by label. Default: `auto`, the baselines and the paper's.
        trace: keep every round, at 24 bytes a round for each run.
        seed: of the sampled bids and the bootstrap. No total depends on it.
        progress: hears which share of the work was just done, from one thread at a time.
    """
    solver, threads = None if oracle is None else catalog.oracle_named(oracle), thread_count(threads)
    require_seed(seed)
    if not isinstance(log, Log):
        log = read_log(log, **options)
    elif options:
        raise InputError(f"this log has been read already: give {', '.join(options)} to read_log")
    chosen = labelled(policies, log.setting)
    twins = unhinted_twins(chosen, log.setting)
    played, best = _run_all(log, [*chosen.values(), *twins.values()], solver, trace, seed, threads, progress)
    runs, bare = dict(zip(chosen, played, strict=False)), dict(zip(twins, played[len(chosen) :], strict=True))

    oracle_reward = best.reward if best else None
    totals = {
        label: PolicyTotals(
            **asdict(run.totals(log.T, oracle_reward)),
            without_hints=bare[label].totals(log.T, oracle_reward) if label in bare else None,
            lift=measure_lift(run.blocks, bare[label].blocks, seed) if label in bare else None,
        )
        for label, run in runs.items()
    }
    shown = {"value": log.value, "price": log.price, "hint": log.hint, "sigma": log.sigma}
    traces = Traces(
        rounds={name: each for name, each in shown.items() if each is not None}
        | (best.trace if best else {}),
        oracle_function=best.function if best and oracle != "omniscient" else {},
        policies={label: run.trace for label, run in runs.items()},
        without_hints={label: run.trace for label, run in bare.items()},
    )

    def trained(label: str, seed: int | None) -> Bidder:
        return Bidder._after(log, chosen[label], runs[label].learner, totals[label].reward, seed)

    return Replay(
        source=log.source,
        options={name: list(each) if isinstance(each, tuple) else each for name, each in log.options.items()},
        seed=int(seed),
        rounds=log.T,
        skipped_rows=log.skipped,
        merged_rows=log.merged,
        scale=log.scale,
        winnable_share=float(np.mean(log.value >= log.price - TIE * log.scale)),
        distinct_prices=1 + int(np.count_nonzero(np.diff(np.sort(log.price)))),
        oracle=oracle,
        oracle_reward=oracle_reward,
        oracle_gap=best.gap if best else None,
        hints=hint_quality(log),
        policies=totals,
        winner=max(totals, key=lambda label: totals[label].reward),
        traces=traces if trace else None,
        _trained=trained,
    )


def _run_all(
    log: Log,
    policies: list[Policy],
    oracle: Oracle | None,
    trace: bool,
    seed: int,
    threads: int,
    progress: Callable[[float], object],
) -> tuple[list[_Run], _Best | None]:
    costs = [policy.cost(log.setting) for policy in policies]
    threads = threads_that_fit(
        threads,
        max(batch_memory(log.T, cost._replace(memory=0), 1) for cost in costs) + 8 * log.T,
        sum(cost.memory + trace * 24 * log.T for cost in costs),
        f"replaying {log.T:,} auctions",
        "use fewer policies or smaller grids" + ", or keep no traces" * trace,
    )
    work = math.fsum(cost.nanoseconds for cost in costs) * log.T
    stopped, lock = threading.Event(), threading.Lock()

    def run(index: int) -> _Run:
        def tick(rounds: int) -> None:
            if stopped.is_set():
                raise CancelledError
            with lock:
                progress(rounds * costs[index].nanoseconds / work if work else 0.0)

        return _run(log, policies[index], np.random.default_rng(seed) if trace else None, tick)

    with ThreadPoolExecutor(threads) as pool:
        try:
            best = pool.submit(_solve, log, oracle) if oracle else None
            longest_first = sorted(range(len(costs)), key=lambda index: -costs[index].nanoseconds)
            runs = {index: pool.submit(run, index) for index in longest_first}
            for done in wait(runs.values(), return_when=FIRST_EXCEPTION).done:
                done.result()
            return [runs[index].result() for index in range(len(costs))], best.result() if best else None
        finally:
            stopped.set()


def _run(log: Log, policy: Policy, random: np.random.Generator | None, tick: Callable[[int], None]) -> _Run:
    """Unlike `simulate`, this keeps the learner, for a live bidder, and each round's reward, for the lift."""
    tick(0)
    learner, reward = policy.learner(log.setting, 1), np.empty(log.T)
    trace = {"reward": reward, "win": np.empty(log.T), "bid": np.empty(log.T)} if random else {}
    start, wins, value_won = 0, 0.0, 0.0
    for drawn in log.chunks(range(1)):
        rounds, length = drawn.rounds, drawn.rounds.price.shape[1]
        outcome = learner.advance(rounds, random.random((1, length)) if random else None)[:, 0]
        span, start = slice(start, start + length), start + length
        reward[span] = outcome[REWARD] * log.scale
        wins, value_won = wins + outcome[WIN].sum(), value_won + (outcome[WIN] * log.value[span]).sum()
        if trace:
            trace["win"][span], trace["bid"][span] = outcome[WIN], outcome[BID] * log.scale
        tick(length)
    return _Run(learner, block_sums(reward), float(wins), float(value_won), trace)


def _solve(log: Log, oracle: Oracle) -> _Best:
    solution = oracle.solve(drawn.rounds for drawn in log.chunks(range(1)))

    def settled(value: Floats, price: Floats) -> tuple[Floats, Floats]:
        rounds = Rounds(value[None] / log.scale, price[None] / log.scale)
        bid, (reward, win) = solution.bids(rounds), np.empty((2, 1, len(value)))
        settle_bids(bid, rounds.value, rounds.price, reward, win)
        return bid[0] * log.scale, reward[0] * log.scale

    bid, reward = settled(log.value, log.price)
    values = np.unique(np.quantile(log.value, np.linspace(0, 1, _FUNCTION_POINTS), method="lower"))
    return _Best(
        reward=float(reward.sum()),
        gap=float(solution.upper[0] - solution.reward[0]) * log.scale,
        trace={"oracle_bid": bid, "oracle_reward": reward},
        function={"value": values, "bid": settled(values, np.zeros_like(values))[0]},
    )
