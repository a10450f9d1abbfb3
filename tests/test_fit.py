import itertools
import json
import math

import numpy as np
import pandas as pd
import pytest

import fastbid
from fastbid.analysis.fit import fit_trials
from fastbid.errors import InputError
from fastbid.store.contents import Contents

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
        ({"quantile": 90}, "between 0 and 1"),
        ({"quantile": 0.5}, "realised = true"),
        ({"quantile": 0.5, "metric": "paired_regret"}, "not the right quantiles"),
        ({"quantile": 0.9, "metric": "regret"}, "at least 36 trials of every choice, and this study has 8"),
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
    assert noted(fit, "the trials so far", "T = 16384, sigma = 0.125")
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


def test_a_fit_is_called_worst_case_only_if_the_adversary_has_a_choice():
    table, cells, swept = make()
    assert fit_of(table, cells, swept).title == "p: worst-case mean regret"
    assert fit_of(table, cells[cells["gap"] == 1], swept).title == "p: mean regret"


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (
            {},
            "lipschitz oracle or more; run the study with a stronger oracle: monotone, piecewise:switches=S or",
        ),
        ({"oracle": "piecewise:switches=2"}, "piecewise with more switches, or omniscient"),
        ({"oracle": "omniscient"}, "no oracle is stronger"),
        ({"metric": "pseudo_regret"}, "best in expectation or more; fit the metric regret, with a stronger"),
    ],
)
def test_a_policy_that_beats_the_oracle_is_told_of_a_stronger_one(options, advice):
    table, cells, swept = make(lambda cells: -rate(cells), noise=0.1)
    table["pseudo_regret"] = table["regret"]
    fit = fit_of(table, cells, swept, **{"metric": "regret"} | options)
    assert noted(fit, "left out 9 cells", advice) and noted(fit, "0 of the 9 cells")
    assert not noted(fit, "sweep")


def test_a_mean_that_noise_took_below_zero_is_not_blamed_on_the_oracle():
    table, cells, swept = make(T=TS, L=[1])
    table.loc[table["cell"] < 2, "regret"] = np.tile([-3.0, 2.0], 8)
    fit = fit_of(table, cells, swept)
    assert noted(fit, "left out 1 cell", "run more trials") and not noted(fit, "oracle")


def adversaries(exact_regret=3.0):
    """A noisy adversary with a floor, an exact one, and one with two trials, whose metrics all differ."""
    cells = pd.DataFrame(itertools.product(TS, ["paired", "exact", "brief"]), columns=["T", "adversary"])
    cells["floor"] = np.where(cells["adversary"] == "paired", cells["T"] ** 0.5 / 2, np.nan)
    cells["K"] = np.where(cells["adversary"] == "paired", 4, np.nan)
    asked = cells["adversary"].map({"paired": 16, "exact": 1, "brief": 2})
    table = cells.loc[cells.index.repeat(asked)].rename_axis("cell").reset_index().assign(policy="p")
    size, kind = table["T"] ** 0.5 * (1 + 0.01 * (-1) ** table.index), table["adversary"]
    table["paired_regret"] = (2 * size).where(kind == "paired")
    table["pseudo_regret"] = np.select(
        [kind == "paired", kind == "exact"], [50 * size, exact_regret * table["T"] ** 0.5], np.nan
    )
    table["regret"] = np.where(kind == "brief", 1, 100) * size
    return table, cells, ["T"], {"trials": asked, "exact": cells.index[asked == 1]}


@pytest.mark.parametrize(("exact_regret", "worst", "multiple"), [(3, "exact", 6), (1.5, "paired", 4)])
def test_each_adversary_is_measured_by_its_best_metric(exact_regret, worst, multiple):
    *tables, design = adversaries(exact_regret)
    fit = fit_of(*tables, **design)
    assert fit.metric == "paired_regret or pseudo_regret or regret" and fit.notes == []
    assert fit.worst_adversaries() == {worst: 3} and f"the worst adversary is {worst} in 3 cells" in str(fit)
    assert fit.points["floor_multiple"].tolist() == pytest.approx([multiple] * 3)
    T = fit.exponents["T"]
    assert T.low - 1e-9 <= 0.5 <= T.high + 1e-9 and (T.high - T.low < 1e-9) == (worst == "exact")


