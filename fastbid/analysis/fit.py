"""Regress the log of each cell's regret on the logs of T, L, K or other swept numbers."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fastbid import catalog
from fastbid.analysis import cautions
from fastbid.analysis.axes import (
    Families,
    Subject,
    choose_axes,
    kept_apart,
    subjects,
    swept_arguments,
    with_own_sizes,
)
from fastbid.analysis.conjecture import Conjecture, check_conjecture, conjectured, needed_names
from fastbid.analysis.exponents import find_exponents
from fastbid.analysis.findings import Fit, Fits
from fastbid.analysis.metrics import AGAINST_ORACLE, METRICS, choose_metrics, measured
from fastbid.analysis.parameters import SUMS, number_alike
from fastbid.analysis.points import Choices, worst_points
from fastbid.analysis.quantiles import as_level, trials_needed
from fastbid.errors import InputError
from fastbid.text import typed


class _Request(NamedTuple):
    """What all the fits of one call share."""

    axes: list[str]
    within: list[str]  # the swept parameters that vary within a fit
    apart: list[str]  # those that do not
    arguments: set[str]  # the swept arguments of all policies
    conjecture: Conjecture | None
    quantile: float | None
    oracle: str


def fit_trials(
    table: pd.DataFrame,
    cells: pd.DataFrame,
    *,
    swept: Sequence[str],
    policies: Sequence[str] | None = None,
    trials: int | Mapping[int, int] | pd.Series | None = None,
    exact: Collection[int] = (),
    one_value: Collection[int] = (),
    families: Families | None = None,
    oracle: str = "lipschitz",
    metric: str | None = None,
    against: str | Sequence[str] | None = None,
    conjecture: Conjecture | None = None,
    quantile: float | None = None,
) -> Fits:
    """Fit plain tables.

    `cells` has a row of parameters, and perhaps `floor` and `theory`, for each cell and adversary's choice.
    Rows that agree in all of `swept` are choices in one cell. `table` has a row for each trial: `policy`,
    `cell` (from the index of `cells`), the metric, and perhaps `grid`, `sum_sigma` and `sum_sigma_a`.

    `trials` is how many the study asks for, in all cells or by cell. `exact` lists the cells in which nothing is
    drawn, and `one_value` those whose value is constant. `families` gives for a policy's label its family's, under
    "policy", and its swept arguments.
    """
    quantile = None if quantile is None else as_level(quantile)
    table = table[table["cell"].isin(cells.index)]
    if table.empty:
        raise InputError("no trial has finished yet, so there is nothing to fit; let the study run")
    about = cells.reindex(columns=["floor", "theory"]).assign(cell=cells.index, exact=cells.index.isin(exact))
    cells = cells.drop(columns=["floor", "theory"], errors="ignore")
    families = families or {}
    if isinstance(conjecture, str):
        check_conjecture(conjecture, cells.to_dict("records"), families.values())

    swept, arguments = with_own_sizes(cells, swept), swept_arguments(families, cells)
    sums = [name for name in SUMS if name in table and table[name].notna().any()]
    axes = choose_axes(cells, swept, arguments, sums, against, conjecture)
    apart = kept_apart(swept, axes)
    within = [name for name in swept if name not in apart]
    request = _Request(axes, within, apart, set().union(*arguments.values()), conjecture, quantile, oracle)

    about["metric"] = choose_metrics(table, cells, apart, metric, quantile, oracle)
    about["asked"] = pd.Series(0 if trials is None else trials, cells.index)
    about["needed"] = 1 if quantile is None else _needed_trials(quantile, about, table)
    # The floor and the theorems bound means, and the theorems' oracle is a function of the value.
    if quantile is not None:
        about[["floor", "theory"]] = np.nan
    against_oracle = about["metric"].isin(AGAINST_ORACLE)
    if not catalog.bids_by_value(oracle):
        about["theory"] = about["theory"].mask(against_oracle)
    about.loc[against_oracle & _may_be_weaker(oracle, cells.index.isin(one_value)), ["floor", "theory"]] = (
        np.nan
    )

    group = pd.Series(number_alike(cells, apart), cells.index)
    rows = table.groupby([table["policy"], table["cell"].map(group)]).indices
    regrets = table[table.columns.intersection(["cell", "grid", *SUMS])].assign(
        regret=measured(table, about["metric"])
    )
    labels = list(table["policy"].unique() if policies is None else policies)
    fits = []
    for subject in subjects(labels, families, arguments, axes):
        for number, own in cells.groupby(group):
            played = [regrets.iloc[rows.get((label, number), [])] for label in subject.members]
            fits.append(_fit(subject, _choices(subject, own, about.loc[own.index], played), request))
    return Fits(fits)


def _may_be_weaker(oracle: str, one_value: np.ndarray) -> np.ndarray | bool:
    """Return in which cells this oracle may earn less than the theorems' own, so that no lower bound holds."""
    if oracle == "constant":
        return ~one_value
    return oracle != "none" and oracle.partition(":")[0] not in catalog.ORACLES


