"""Setting a planned study against what its file already holds."""

import json
import math
import re
import shlex
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fastbid import catalog
from fastbid.description import suggest
from fastbid.engine.threads import Threads
from fastbid.errors import InputError
from fastbid.randomness import key_of
from fastbid.store.contents import Cell, Contents, PolicyEntry, distinct_versions
from fastbid.store.hdf5 import versions
from fastbid.study.description import Study
from fastbid.study.plan import PlannedCell, instance_name

# Above this many rounds a floor takes long enough to be worth a thread.
_SLOW_FLOOR = 10**6
# The three ways in which a definition carries the hash of a user's code.
_CODE_HASH = re.compile(r'@[0-9a-f]{16}(?=")|, "revision": "[0-9a-f]{16}"| with code [0-9a-f]{16}')


def without_code(definition: str) -> str:
    """Return what must stay the same under a label. Users' code may be edited while it plays the same."""
    return _CODE_HASH.sub("", definition)


def _exact(described: Any) -> str:
    return json.dumps(catalog.spell(described, exact=True), sort_keys=True, default=repr)


def instance_part(cell: PlannedCell) -> str:
    """Return the key of the cell's instance among a file's definitions."""
    return f"adversary {instance_name(cell.instance)}" if cell.adversary else "instance"


def _instance_definitions(cells: Sequence[PlannedCell]) -> dict[str, str]:
    return {part: cell.instance.definition() for part, cell in {instance_part(c): c for c in cells}.items()}


def definitions(study: Study, cells: Sequence[PlannedCell]) -> dict[str, str]:
    oracle = study.oracle
    return {part: without_code(text) for part, text in _instance_definitions(cells).items()} | {
        "oracle": f"{catalog.label_of(oracle)}, revision {oracle.revision}" if oracle else "none"
    }


def has_own_code(study: Study, cells: Sequence[PlannedCell]) -> bool:
    texts = [*_instance_definitions(cells).values(), *map(_exact, [study.oracle, *study.policies.values()])]
    return any(map(_CODE_HASH.search, texts))


def changed_setup(stored: Contents, study: Study, cells: Sequence[PlannedCell]) -> str | None:
    """Return how the study would make all stored results mean something else, if it would."""
    if stored.seed != study.seed:
        return f"was run with seed {stored.seed}, and the study has seed {study.seed}"
    for part, meaning in definitions(study, cells).items():
        if (before := without_code(stored.definitions.get(part, meaning))) != meaning:
            return f"was run with the {part} {before}, which has changed to {meaning}"
    return None


def changed_policies(stored: Contents, study: Study) -> dict[str, str]:
    """Return, for each label whose policy has another name, argument or revision, what differs."""
    changed = {}
    for label, policy in study.policies.items():
        if label in stored.policies:
            old, new = (
                json.loads(without_code(text)) for text in (stored.policies[label].definition, _exact(policy))
            )
            names = [name for name in old | new if key_of(old.get(name)) != key_of(new.get(name))]
            names = ["name"] if "name" in names else names
            if names:
                changed[label] = "; ".join(_change_text(name, old.get(name), new.get(name)) for name in names)
    return changed


def without_revisions(definition: Any) -> Any:
    if isinstance(definition, dict):
        return {key: without_revisions(value) for key, value in definition.items() if key != "revision"}
    return [without_revisions(each) for each in definition] if isinstance(definition, list) else definition


def revised_policies(stored: Contents, study: Study) -> set[str]:
    """Return the labels whose policies differ only in that a release has defined them anew."""

    def arguments(definition: str) -> int:
        return key_of(without_revisions(json.loads(without_code(definition))))

    return {
        label
        for label in changed_policies(stored, study)
        if arguments(stored.policies[label].definition) == arguments(_exact(study.policies[label]))
    }


def _change_text(name: str, old: Any, new: Any) -> str:
    if name == "revision":
        return "its definition in this release"
    before, after = ("the default" if each is None else json.dumps(each) for each in (old, new))
    return f"{name} from {before} to {after}"


