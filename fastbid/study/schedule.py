"""What is left to compute, cut into tasks, and what that will need."""

import itertools
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fastbid.engine.recording import CURVE_POINTS, TRACE
from fastbid.engine.resources import batch_memory, batch_size, combined, size_text, threads_that_fit
from fastbid.errors import InputError
from fastbid.store.contents import Contents, in_shard
from fastbid.store.records import CURVES, TOTALS, Totals
from fastbid.study.plan import PlannedCell, study_oracle
from fastbid.study.study import Study, cell_text
from fastbid.study.unit import TRIAL_SECONDS, UNIT_SECONDS, Unit, wanted_trace

ROW_BYTES = TOTALS.itemsize + len(CURVES) * CURVE_POINTS * 8
# Tasks are about this long where trials allow: little is lost to a kill, and little to handing them out.
_TASK_SECONDS = 0.2
_TASKS_PER_THREAD = 8

Task = list[Unit]


@dataclass(frozen=True)
class Stretch:
    """Trials of one cell that lack the same policies."""

    cell: PlannedCell
    labels: list[str]
    trials: range
    trace_rows: int

    @property
    def trial_seconds(self) -> float:
        nanoseconds = self.cell.shared_cost.nanoseconds + sum(
            self.cell.costs[label].nanoseconds for label in self.labels
        )
        return 1e-9 * nanoseconds * self.cell.instance.T + TRIAL_SECONDS

    @property
    def seconds(self) -> float:
        return self.trial_seconds * len(self.trials) + UNIT_SECONDS * len(self.labels)

    @property
    def rows(self) -> int:
        return len(self.trials) * len(self.labels)


def refuse_too_many_rows(study: Study, cells: list[PlannedCell]) -> None:
    rows = study.trials * len(cells) * len(study.policies)
    threads_that_fit(1, 2.0 * ROW_BYTES * rows, 0, f"a study of {rows:,} rows", "use fewer trials or cells")


def missing_stretches(
    study: Study, cells: list[PlannedCell], contents: Contents, stored: Totals
) -> list[Stretch]:
    """`stored` is in order of its cells."""
    stretches, stored_cells, labels = [], stored["cell"].copy(), list(study.policies)
    every, step = np.arange(study.trials), contents.shard[1] if contents.shard else 1
    for cell in cells:
        trials = every[in_shard(cell.key, every, contents.shard)]
        wanted = wanted_trace(study.traces, cell.instance.T, every)
        lacking = np.ones((study.trials, len(labels)), bool)
        rows = stored[stored_cells.searchsorted(cell.key) : stored_cells.searchsorted(cell.key, "right")]
        for column, label in enumerate(labels if len(rows) else []):
            done = rows[(rows["policy"] == contents.policies[label].key) & (rows["trial"] < study.trials)]
            lacking[done["trial"], column] = done["trace_length"] < wanted[done["trial"]]
        lacking = lacking[trials]
        changes = np.flatnonzero((lacking[1:] != lacking[:-1]).any(axis=1)) + 1
        for first, end in itertools.pairwise([0, *changes, len(trials)] if len(trials) else []):
            if lacked := list(itertools.compress(labels, lacking[first])):
                run = range(int(trials[first]), int(trials[end - 1]) + 1, step)
                stretches.append(
                    Stretch(cell, lacked, run, int(wanted[trials[first:end]].sum()) * len(lacked))
                )
    return stretches


@dataclass(frozen=True)
class Needs:
    """A forecast for what is left of a study."""

    cells: int
    trials: int  # one for each policy, as are rounds
    rounds: int
    seconds: float  # on one core
    disk: float  # bytes that the file grows by

    @classmethod
    def of(cls, stretches: list[Stretch]) -> "Needs":
        rows = sum(stretch.rows for stretch in stretches)
        return cls(
            cells=len({stretch.cell.key for stretch in stretches}),
            trials=rows,
            rounds=sum(stretch.rows * stretch.cell.instance.T for stretch in stretches),
            seconds=sum(stretch.seconds for stretch in stretches),
            disk=rows * ROW_BYTES + sum(stretch.trace_rows for stretch in stretches) * TRACE.itemsize,
        )


def refuse_full_disk(path: Path, needs: Needs, stored_bytes: int) -> None:
    """Finishing copies the parts and the old file into a new one."""
    needed, free = 2 * needs.disk + stored_bytes, shutil.disk_usage(path.parent).free
    if needed > free:
        raise InputError(
            f"{path} needs about {size_text(needed)} of disk while it is written, and {size_text(free)} is free: "
            "free some, write elsewhere, or store fewer traces or trials"
        )


def fitting_threads(stretches: list[Stretch], threads: int) -> int:
    """As many as the memory allows on the hungriest cell."""

    def memory(stretch: Stretch) -> float:
        T, cost = stretch.cell.instance.T, combined([stretch.cell.shared_cost, *stretch.cell.costs.values()])
        return batch_memory(T, cost, min(batch_size(T, cost), len(stretch.trials)))

    if not stretches:
        return threads
    worst = max(stretches, key=memory)
    costs = {f"policy {label!r}": cost for label, cost in worst.cell.costs.items()} | {
        "the oracle": worst.cell.shared_cost
    }
    hungriest = max(costs, key=lambda name: costs[name].memory)
    what = f"a trial at {cell_text({'T': worst.cell.instance.T})}, above all {hungriest},"
    return threads_that_fit(threads, memory(worst), 0, what, 'use a smaller grid or T, or oracle = "none"')


def tasks(study: Study, stretches: list[Stretch], contents: Contents, threads: int) -> Iterator[Task]:
    """The longest trials first, so that short ones fill the end."""
    oracle, total = study_oracle(study), sum(stretch.seconds for stretch in stretches)
    target = min(_TASK_SECONDS, total / (threads * _TASKS_PER_THREAD))
    task: Task = []
    seconds = 0.0
    for stretch in sorted(stretches, key=lambda stretch: -stretch.trial_seconds):
        cell, each = stretch.cell, stretch.trial_seconds
        policies = {contents.policies[label].key: cell.policies[label] for label in stretch.labels}
        cost = combined([cell.shared_cost, *cell.costs.values()])
        size = max(1, min(batch_size(cell.instance.T, cost), int(max(target, 0.01) / each)))
        for first in range(0, len(stretch.trials), size):
            trials = stretch.trials[first : first + size]
            estimate = stretch.seconds * len(trials) / len(stretch.trials)
            task.append(Unit(cell.key, cell.source, policies, oracle, trials, study.traces, estimate))
            seconds += estimate
            if seconds >= target / 2:
                yield task
                task, seconds = [], 0.0
    if task:
        yield task