def _needed_trials(quantile: float, about: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Return how many trials each choice needs for this quantile, or refuse a study that will never have them."""
    needed = np.where(about["exact"], 1, trials_needed(quantile))
    stored = table.groupby(["cell", "policy"]).size().groupby("cell").max().reindex(about.index, fill_value=0)
    most = about["asked"].where(about["asked"] > 0, stored)
    if (short := (most > 0) & (most < needed)).any():
        raise InputError(
            f"an interval for the {typed(quantile)} quantile needs at least {needed.max():,} trials of every "
            f"choice, and this study has {most[short].min():,}; raise trials"
        )
    return needed


def _choices(
    subject: Subject, cells: pd.DataFrame, about: pd.DataFrame, played: list[pd.DataFrame]
) -> Choices:
    """Repeat the cells for each of the subject's members, whose arguments become parameters."""
    parameters = [
        cells.assign(**{name: [value] * len(cells) for name, value in arguments.items()})
        for arguments in subject.members.values()
    ]
    trials = [
        each.drop(columns="cell").assign(choice=member * len(cells) + cells.index.get_indexer(each["cell"]))
        for member, each in enumerate(played)
    ]
    return Choices(
        *(pd.concat(parts, ignore_index=True) for parts in (parameters, [about] * len(played), trials))
    )


def _fit(subject: Subject, choices: Choices, request: _Request) -> Fit:
    swept = [*request.within, *subject.axes]
    points = worst_points(choices, swept, request.quantile)
    parameters, regrets = points.parameters, points.regrets
    others = request.arguments - set(subject.axes)
    axes = [axis for axis in request.axes if axis in parameters and axis not in others]
    notes = []
    if request.conjecture is not None:
        numbers = set(parameters.select_dtypes("number"))
        if lacking := needed_names(request.conjecture) & request.arguments - numbers:
            notes.append(f"the conjecture has no exponents: this policy sweeps no number {min(lacking)}")
        else:
            regrets["conjecture"] = conjectured(request.conjecture, parameters)
    regrets["used"] = cautions.usable(points, axes)
    exponents, (regrets["low"], regrets["high"]), remarks = find_exponents(
        parameters, regrets, points.intervals, axes=axes, swept=swept, arguments=subject.axes
    )
    notes += cautions.cell_notes(points, axes, swept, request.oracle)
    notes += cautions.sweep_notes(points, exponents, axes) + remarks
    return Fit(
        policy=subject.label,
        where={name: choices.parameters[name].tolist()[0] for name in request.apart},
        metric=" or ".join(name for name in METRICS if (choices.about["metric"] == name).any()),
        quantile=request.quantile,
        worst_case=points.worst_case,
        exponents=exponents,
        notes=notes,
        points=parameters.assign(**regrets),
        parameters=parameters,
    )