def test_only_the_design_excuses_few_trials():
    table, cells, swept, design = adversaries()
    fit = fit_of(table, cells, swept, trials=design["trials"])
    assert fit.exponents["T"].low is None and noted(fit, "single trial")
    assert noted(fit_of(table.iloc[1:], cells, swept, **design), "unfinished", "1 cell (T = 1024)")
    contending = table.assign(regret=table["regret"] * 3)
    assert noted(fit_of(contending, cells, swept, **design), "rough with fewer than 5")
    with pytest.raises(InputError, match="the adversary brief has no paired_regret"):
        fit_of(table, cells, swept, **design, metric="paired_regret")


def test_adversaries_may_set_their_own_sizes():
    table, cells, _, design = adversaries()
    assert estimates(fit_of(table, cells, [], **design)) == {"T": 0.5}


def test_the_default_metric_respects_a_chosen_oracle_and_older_trials():
    table, cells, swept = make()
    table["pseudo_regret"] = table["regret"] / 2
    assert fit_of(table, cells, swept).metric == "pseudo_regret"
    fit = fit_of(table, cells, swept, oracle="piecewise:switches=3")
    assert fit.metric == "regret" and fit.exponents["T"].theory is None
    table.loc[0, "pseudo_regret"] = np.nan
    assert fit_of(table, cells, swept).metric == "regret"
    table["paired_regret"] = table["regret"]
    assert fit_of(table, cells, swept, oracle="omniscient").metric == "regret"


@pytest.mark.parametrize(
    ("oracle", "values", "has_floor"),
    [
        ("constant", "constant", True),
        ("constant", "varying", False),
        ("mine:Oracle", "constant", False),
        ("monotone", "varying", True),
    ],
)
def test_no_floor_stands_beside_an_oracle_that_may_be_weaker(oracle, values, has_floor):
    table, cells, swept = make()
    fit = fit_of(table, cells, swept, oracle=oracle, one_value=cells.index if values == "constant" else ())
    assert (fit.exponents["T"].floor is not None) == bool(fit.floor_multiples()) == has_floor


def steady_or_not(generator, T, sigma, spread):
    price = generator.random(T)
    return {
        "value": 1 - spread * generator.random(T),
        "price": price,
        "hint": price,
        "sigma": np.full(T, sigma),
    }


@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_the_theory_stands_beside_the_constant_oracle_if_an_adversarys_value_is_constant(tmp_path, spread):
    instance = {"name": "tests.test_fit:steady_or_not", "sigma": 0.1, "spread": spread}
    study = fastbid.Study(
        instance=instance, sweep={"T": [64, 128, 256]}, policies="hedge", trials=4, oracle="constant"
    )
    (fit,) = fastbid.run(study, tmp_path / "out.h5").fit()
    assert (fit.exponents["T"].theory is None) == bool(spread)


@pytest.mark.parametrize(
    ("instance", "has_theory"),
    [
        ({"name": "two-price", "values": "constant"}, True),
        ({"name": "two-price", "values": "varying"}, False),
        ({"name": "iid", "value": 0.8}, True),
        ({"name": "iid", "value": [0.4, 0.8]}, False),
    ],
)
def test_a_file_that_does_not_say_whether_the_value_is_constant(tmp_path, monkeypatch, instance, has_theory):
    """Format 1 has no such column."""
    write = Contents.write

    def write_without_it(contents, file):
        write(contents, file)
        del file["cells/one_value"]

    monkeypatch.setattr(Contents, "write", write_without_it)
    sweep = {"T": [64, 128, 256], "sigma": [0.1]}
    study = fastbid.Study(instance=instance, sweep=sweep, policies="hedge", trials=4, oracle="constant")
    fastbid.run(study, tmp_path / "out.h5")
    (fit,) = fastbid.load(tmp_path / "out.h5").fit("regret")
    assert (fit.exponents["T"].theory is not None) == has_theory


