"""A study's stored results."""

import contextlib
import copy
import functools
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

import numpy as np

from fastbid.description import suggest
from fastbid.engine.recording import TRACE, Trace, curve_rounds
from fastbid.errors import InputError
from fastbid.files import real_path
from fastbid.model.measures import MEASURES
from fastbid.rounds import Floats, Integers
from fastbid.store.contents import Cell, shard_trials
from fastbid.store.snapshot import ATTEMPTS, list_parts, parts_folder, take_snapshot
from fastbid.store.stored_rows import ReplacedError
from fastbid.store.union import unite
from fastbid.study.matching import matching, single_out
from fastbid.text import counted, tagged, versions_text

if TYPE_CHECKING:
    import pandas as pd

    from fastbid.analysis.findings import Fits
    from fastbid.study.description import Study

Answer = TypeVar("Answer")
# In tables even where nothing gave them, so that scripts can count on them.
_ALWAYS_SHOWN = ("reward", "oracle_reward", "regret", "sum_sigma", "sum_sigma_a")


class _FourCurves(NamedTuple):
    rounds: Integers  # (points,)
    trials: Integers  # (trials,)
    reward: Floats  # (trials, points)
    regret: Floats  # against the whole run's best function


class Curves(_FourCurves):
    """Cumulative sums of one policy in one cell, at log-spaced rounds. It unpacks into its first four fields."""

    pseudo_regret: Floats | None = None  # where the instance knows the bids that are best in expectation


def _add_column(frame: "pd.DataFrame", name: str, column: Any) -> None:
    """A parameter of a user's adversary keeps its name, and our column then gets an underscore."""
    while name in frame:
        name += "_"
    frame[name] = column


