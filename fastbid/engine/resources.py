"""What a batch of trials needs, and what this machine has."""

import contextlib
import numbers
import os
from collections.abc import Iterable
from pathlib import Path

from fastbid.errors import InputError
from fastbid.policies.base import Cost
from fastbid.rounds import CHUNK

# A batch of several trials keeps its state below this.
_BATCH_MEMORY = 2**25
# The rounds of a chunk, their draws and the oracle's answer.
_ENGINE_BYTES_PER_ROUND = 100


def thread_count(threads: int | None) -> int:
    """`threads`, or else the cores that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if isinstance(threads, bool) or not isinstance(threads, numbers.Integral) or not 1 <= threads <= 4096:
        raise InputError(f"threads is {threads!r}: give a whole number from 1 to 4096")
    return int(threads)


def combined(costs: Iterable[Cost]) -> Cost:
    """Of things that play the same rounds, one after another in each chunk."""
    nanoseconds, memory, per_round = zip(*costs, strict=True)
    return Cost(sum(nanoseconds), sum(memory), max(per_round))


def batch_size(T: int, cost: Cost) -> int:
    """How many trials share one call of a kernel."""
    return max(1, min(CHUNK // T, int(_BATCH_MEMORY // max(cost.memory, 1))))


def batch_memory(T: int, cost: Cost, trials: int) -> float:
    return trials * (cost.memory + min(T, CHUNK) * (cost.memory_per_round + _ENGINE_BYTES_PER_ROUND))


def _usable_memory() -> float:
    import psutil

    usable = psutil.virtual_memory().total
    # Containers and batch schedulers set a lower limit than the machine's.
    with contextlib.suppress(OSError, ValueError):
        group = Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip()
        usable = min(usable, int(Path(f"/sys/fs/cgroup{group}/memory.max").read_text()))
    return 0.9 * usable


def size_text(size: float) -> str:
    for unit, factor in (("PB", 1e15), ("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if size >= factor:
            return f"{size / factor:,.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def threads_that_fit(threads: int, each: float, shared: float, what: str, mend: str) -> int:
    """At most `threads`, when each needs `each` bytes beside `shared`. Refuses if not even one fits."""
    if threads * each + shared < 2**28:
        return threads
    usable = _usable_memory()
    if each + shared > usable:
        raise InputError(
            f"{what} needs about {size_text(each + shared)} of memory, and this machine has "
            f"{size_text(usable)}: {mend}"
        )
    return min(threads, int((usable - shared) // each))
