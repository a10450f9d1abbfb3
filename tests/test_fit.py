import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

import fastbid
from fastbid.analysis.bootstrap import intervals, summarise
from fastbid.analysis.fit import fit_trials
from fastbid.analysis.regression import slope_weights
from fastbid.errors import InputError

TS, SIGMAS = [2**10, 2**12, 2**14], [0.002, 0.016, 0.125]


def rate(cells):
    return cells["T"] ** 0.25 * cells["L"] ** 0.5


def make(mean=rate, trials=8, noise=0.0, budget=None, **sweep):
    """Tables in which the choice gap = inf is the worst."""
    sweep = sweep or {"T": TS, "sigma": SIGMAS}
    cells = pd.DataFrame(itertools.product(*sweep.values(), [1, math.inf]), columns=[*sweep, "gap"])
    if "L" not in cells:
        cells["L"] = budget(cells) if budget else cells["sigma"] * cells["T"]
    cells["theory"] = cells["T"] ** (1 / 6) * cells["L"] ** (1 / 3)
    cells["floor"] = rate(cells) * np.where(cells["gap"] == 1, 0.25, 0.1)
    truth = np.repeat(np.asarray(mean(cells)) * np.where(cells["gap"] == 1, 0.5, 1), trials)
    regret = truth * (1 + noise * np.random.default_rng(0).normal(size=len(truth)))
    table = pd.DataFrame({"policy": "p", "cell": np.repeat(cells.index, trials), "regret": regret})
    return table, cells, list(sweep)


def fit_of(table, cells, swept, **options):
    fits = fit_trials(table, cells, swept=swept, **options)
    json.dumps(fits.to_json(), allow_nan=False)
    assert len(fits.table()) >= len(fits) and str(fits) and fits._repr_html_()
    return fits[0] if len(fits) == 1 else fits


def estimates(fit):
    return pytest.approx({axis: each.estimate for axis, each in fit.exponents.items()}, abs=1e-9)


def noted(fit, *words):
    return any(all(word in note for word in words) for note in fit.notes)


def test_with_sigma_swept_the_exponent_of_T_holds_L_fixed():
    fit = fit_of(*make())
    assert estimates(fit) == {"T": 0.25, "L": 0.5}
    T, L = fit.exponents.values()
    assert (T.theory, T.floor, L.theory, L.floor) == pytest.approx((1 / 6, 0.25, 1 / 3, 0.5))
    assert (T.holds_fixed, L.holds_fixed, fit.notes) == (("L",), ("T",), [])
    assert [(s.along, s.start, round(s.estimate, 9)) for s in L.local] == [
        ("sigma", x, 0.5) for x in SIGMAS[:2]
    ]
    assert (fit.points["gap"] == math.inf).all()
    assert fit.points["floor_multiple"].tolist() == pytest.approx([4] * 9)


def test_the_estimate_is_least_squares_on_the_worst_means_and_repeats():
    table, cells, swept = make(noise=1.0, trials=300)
    worst = (
        cells.assign(y=table.groupby("cell")["regret"].mean()).groupby(["T", "L"])["y"].max().reset_index()
    )
    slopes = np.linalg.lstsq(np.c_[np.ones(9), np.log(worst[["T", "L"]])], np.log(worst["y"]))[0]
    fit = fit_of(table, cells, swept)
    assert estimates(fit) == {"T": slopes[1], "L": slopes[2]}
    assert fit.to_json() == fit_of(table, cells, swept).to_json()
    assert ((fit.points["high"] - fit.points["low"]) / fit.points["mean"]).mean() == pytest.approx(
        2 * 1.96 / math.sqrt(300), rel=0.1
    )