class Results:
    """What a study's file held when it was loaded. Curves and traces are read when they are asked for.

    Every method shows the rows of the present study, which is that of the latest run. `with_kept` adds the rest.
    Methods that need one cell take enough of its parameters to single it out, as in `T=4096, gap=2`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._resolved, self._shows_kept = real_path(path), False
        self._reload()

    def _reload(self) -> None:
        self._sources, contents, self._damaged_parts, _ = take_snapshot(self._resolved)
        if contents is None:
            raise InputError(f"there is no file {self.path}")
        if (first := self._sources[0]).damaged_rows and first.path == self._resolved:
            raise first.damage(f"a wrong checksum in {counted(first.damaged_rows, 'row')} of totals")
        self._contents, self._union = contents, unite(self._sources, contents)
        self._curves: Floats | None = None
        self._row_cells = self._union.totals["cell"].copy()
        self._asked_for = contents.asks_for(self._union.totals)
        vars(self).pop("study", None)

    def _reading(self, read: Callable[[], Answer]) -> Answer:
        for _ in range(ATTEMPTS):
            with contextlib.suppress(ReplacedError):
                return read()
            self._reload()
        return read()

    def with_kept(self) -> Self:
        """Return these results with the cells, policies and trials that the study no longer asks for."""
        whole = copy.copy(self)
        whole._shows_kept = True
        return whole

    @property
    def study_text(self) -> str:
        """The study of the latest run, as a study file."""
        return self._contents.study

    @functools.cached_property
    def study(self) -> dict[str, Any]:
        """The study of the latest run as plain data, with every section present."""
        return {"instance": {}, "sweep": {}, "worst_of": {}} | tomllib.loads(self.study_text)

    @property
    def versions(self) -> dict[str, str]:
        """Every version of fastbid, Python and the libraries that wrote to the file, as in "2.0.2 and 2.4.6"."""
        runs = self._contents.all_versions
        return {
            name: " and ".join(dict.fromkeys(run[name] for run in runs if name in run))
            for name in dict.fromkeys(name for run in runs for name in run)
        }

    @property
    def trials(self) -> int:
        """The study's `trials`. A cell may ask for another number, which `cell_trials` gives."""
        return self._contents.trials

    @property
    def policies(self) -> list[str]:
        """The labels of the policies."""
        return [
            label for label, entry in self._contents.policies.items() if entry.planned or self._shows_kept
        ]

    def _shown_cells(self) -> dict[int, Cell]:
        return {key: cell for key, cell in self._contents.cells.items() if cell.planned or self._shows_kept}

    def cells(self, *, parameters_only: bool = False) -> "pd.DataFrame":
        """Return a row for each cell and adversary's choice, with the cell's key as the index.

        After the parameters come `floor`, `theory`, the number of `trials` that the cell asks for, and `planned`,
        which is False for a kept cell.
        """
        import pandas as pd

        cells = self._shown_cells()
        frame = pd.DataFrame(
            [cell.parameters for cell in cells.values()], index=pd.Index(list(cells), name="cell")
        )
        frame = frame.reindex(columns=list(dict.fromkeys(["T", "L", *frame.columns])))
        for name in () if parameters_only else ("floor", "theory", "trials", "planned"):
            _add_column(frame, name, [getattr(cell, name) for cell in cells.values()])
        return frame

    def cell_trials(self) -> "pd.Series":
        """Return how many trials each cell asks for, by its key. A cell that draws nothing asks for one."""
        import pandas as pd

        return pd.Series({key: cell.trials for key, cell in self._shown_cells().items()}).rename_axis("cell")

    def table(self, *, keys: bool = False) -> "pd.DataFrame":
        """Return a row for each policy, cell, adversary's choice and trial. `keys=True` adds the `cell` key."""
        import pandas as pd

        totals = self._union.totals if self._shows_kept else self._union.totals[self._asked_for]
        cells, policies = self.cells(parameters_only=True), self._contents.policies
        cell = cells.index.get_indexer(totals["cell"])
        policy = pd.Index([entry.key for entry in policies.values()]).get_indexer(totals["policy"])
        order = np.lexsort((totals["trial"], cell, policy))
        frame = cells.iloc[cell[order]].reset_index(drop=not keys)
        frame.insert(0, "policy", pd.Index(list(policies))[policy[order]])
        frame["trial"] = totals["trial"][order]
        for name in MEASURES:
            if name in _ALWAYS_SHOWN or not np.isnan(totals[name]).all():
                _add_column(frame, name, totals[name][order])
        return frame

    def fit(
        self,
        metric: str | None = None,
        *,
        against: Any = None,
        conjecture: Any = None,
        quantile: float | None = None,
        cells: Any = None,
        policies: list[str] | None = None,
    ) -> "Fits":
        """Fit the exponents of each policy's worst-case mean regret, beside the theory's and the floor's.

        With `quantile`, that quantile of the realised regret is fitted in place of the mean.
        `cells` (keys) and `policies` (labels) choose a part of the study.
        """
        from fastbid.analysis.fit import fit_trials

        chosen, sweep = self.cells(parameters_only=True), self.study["sweep"]
        swept = [*sweep, *self._once_otherwise(chosen)]
        for name in ("floor", "theory"):
            chosen[name] = [getattr(cell, name) for cell in self._shown_cells().values()]
        chosen = chosen if cells is None else chosen.loc[cells]
        if "L_exponent" in sweep and "L_exponent" not in chosen:
            chosen = chosen.assign(L_exponent=(np.log(chosen["L"]) / np.log(chosen["T"])).round(9).fillna(0))
        return fit_trials(
            self.table(keys=True),
            chosen,
            swept=[name for name in swept if name in chosen],
            policies=policies or self.policies,
            trials=self.cell_trials(),
            exact=[key for key, cell in self._shown_cells().items() if cell.exact],
            one_value=[key for key, cell in self._shown_cells().items() if cell.one_value],
            families={
                each["label"]: each["member_of"] for each in self.study["policy"] if "member_of" in each
            },
            oracle=self.study["oracle"],
            quantile=quantile,
            metric=metric,
            against=against,
            conjecture=self.study.get("conjecture") if conjecture is None else conjecture,
        )

    def _once_otherwise(self, parameters: "pd.DataFrame") -> list[str]:
        """Return the parameters that the study now fixes, and in which kept cells differ.

        A fit must not take such cells for choices of the adversary.
        """
        planned = [cell.planned for cell in self._shown_cells().values()]
        if all(planned):
            return []
        texts = parameters.map(repr)
        varied = self.study["sweep"] | self.study["worst_of"]
        return [
            name
            for name, column in texts.items()
            if name not in varied and column[planned].nunique() == 1 < column.nunique()
        ]

    def progress(self) -> dict[str, tuple[int, int]]:
        """Return, for each of the study's policies, how many trials are stored and how many it asks for."""
        contents, stored = self._contents, self._union.totals["policy"][self._asked_for]
        wanted = sum(
            len(shard_trials(key, cell.trials, contents.shard))
            for key, cell in contents.cells.items()
            if cell.planned
        )
        return {
            label: (int((stored == entry.key).sum()), wanted)
            for label, entry in contents.policies.items()
            if entry.planned
        }

    @property
    def complete(self) -> bool:
        return all(stored == wanted for stored, wanted in self.progress().values())

    def curves(self, policy: str | None = None, /, **cell: Any) -> Curves:
        key = self._find_cell(cell)

        def read() -> Curves:
            rows = self._rows(policy, key)
            # A dropped cell or policy has no row that is asked for, and naming it is a request for its rows.
            if self._asked_for[rows].any() and not self._shows_kept:
                rows = rows[self._asked_for[rows]]
            if self._curves is None:
                self._curves = self._union.curves(self._sources)
            rounds, points = np.unique(
                curve_rounds(self._contents.cells[key].parameters["T"]), return_index=True
            )
            reward, regret, pseudo_regret = self._curves[:, rows][:, :, points]
            for row in rows[np.isnan(reward[:, -1])]:
                raise self._sources[self._union.source[row]].damage("a curve fails its checksum")
            curves = Curves(rounds, self._union.totals["trial"][rows], reward, regret)
            curves.pseudo_regret = None if np.isnan(pseudo_regret).all() else pseudo_regret
            return curves

        return self._reading(read)

    def stored_trace(self, policy: str | None = None, /, trial: int = 0, **cell: Any) -> "pd.DataFrame":
        """Return the recorded rounds of a trial, which may be thinned or none."""
        import pandas as pd

        key = self._find_cell(cell)

        def read() -> Trace:
            row = self._row(policy, key, trial)
            rounds = np.empty(self._union.totals["trace_length"][row], TRACE)

            def take(first: int, piece: Trace) -> None:
                rounds[first : first + len(piece)] = piece

            with self._sources[self._union.trace_source[row]].trace_reader() as read_trace:
                read_trace(self._union.totals[row], take)
            return rounds

        return pd.DataFrame(self._reading(read))

    def trace(
        self, policy: str | None = None, /, trial: int = 0, *, study: "Study | None" = None, **cell: Any
    ) -> "pd.DataFrame":
        """Return every round of a trial. If they are not stored, it is played again and checked against its totals.

        Playing users' own code again needs their `study`, since a results file never imports anything.
        """
        import pandas as pd

        key = self._find_cell(cell)
        totals = self._union.totals[self._row(policy, key, trial)]
        if totals["trace_length"] == self._contents.cells[key].parameters["T"]:
            return self.stored_trace(policy, trial, cell=key)
        from fastbid.study.regenerate import regenerate

        return pd.DataFrame(regenerate(self._contents, self._find_label(policy), totals, study))

    def _find_label(self, policy: str | None) -> str:
        labels = self._contents.policies
        if policy is None and len(self.policies) == 1:
            return self.policies[0]
        if policy is None:
            raise InputError(f"name one of the policies first: {', '.join(map(repr, labels))}")
        if policy not in labels:
            raise InputError(f"no policy is labelled {policy!r}; {suggest(str(policy), labels)}")
        return policy

    def _find_cell(self, wanted: dict[str, Any]) -> int:
        if wanted.get("cell") in self._contents.cells:
            return int(wanted["cell"])
        shown = {key: cell.parameters for key, cell in self._shown_cells().items()}
        try:
            matching(shown, wanted)
        except InputError:
            shown = {key: cell.parameters for key, cell in self._contents.cells.items()}
        return single_out(shown, wanted)

    def _rows(self, policy: str | None, cell: int) -> Integers:
        key = self._contents.policies[self._find_label(policy)].key
        first, end = self._row_cells.searchsorted(cell), self._row_cells.searchsorted(cell, "right")
        return first + np.flatnonzero(self._union.totals["policy"][first:end] == key)

    def _row(self, policy: str | None, cell: int, trial: int) -> int:
        rows = self._rows(policy, cell)
        rows = rows[self._union.totals["trial"][rows] == trial]
        if not len(rows):
            raise InputError(f"trial {trial} of that policy and cell is not stored; trials count from 0")
        return int(rows[0])

    def __repr__(self) -> str:
        contents, progress = self._contents, self.progress()
        stored, wanted = (sum(counts) for counts in zip(*progress.values(), strict=True))
        state = "finished"
        if stored < wanted or len(self._sources) > 1:
            state = f"unfinished: {stored:,} of {wanted:,} trials stored"
        shard = f", shard {contents.shard[0]}/{contents.shard[1]}" if contents.shard else ""
        cells = [cell for cell in contents.cells.values() if cell.planned]
        fewest, most = min(cell.trials for cell in cells), max(cell.trials for cell in cells)
        trials = counted(most, "trial") if fewest == most else f"{fewest:,} to {most:,} trials"
        lines = [
            f"{self.path}: {state}{shard}",
            f"instance {self.study['instance'].get('name', 'by adversary')}, "
            f"oracle {self.study['oracle']}, seed {contents.seed}, "
            f"{trials} in each of {len(cells):,} cells",
        ]
        for section in ("sweep", "worst_of"):
            for name, values in self.study[section].items():
                if name == "adversary" and "name" not in self.study["instance"]:
                    values = list(dict.fromkeys(cell.parameters["adversary"] for cell in cells))
                shown = values if len(values) <= 8 else [*values[:3], "…", *values[-3:]]
                lines.append(f"  {section} {name} = {', '.join(map(str, shown))}")
        width = max(map(len, progress))
        lines += [
            f"  policy {label:<{width}}  {done:,} of {asked:,}" for label, (done, asked) in progress.items()
        ]
        if len(self._sources) > 1:
            lines.append(
                f"until the run ends, the folder {self._sources[-1].path.parent.name} belongs with this file"
            )
        if self._damaged_parts or any(source.damaged_rows for source in self._sources):
            lines.append(
                "damaged parts of that folder are left out; the next run computes their trials again"
            )
        if list_parts(self._resolved, replacement=True):
            lines.append(
                f"an unfinished --redo or --overwrite is in {parts_folder(self._resolved).name}; "
                "these results stay until it ends"
            )
        if beyond := len(self._union.totals) - stored:
            lines.append(
                f"{beyond:,} more trials are stored that the study no longer asks for; "
                "--kept and with_kept() show them"
            )
        if widest := np.nanmax(self._union.totals["oracle_gap"], initial=0.0):
            lines.append(f"the oracle's bracket is at most {widest:.3g} wide; regret uses its attained end")
        return "\n".join([*lines, versions_text(self.versions)])

    def _repr_html_(self) -> str:
        return tagged("pre", [repr(self)])
