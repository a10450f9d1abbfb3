"""The one writer of a study's file. It adds immutable parts, and at the end folds them into the file."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Self

import filelock

from fastbid.errors import InputError
from fastbid.store.contents import Contents
from fastbid.store.records import Records
from fastbid.store.snapshot import Snapshot, StoredRows, holding_open, list_parts, parts_folder, take_snapshot
from fastbid.store.union import write_union

_PART_SECONDS = 2.0
_PART_BYTES = 2**25
# So many small parts become one, so that a night's run still opens at once.
_SMALL_PARTS = 64
_CONTENTS = "-contents"


class Writer:
    """Holds the output's lock, which the system frees when the process dies."""

    def __init__(self, path: Path) -> None:
        self.path, self.folder = path, parts_folder(path)
        self._lock = filelock.FileLock(self.folder / "lock", timeout=0)
        self._waiting: list[Records] = []
        self._waiting_bytes = 0
        self._flushed = time.monotonic()
        self._small: list[Path] = []
        self._number = 0

    def __enter__(self) -> Self:
        if self.folder.is_file():
            raise InputError(
                f"a run keeps its parts in a folder {self.folder}; move that file, or name another output"
            )
        self.folder.mkdir(exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another run is writing {self.path}; wait for it, or name another output"
            ) from None
        for draft in self.folder.glob("*.draft"):
            draft.unlink()
        self._number = max((int(part.name[:9]) for part in self._parts()), default=0)
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._drop_waiting()
        idle = not self._parts()
        if idle:
            with contextlib.suppress(OSError):  # Windows deletes no open file
                (self.folder / "lock").unlink()
        self._lock.release()
        if idle:
            with contextlib.suppress(OSError):  # the next writer may be here already
                self.folder.rmdir()

    def _parts(self) -> list[Path]:
        return list_parts(self.path)

    def _next_part(self, suffix: str = "") -> Path:
        self._number += 1
        return self.folder / f"{self._number:09d}{suffix}.h5"

    def discard_all(self) -> None:
        self._delete_parts()
        self.path.unlink(missing_ok=True)

    def _delete_parts(self) -> None:
        # Rows go before the contents that describe them, and older contents before newer.
        for part in sorted(self._parts(), key=lambda part: part.stem.endswith(_CONTENTS)):
            part.unlink()

    def begin(self, contents: Contents) -> None:
        write_union(self._next_part(_CONTENTS), [], contents)
        if not self.path.exists():
            write_union(self.path, [], contents, draft_folder=self.folder)

    def add(self, records: Records) -> None:
        self._waiting.append(records)
        self._waiting_bytes += records.nbytes

    def flush_if_due(self, checkpoint: Callable[[], None]) -> None:
        if time.monotonic() - self._flushed > _PART_SECONDS or self._waiting_bytes > _PART_BYTES:
            self.flush(checkpoint)
            if len(self._small) >= _SMALL_PARTS:
                self._fold_small_parts(checkpoint)

    def flush(self, checkpoint: Callable[[], None]) -> None:
        if self._waiting:
            part = self._next_part()
            write_union(part, self._waiting, None, checkpoint=checkpoint)
            if self._waiting_bytes < _PART_BYTES / 8:
                self._small.append(part)
            self._drop_waiting()
        self._flushed = time.monotonic()

    def _drop_waiting(self) -> None:
        for records in self._waiting:
            records.close()
        self._waiting, self._waiting_bytes = [], 0

    def _fold_small_parts(self, checkpoint: Callable[[], None]) -> None:
        sources = [StoredRows(part) for part in self._small]
        with holding_open(sources):
            write_union(self._next_part(), sources, None, checkpoint=checkpoint)
        while self._small:
            self._small.pop().unlink()

    def finish(self, contents: Contents, checkpoint: Callable[[], None]) -> None:
        self.flush(checkpoint)
        self.replace_with(take_snapshot(self.path), contents, checkpoint)

    def replace_with(self, snapshot: Snapshot, contents: Contents, checkpoint: Callable[[], None]) -> None:
        with holding_open(snapshot.sources):
            write_union(
                self.path, snapshot.sources, contents, draft_folder=self.folder, checkpoint=checkpoint
            )
        self._delete_parts()