def test_tied_axes_share_one_exponent():
    fit = fit_of(*make(T=TS, budget=lambda cells: cells["T"] ** 0.5))
    assert estimates(fit) == {"T": 0.5}
    assert (fit.exponents["T"].theory, fit.exponents["T"].floor) == pytest.approx((1 / 3, 0.5))
    assert noted(fit, "L is tied to T", "T^0.5") and fit.exponents["T"].holds_fixed == ()
    table, cells, swept = make()
    fit = fit_of(table, cells.assign(K=cells["T"] / cells["L"]), swept)
    assert list(fit.exponents) == ["T", "L"] and noted(fit, "K is tied to T and L")


def test_other_swept_parameters_get_their_own_fits():
    fits = fit_of(*make(T=TS, L=[4], q=[1.0, math.inf], prices=[[0.1], [0.2]]))
    assert [each["where"] for each in fits.to_json()["fits"]] == [
        {"q": q, "prices": [price]} for q in (1, "inf") for price in (0.1, 0.2)
    ]
    assert fits[0].exponents["T"].holds_fixed == ("L",)


def test_against_any_swept_number_or_the_trials_own_sums():
    table, cells, swept = make(lambda cells: rate(cells) * cells["width"] ** 2, T=TS, L=[4], width=[1, 2, 3])
    assert estimates(fit_of(table, cells, swept, against=["width", "T"])) == {"width": 2, "T": 0.25}
    assert [fit.where["T"] for fit in fit_of(table, cells, swept, against="width")] == TS
    table, cells, swept = make()
    assert estimates(fit_of(table, cells, swept, against=["T", "sigma"])) == {"T": 0.75, "sigma": 0.5}
    fit = fit_of(table.assign(sum_sigma_a=table["regret"] ** 2), cells, swept, against="sum_sigma_a")
    assert estimates(fit) == {"sum_sigma_a": 0.5} and noted(fit, "T varies too")


@pytest.mark.parametrize(
    "conjecture", ["sqrt(T) * L**0.25", "3 * min(T, 1e9)^(1/2) / L^-.25", lambda T, L: T**0.5 * L**0.25]
)
def test_a_conjecture_stands_beside_the_fit(conjecture):
    fit = fit_of(*make(), conjecture=conjecture)
    assert [each.conjecture for each in fit.exponents.values()] == pytest.approx([0.5, 0.25])
    assert "conjecture" in str(fit)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "regrt"}, "did you mean 'regret'"),
        ({"metric": "paired_regret"}, "Known: regret"),
        ({"against": "gap"}, "no swept number"),
        ({"conjecture": "sqrt(t)"}, "did you mean 'T'"),
        ({"conjecture": "sqrt(T"}, "not a formula"),
        ({"conjecture": "math.sqrt(T)"}, "cannot hold"),
        ({"conjecture": "print(T)"}, "cannot hold"),
        ({"conjecture": "T+" * 500 + "T"}, "at most"),
        ({"conjecture": lambda N: N}, "takes 'N'"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        fit_of(*make(), **options)


def test_cells_that_cannot_be_used_are_named():
    table, cells, swept = make(noise=0.01)
    table.loc[table["cell"] < 2, "regret"] = -1.0
    table = table[~table["cell"].isin([2, 4, 5])].iloc[:-2]
    fit = fit_of(table, cells, swept, trials=8, conjecture="log(T / 4096)")
    assert noted(fit, "not positive", "T = 1024, sigma = 0.002")
    assert noted(fit, "unfinished", "choice", "T = 1024, sigma = 0.016")
    assert noted(fit, "unfinished", "no trials", "T = 1024, sigma = 0.125")
    assert noted(fit, "fewer than 8", "T = 16384, sigma = 0.125")
    assert noted(fit, "conjecture has no exponents")
    assert fit.points["used"].sum() == 6 and fit.exponents["T"].estimate == pytest.approx(0.25, abs=0.02)
    assert noted(fit_of(*make(lambda cells: cells["T"], T=TS, L=[0, 1, 2])), "L is not a positive")
    assert noted(fit_of(table, cells, swept, policies=["unbegun"]), "9 cells", "no trials")


def test_too_little_data_is_named():
    fit = fit_of(*make(T=[64], L=[2]))
    assert not fit.exponents and noted(fit, "too few cells")
    fit = fit_of(*make(trials=1))
    assert estimates(fit) == {"T": 0.25, "L": 0.5}
    assert fit.exponents["T"].low is None and noted(fit, "single trial")
    assert noted(fit_of(*make(T=TS[:2], L=[2])), "too few levels of T")
    assert noted(fit_of(*make(noise=3.0)), "within noise of 0")


def test_drift_and_a_coarse_grid_are_named():
    table, cells, swept = make(lambda cells: 30 + cells["T"] ** 0.5, noise=0.01, T=TS, L=[1])
    fit = fit_of(table.assign(grid=100.0), cells, swept)
    assert fit.exponents["T"].drifts and noted(fit, "T still drifts")
    assert noted(fit, "T/N", "2 cells", "T = 16384")
    assert not fit_of(table.assign(grid=1e5, regret=1.0), cells, swept).notes


def test_labels_stay_text():
    table, cells, swept = make()
    assert "<b>" not in fit_trials(table.assign(policy="<b>"), cells, swept=swept)._repr_html_()


NOISES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
}
# How far two other choices lie below the worst, in standard errors, at the three levels of T.
LAGS = {
    "clear": [6, 6, 6],
    "tied": [0, 0, 0],
    "close": [1, 1, 1],
    "parting": [0, 2, 6],
    "half tied": [0, 1, 2],
}


