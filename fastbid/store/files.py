"""Opening and creating fastbid's HDF5 files, so that a killed writer never leaves a broken one."""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

import fastbid
from fastbid.errors import InputError

FORMAT = "fastbid"
FORMAT_VERSION = 1
PathLike = str | os.PathLike[str]


@functools.cache
def versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in ("numpy", "numba", "h5py")}
    return {"fastbid": fastbid.__version__, "python": platform.python_version(), **libraries}


def open_file(path: PathLike, kind: str | None = None) -> Any:
    """An `h5py.File` for reading, of this `kind` if one is given. It takes no lock, so it disturbs no run."""
    try:
        file = h5py.File(path, "r", locking=False)
    except FileNotFoundError:
        raise
    except OSError as error:
        if error.errno:
            raise InputError(f"cannot read {path}: {os.strerror(error.errno)}") from None
        if h5py.is_hdf5(path):
            raise InputError(
                f"{path} is truncated or damaged; copy it again, or run the study anew"
            ) from None
        raise InputError(f"{path} is not an HDF5 file, so it holds no fastbid results") from None
    problem = None
    if str(file.attrs.get("format")) != FORMAT:
        problem = "is an HDF5 file of another program, and holds no fastbid results"
    elif file.attrs["format_version"] > FORMAT_VERSION:
        problem = (
            f"has format {file.attrs['format_version']}, which is newer than the {FORMAT_VERSION} that this "
            "release reads; upgrade fastbid"
        )
    elif kind is not None and file.attrs["kind"] != kind:
        problem = f"holds a {file.attrs['kind']}, and a {kind} is needed here"
    if problem:
        file.close()
        raise InputError(f"{path} {problem}")
    return file


def check_destination(path: PathLike, *, overwrite: bool) -> None:
    """Refuse, before any work, a file that could not or should not be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a regular file; name another")
    if target.exists() and not overwrite:
        raise InputError(f"{path} exists; name another file, or replace it with --overwrite (overwrite=True)")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {target.parent}")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {target.parent} is read-only")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def create_file(path: PathLike, kind: str, draft_folder: Path | None = None) -> Iterator[Any]:
    """An `h5py.File` that takes the place of `path` once it is whole, closed and on the disk."""
    target = Path(path).resolve()
    draft = (draft_folder or target.parent) / f"{target.name}.{os.getpid()}.draft"
    try:
        with open(draft, "w+b", buffering=0) as raw:
            guarded = _GuardedWrites(raw)
            with h5py.File(guarded, "w") as file:
                file.attrs.update(format=FORMAT, format_version=FORMAT_VERSION, kind=kind)
                file.attrs["versions"] = json.dumps(versions())
                yield file
            if guarded.failure:
                raise OSError(guarded.failure.errno, guarded.failure.strerror, str(target))
        _sync(draft)
        draft.replace(target)
        if os.name == "posix":
            _sync(target.parent)
    finally:
        draft.unlink(missing_ok=True)


class _GuardedWrites:
    """Keeps a failed write, such as on a full disk, from HDF5, which cannot close a file after one."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.failure: OSError | None = None
        self.seek, self.tell, self.flush = raw.seek, raw.tell, raw.flush
        self.read, self.readinto = raw.read, raw.readinto

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data)
        try:
            while rest.nbytes and not self.failure:
                rest = rest[self._raw.write(rest) :]
        except OSError as error:
            self.failure = error
        return whole.nbytes

    def truncate(self, size: int) -> None:
        try:
            self._raw.truncate(size)
        except OSError as error:
            self.failure = self.failure or error