def refuse_changed_policies(path: Path, changed: dict[str, str], redo: Sequence[str]) -> None:
    if changed := {label: how for label, how in changed.items() if label not in redo}:
        named = " and ".join(f"the policy {label!r} ({how})" for label, how in changed.items())
        flags = " ".join(f"--redo {shlex.quote(label)}" for label in [*redo, *changed])
        advice = f"use a new label, or recompute with {flags}"
        if any(how.startswith("its code") for how in changed.values()):
            advice = f"take any random numbers from the generator that `start` can be given; {advice}"
        raise InputError(f"{named} changed since {path} was run: {advice}")


def next_contents(
    path: Path,
    stored: Contents | None,
    study: Study,
    cells: list[PlannedCell],
    shard: tuple[int, int] | None,
    redo: Sequence[str],
) -> Contents:
    """Return what the file will say of itself. `add_benchmarks` must still fill in the floors and theories."""
    for label in redo:
        if label not in study.policies:
            raise InputError(f"--redo: no policy is labelled {label!r}; {suggest(label, study.policies)}")
    if stored:
        if change := changed_setup(stored, study, cells):
            raise InputError(
                f"{path} {change}: restore it, name another output, or start over with --overwrite"
            )
        # A revised policy may still play as it did in these cells, which is for the check to find out.
        changed, revised = changed_policies(stored, study), revised_policies(stored, study)
        refuse_changed_policies(
            path, {label: changed[label] for label in changed if label not in revised}, redo
        )
        if stored.shard != shard:
            held = f"shard {stored.shard[0]}/{stored.shard[1]}" if stored.shard else "a whole study"
            raise InputError(f"{path} holds {held}; give each shard an output of its own, and merge them")
    old_cells, old_policies = (stored.cells, stored.policies) if stored else ({}, {})
    unfinished = stored.redoing if stored else []

    policies = {}
    for label, policy in study.policies.items():
        exact, old = _exact(policy), old_policies.get(label)
        meaning = without_code(exact)
        goes_on = old and (
            label not in redo or (label in unfinished and without_code(old.definition) == meaning)
        )
        key = old.key if old and goes_on else key_of(label, json.loads(meaning), old and old.key)
        policies[label] = PolicyEntry(key, meaning, code=key_of(exact, versions()))
    oracle = _exact(study.oracle)
    stamps = {part: key_of(text, oracle, versions()) for part, text in _instance_definitions(cells).items()}
    planned = {}
    for cell in cells:
        stamp, known = stamps[instance_part(cell)], old_cells.get(cell.key)
        # Another release may know better where the theory applies.
        floor, theory = (known.floor, known.theory) if known and known.code == stamp else (math.nan, math.nan)
        one_value = cell.source.setting.distinct_values == 1
        planned[cell.key] = Cell(
            cell.parameters(), floor, theory, cell.trials, code=stamp, exact=cell.exact, one_value=one_value
        )
    return Contents(
        study=study.to_text(),
        seed=study.seed,
        trials=study.trials,
        definitions={
            part: without_code(text) for part, text in (stored.definitions if stored else {}).items()
        }
        | definitions(study, cells),
        cells=planned
        | {key: cell._replace(planned=False) for key, cell in old_cells.items() if key not in planned},
        policies=policies
        | {
            label: old._replace(planned=False) for label, old in old_policies.items() if label not in policies
        },
        lineage=stored.lineage if stored else uuid.uuid4().hex,
        shard=shard,
        redoing=sorted({*unfinished, *redo}),
        overwriting=bool(stored and stored.overwriting),
        run_number=stored.run_number + 1 if stored else 1,
        all_versions=distinct_versions([*(stored.all_versions if stored else []), versions()]),
    )


def add_benchmarks(contents: Contents, cells: list[PlannedCell], threads: int) -> None:
    """Fill in the floor and the theory of cells that lack them, so that reading a file computes nothing."""
    new = [cell for cell in cells if math.isnan(contents.cells[cell.key].theory)]

    def fill(cell: PlannedCell) -> None:
        floor, theory = (
            math.nan if x is None else x for x in (cell.instance.floor(), cell.instance.theory())
        )
        contents.cells[cell.key] = contents.cells[cell.key]._replace(floor=floor, theory=theory)

    quick = [cell for cell in new if cell.instance.T <= _SLOW_FLOOR]
    jobs = [quick, *([cell] for cell in new if cell.instance.T > _SLOW_FLOOR)]
    with Threads(threads) as pool:
        pool.map(lambda job: list(map(fill, job)), jobs)