def coverage(lags, noise, trials, repeats, spread=(0.45, 0.3, 0.2)):
    """How often the intervals of T and of L hold the truth, with noise that falls as T grows."""
    rng = np.random.default_rng(0)
    T, sigma = np.array(list(itertools.product(TS, SIGMAS))).T
    weights = np.array(list(slope_weights({"T": np.log(T), "L": np.log(T * sigma)}).values()))
    spread = np.repeat(spread, 3)[:, None, None]
    level = 1 - np.outer(np.repeat(lags, 3), [0, 1, 1])[..., None] * spread / math.sqrt(trials)
    hits = 0
    for _ in range(repeats):
        regret = (level + spread * NOISES[noise](rng, (9, 3, trials))) * rate({"T": T, "L": T * sigma})[
            :, None, None
        ]
        low, high = intervals(
            summarise(np.repeat(np.arange(27), trials), regret.ravel(), (9, 3)), weights
        ).sums
        hits += (low <= [0.25, 0.5]) & (high >= [0.25, 0.5])
    return hits / repeats


@pytest.mark.parametrize(
    ("lags", "noise", "trials"),
    [("clear", "normal", 8), ("tied", "skewed", 8), ("parting", "skewed", 8), ("half tied", "normal", 8)],
)
def test_intervals_cover_known_exponents(lags, noise, trials):
    # Where choices tie, the intervals err on the wide side.
    assert (
        0.92
        <= coverage(LAGS[lags], noise, trials, repeats=250).mean()
        <= (0.98 if lags == "clear" else 0.998)
    )


@pytest.mark.parametrize("budget", ["sigma = [0.01, 0.1]", "L = [4, 16]", "L_exponent = [0.25, 0.5]"])
def test_a_real_study(tmp_path, budget):
    (tmp_path / "study.toml").write_text(
        f"""seed = 1
        trials = 6
        sweep = {{T = [256, 512, 1024], {budget}}}
        instance = {{name = "two-price", hint = "interval", values = "constant"}}
        worst_of = {{gap = [1, inf]}}
        policy = [{{name = "hedge", grid = 4}}]"""
    )
    (fit,) = fastbid.run(fastbid.Study.from_file(tmp_path / "study.toml"), tmp_path / "out.h5").fit()
    assert (fit.metric, fit.where, len(fit.points)) == ("paired_regret", {}, 6)
    assert [each.theory for each in fit.exponents.values()] == pytest.approx([1 / 6, 1 / 3])
    assert len(fit.exponents["T"].local) == 2 and noted(fit, "T/N")
