"""Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere."""

import sys
import threading
import time

from tqdm import tqdm

from fastbid.study.schedule import Needs

_LINE_SECONDS = 10.0


class Progress:
    """The share done is by estimated cost, so the time left allows for long and short cells."""

    def __init__(self, name: str, needs: Needs, *, shown: bool) -> None:
        self._name, self._needs, self._shown = name, needs, shown and needs.trials > 0
        self._lock = threading.Lock()
        self._seconds = self._rounds = 0.0
        self._start = self._printed = time.monotonic()
        self._bar = None
        if self._shown and sys.stderr.isatty():
            self._bar = tqdm(
                total=1.0,
                desc=name,
                bar_format="{desc} {percentage:3.0f}%|{bar}|{postfix}",
                dynamic_ncols=True,
            )

    def advance(self, seconds: float, rounds: float) -> None:
        """Called from any thread."""
        with self._lock:
            self._seconds += seconds
            self._rounds += rounds

    def show(self, *, last: bool = False) -> None:
        now = time.monotonic()
        elapsed = now - self._start
        # Lines thin out as the run goes on, to one in ten minutes.
        pause = 0.1 if self._bar is not None else min(max(_LINE_SECONDS, elapsed / 10), 600)
        if not self._shown or (now - self._printed < pause and not last):
            return
        self._printed, share = now, min(self._seconds / self._needs.seconds, 1.0)
        left = tqdm.format_interval(elapsed * (1 - share) / share) if share else "?"
        speed = tqdm.format_sizeof(self._rounds / max(elapsed, 1e-3))
        status = f"{speed} rounds/s, {tqdm.format_interval(elapsed)} spent, {left} left"
        if self._bar is None:
            print(f"{self._name}: {share:.0%}, {status}", file=sys.stderr, flush=True)
            return
        self._bar.n = share
        self._bar.set_postfix_str(status)
        if last:
            self._bar.close()