def test_a_number_that_the_conjecture_names_is_an_axis_with_no_theory():
    table, cells, swept = make(lambda cells: rate(cells) * cells["low"] ** 2, T=TS, L=[4], low=[1, 2, 3])
    for conjecture in ("sqrt(T * low)", lambda T, low: math.sqrt(T * low)):
        fit = fit_of(table, cells, swept, conjecture=conjecture)
        assert estimates(fit) == {"T": 0.25, "low": 2}
        assert [each.theory for each in fit.exponents.values()] == [pytest.approx(1 / 6), None]
        assert fit.exponents["low"].conjecture == pytest.approx(0.5)
    for conjecture in ("sqrt(T)", "low * T**(1 / low)"):
        assert [fit.where["low"] for fit in fit_of(table, cells, swept, conjecture=conjecture)] == [1, 2, 3]
    assert estimates(fit_of(*make(), conjecture="T * sigma")) == {"T": 0.75, "sigma": 0.5}


def test_a_policys_swept_arguments_are_parameters():
    table, cells, swept = make(noise=0.05, T=TS, L=[4])
    members = {
        f"h{size}{gap}": {"policy": "h", "size": size, "gap": gap} for size in (1, 4, 16) for gap in "ab"
    }
    parts = [
        table.assign(policy=name, regret=table["regret"] / each["size"]) for name, each in members.items()
    ]
    tables = pd.concat([*parts, table], ignore_index=True), cells, swept
    assert [fit.policy for fit in fit_of(*tables, families=members)] == [*members, "p"]

    first, second, plain = fit_of(*tables, families=members, conjecture="T / sqrt(size)")
    assert (first.policy, second.policy) == ("h with policy_gap = a", "h with policy_gap = b")
    size = first.exponents["size"]
    assert (size.conjecture, size.theory, size.floor) == (pytest.approx(-0.5), None, None)
    # The members met the same rounds, so their noise cancels in size, and does not average out in T.
    assert [size.low, size.high] == pytest.approx([-1, -1], abs=0.005)
    together, alone = first.exponents["T"], plain.exponents["T"]
    assert together.high - together.low == pytest.approx(alone.high - alone.low, rel=0.2)
    assert list(plain.exponents) == ["T"] and noted(plain, "sweeps no number size")

    fits = fit_of(*tables, families=members, against="size", policies=["h1a", "h4a"])
    assert [(fit.where["T"], estimates(fit)) for fit in fits] == [(T, {"size": -1}) for T in TS]
    with pytest.raises(InputError, match="'policy_gap', which is no swept number"):
        fit_of(*tables, families=members, against="policy_gap")


def test_a_quantile_has_its_own_exponent():
    table, cells, swept = make(trials=400, T=TS, L=[1])
    luck = np.random.default_rng(1).normal(size=len(table))
    T = cells["T"][table["cell"]].to_numpy()
    table["realised_regret"] = table["regret"] + 10 * T**0.5 * (
        luck - pd.Series(luck).groupby(table["cell"]).transform("mean")
    )
    assert estimates(fit_of(table, cells, swept, metric="realised_regret")) == {"T": 0.25}
    fit = fit_of(table, cells, swept, quantile=0.9)
    worst = table.groupby("cell")["realised_regret"].quantile(0.9).groupby(cells["T"]).max()
    assert fit.points["estimate"].tolist() == pytest.approx(worst.tolist())
    found = fit.exponents["T"]
    assert 0.3 < found.low < 0.5 < found.high and (found.theory, found.floor) == (None, None)
    assert fit.title == "p: worst-case 0.9 quantile of realised_regret"
    early = fit_of(table.iloc[370:], cells, swept, quantile=0.9, trials=400)
    assert noted(early, "left out 1 cell (T = 1024", "too few trials")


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
