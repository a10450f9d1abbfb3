"""What a study's file says about itself: the study, and every cell and policy that it has ever held.

A stamp is a hash of the text of users' code and of the versions with which rows were last written or confirmed.
It is 0 where that is unknown.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from fastbid.engine.recording import CURVE_POINTS, curve_rounds
from fastbid.store.records import Totals

_AS_JSON = ("definitions", "shard", "redoing", "overwriting", "run_number", "all_versions", "witnesses")


class Cell(NamedTuple):
    """The instance with every parameter chosen, the adversary's choices included."""

    parameters: dict[str, Any]
    floor: float  # NaN where unknown, as is theory
    theory: float
    trials: int  # how many the study asks for here
    planned: bool = True  # False once the study has dropped it
    code: int = 0  # the stamp of the instance and the oracle
    exact: bool = False  # True if nothing is drawn, so that one trial is the mean
    one_value: bool = False  # True if every round has the same value


class PolicyEntry(NamedTuple):
    key: int  # new whenever the policy is recomputed, which orphans its old rows
    definition: str
    planned: bool = True
    code: int = 0  # the stamp of the policy


class Witness(NamedTuple):
    """Trial 0 of a policy in a cell, which every shard plays."""

    cell: int
    label: str
    summary: list[Any]


@dataclass(frozen=True)
class Contents:
    study: str  # as TOML
    seed: int
    trials: int
    definitions: dict[str, str]  # what the instance and the oracle meant
    cells: dict[int, Cell]
    policies: dict[str, PolicyEntry]  # by label
    lineage: str  # shared by a file and its parts
    shard: tuple[int, int] | None = None
    redoing: list[str] = field(default_factory=list)  # labels whose recomputation has not finished
    overwriting: bool = False  # True until a run with `overwrite` has finished
    run_number: int = 0  # rises with each run that writes
    all_versions: list[dict[str, str]] = field(default_factory=list)  # of every run, the oldest first
    witnesses: list[Witness] = field(default_factory=list)

    def edited_since(self, old: "Contents") -> tuple[set[str], set[int]]:
        """Return the labels and the cells that have other stamps than they had."""
        return (
            {
                label
                for label, entry in old.policies.items()
                if self.policies.get(label, entry).code != entry.code
            },
            {key for key, cell in old.cells.items() if self.cells.get(key, cell).code != cell.code},
        )

    def asks_for(self, totals: Totals) -> NDArray[np.bool_]:
        """Return which rows belong to the present study. The others are only kept."""
        keys, places = np.unique(totals["cell"], return_inverse=True)
        asked = {key: cell.trials for key, cell in self.cells.items() if cell.planned}
        trials = np.array([asked.get(key, 0) for key in keys.tolist()], np.int64)
        policies = [policy.key for policy in self.policies.values() if policy.planned]
        return np.isin(totals["policy"], policies) & (totals["trial"] < trials[places])

    def write(self, file: Any) -> None:
        file.attrs.update(study=self.study, seed=self.seed, trials=self.trials, lineage=self.lineage)
        file.attrs.update({name: json.dumps(getattr(self, name)) for name in _AS_JSON})
        cells, policies = self.cells.values(), self.policies.values()
        file["cells/key"] = np.array(list(self.cells), np.int64)
        file["cells/parameters"] = _strings([json.dumps(cell.parameters) for cell in cells])
        file["cells/floor"] = np.array([cell.floor for cell in cells], float)
        file["cells/theory"] = np.array([cell.theory for cell in cells], float)
        file["cells/trials"] = np.array([cell.trials for cell in cells], np.int64)
        file["cells/planned"] = np.array([cell.planned for cell in cells], bool)
        file["cells/code"] = np.array([cell.code for cell in cells], np.int64)
        file["cells/exact"] = np.array([cell.exact for cell in cells], bool)
        file["cells/one_value"] = np.array([cell.one_value for cell in cells], bool)
        file["cells/curve_rounds"] = np.reshape(
            [curve_rounds(cell.parameters["T"]) for cell in cells], (-1, CURVE_POINTS)
        )
        file["policies/key"] = np.array([policy.key for policy in policies], np.int64)
        file["policies/label"] = _strings(list(self.policies))
        file["policies/definition"] = _strings([policy.definition for policy in policies])
        file["policies/planned"] = np.array([policy.planned for policy in policies], bool)
        file["policies/code"] = np.array([policy.code for policy in policies], np.int64)

    @classmethod
    def read(cls, file: Any) -> "Contents":
        def column(name: str) -> list[Any]:
            dataset = file[name]
            values: list[Any] = (dataset.asstr() if dataset.dtype == object else dataset)[:].tolist()
            return values

        def newer(group: str, name: str, default: int) -> list[Any]:
            """Return a column that format 1 lacks."""
            return column(f"{group}/{name}") if name in file[group] else [default] * len(file[group]["key"])

        parameters = [json.loads(text) for text in column("cells/parameters")]
        cells = map(
            Cell,
            parameters,
            column("cells/floor"),
            column("cells/theory"),
            newer("cells", "trials", int(file.attrs["trials"])),
            column("cells/planned"),
            newer("cells", "code", 0),
            newer("cells", "exact", False),
            column("cells/one_value") if "one_value" in file["cells"] else map(_spells_one_value, parameters),
        )
        policies = map(
            PolicyEntry,
            column("policies/key"),
            column("policies/definition"),
            column("policies/planned"),
            newer("policies", "code", 0),
        )
        shard = json.loads(file.attrs["shard"])
        return cls(
            study=file.attrs["study"],
            seed=int(file.attrs["seed"]),
            trials=int(file.attrs["trials"]),
            definitions=json.loads(file.attrs["definitions"]),
            cells=dict(zip(column("cells/key"), cells, strict=True)),
            policies=dict(zip(column("policies/label"), policies, strict=True)),
            lineage=file.attrs["lineage"],
            shard=shard and tuple(shard),
            redoing=json.loads(file.attrs["redoing"]),
            overwriting=json.loads(file.attrs.get("overwriting", "false")),
            run_number=json.loads(file.attrs.get("run_number", "0")),
            all_versions=json.loads(file.attrs.get("all_versions", f"[{file.attrs['versions']}]")),
            witnesses=[Witness(*each) for each in json.loads(file.attrs.get("witnesses", "[]"))],
        )


def _spells_one_value(parameters: dict[str, Any]) -> bool:
    """Tell from a cell's parameters what format 1 does not store."""
    one_point = re.fullmatch(r"finite\(\[[^,]*\]\)", str(parameters.get("value")))
    return parameters.get("values") == "constant" or bool(one_point)


def distinct_versions(runs: Iterable[dict[str, str]]) -> list[dict[str, str]]:
    return list({json.dumps(each, sort_keys=True): each for each in runs}.values())


def _strings(texts: list[str]) -> Any:
    return np.array(texts, h5py.string_dtype())


def shard_trials(cell: int, trials: int, shard: tuple[int, int] | None) -> range:
    """Return the trials of a cell that a shard computes. They go round the shards, so all get equal work."""
    index, count = shard or (0, 1)
    return range((index - cell) % count, trials, count)
