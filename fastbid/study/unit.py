"""A unit of work: some trials of one cell. Threads, other machines and regenerated traces all run these."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastbid.engine.play import play
from fastbid.engine.recording import CURVE_POINTS, Trace, Tracing, trace_length
from fastbid.instances.base import Seeded
from fastbid.oracles.base import Oracle
from fastbid.policies.base import Policy
from fastbid.rounds import Integers
from fastbid.store.records import CURVES, MEASURES, TOTALS, Records

# What a unit costs beside its rounds: setting up, and each trial's generator and row.
UNIT_SECONDS, TRIAL_SECONDS = 1e-3, 2e-5
# Sampling a round's bid, and writing its row twice.
TRACED_ROUND_NANOSECONDS = 500.0


@dataclass(frozen=True)
class Unit:
    cell: int
    source: Seeded
    policies: dict[int, Policy]  # resolved, by key
    oracle: Oracle | None
    trials: range
    traces: str
    seconds: float  # an estimate

    @property
    def rounds(self) -> int:
        return self.source.instance.T * len(self.trials) * len(self.policies)


def traced_trials(traces: str, trials: range) -> range:
    """Those that a study records, which come first."""
    return trials[: {"all": len(trials), "first": int(0 in trials), "none": 0}[traces]]


def wanted_trace(traces: str, T: int, trials: range) -> Integers:
    """How many rounds of each trial a study records."""
    lengths = np.zeros(len(trials), np.int64)
    lengths[: len(traced_trials(traces, trials))] = trace_length(T, whole=traces == "all")
    return lengths


def _grid(policy: Policy) -> float:
    """The fit warns of a coarse grid. A user's own `grid` may be anything."""
    grid = getattr(policy, "grid", None)
    return grid if isinstance(grid, int) else np.nan


def run_unit(
    unit: Unit, folder: Path | None = None, tick: Callable[[float], None] = lambda share: None
) -> Records:
    """Long traces wait in `folder`."""
    shape = len(unit.policies), len(unit.trials)
    totals, curves = np.zeros(shape, TOTALS), np.empty((len(CURVES), *shape, CURVE_POINTS))
    totals["cell"], totals["trial"] = unit.cell, unit.trials
    totals["policy"] = [[key] for key in unit.policies]
    totals["trace_length"] = lengths = wanted_trace(unit.traces, unit.source.instance.T, unit.trials)
    totals["trace_start"] = starts = totals["trace_length"].cumsum().reshape(shape) - lengths
    records = Records(totals.reshape(-1), curves.reshape(len(CURVES), -1, CURVE_POINTS), folder)

    def write(policy: int, trial: int, first_row: int, rows: Trace) -> None:
        records.write_trace(int(starts[policy, unit.trials.index(trial)]) + first_row, rows)

    traced = traced_trials(unit.traces, unit.trials)
    tracing = Tracing(traced, unit.traces == "all", unit.source.key, write) if traced else None
    policies = list(unit.policies.values())
    played = play(unit.source, unit.trials, policies, unit.oracle, tracing=tracing, sum_sigma=True, tick=tick)

    curves[0] = [earned.curve.points for earned in played.policies]
    curves[1] = played.oracle.points - curves[0]
    reward = curves[0, :, :, -1]
    measured = played.sums | {
        "reward": reward,
        "oracle_reward": played.oracle_reward,
        "regret": played.oracle_reward - reward,
        "oracle_gap": played.oracle_gap,
        "win_rate": np.array([earned.wins for earned in played.policies]) / unit.source.instance.T,
        "spend": np.array([earned.spend for earned in played.policies]),
        "grid": np.array([[_grid(policy)] for policy in policies]),
    }
    measured |= {
        name: played.sums[name] - reward for name in ("pseudo_regret", "paired_regret") if name in played.sums
    }
    for name in MEASURES:
        totals[name] = measured.get(name, np.nan)
    return records
