"""Opening a results file of either kind."""

from pathlib import Path
from typing import Any

from fastbid.errors import InputError
from fastbid.store.files import PathLike, open_file
from fastbid.store.results import Results


def load(path: PathLike) -> Any:
    """The `Results` of a study, finished or not, or a stored `Replay`. Imports and runs nothing that it names."""
    try:
        with open_file(path) as file:
            kind = file.attrs["kind"]
    except FileNotFoundError:
        raise InputError(f"there is no file {path}") from None
    if kind == "replay":
        from fastbid.store.replay import load_replay

        return load_replay(path)
    return Results(Path(path))
