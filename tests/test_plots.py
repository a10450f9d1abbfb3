import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import fastbid
from fastbid import InputError, plots
from tests import reports

STUDY_PLOTS = [name for name in plots.__all__ if name != "lift_over_time"]
REPLAY_PLOTS = [name for name in plots.__all__ if name not in ("exponent", "regret_against")]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return reports.study(tmp_path_factory.mktemp("plots"))


@pytest.fixture(scope="module")
def replay():
    return reports.replay()


def names(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def title(ax):
    return ax.get_title("left").replace("\n", " ")


def steepness(line):
    x, y = np.log(np.asarray(line.get_data(), float))
    return np.polyfit(x, y, 1)[0]


def assert_tidy(ax):
    """Every word is inside the figure, and clear of the others and of the data."""
    ax.figure.draw_without_rendering()
    words = [ax.xaxis.label, ax.yaxis.label, *ax.get_legend().get_texts()]
    words += [
        each for each in ax.get_children() if isinstance(each, matplotlib.text.Text) and each.get_text()
    ]
    for axis in (ax.xaxis, ax.yaxis):
        low, high = axis.get_view_interval()
        words += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    boxes = [ax.bbox, *(each.get_window_extent() for each in words)]
    frame = ax.figure.bbox.padded(1)
    for index, box in enumerate(boxes):
        assert frame.contains(*box.min) and frame.contains(*box.max)
        assert not box.padded(-0.5).count_overlaps(boxes[:index])
    assert ax.bbox.height > 150 and ax.bbox.width > 300


def test_measured_means_are_drawn_as_they_are(results):
    ax = plots.regret_against(results, "L", T=256)
    table = results.table().query("T == 256 and policy == 'hinted'")
    worst = table.groupby(["L", "gap"])["paired_regret"].mean().groupby("L").max()
    _, hinted, floor, theory = ax.lines
    np.testing.assert_allclose(hinted.get_data(), [worst.index, worst])
    np.testing.assert_allclose(
        floor.get_ydata(), results.cells().query("T == 256").groupby("L")["floor"].max()
    )
    assert steepness(theory) == pytest.approx(1 / 3)
    assert (ax.get_xscale(), ax.get_yscale(), title(ax)) == ("log", "log", "Measured at T = 256")
    points = results.fit()[1].points.query("T == 256")
    np.testing.assert_allclose(np.array(ax.collections[1].get_segments())[:, :, 1], points[["low", "high"]])


def test_a_line_of_the_sweep_says_what_moves_with_it(results):
    assert title(plots.regret_against(results, "T")) == "Measured at sigma = 0.05; L moving with T"
    assert title(plots.regret_against(results, "L")) == "Measured at T = 512"


@pytest.mark.parametrize("axis", ["T", "L"])
def test_the_fit_is_drawn_with_the_slopes_of_its_table(results, axis):
    fit = results.fit()[1]
    ax, found = plots.exponent(fit, axis), fit.exponents[axis]
    expected = [found.estimate, found.estimate, found.floor, found.floor, found.theory]
    np.testing.assert_allclose([steepness(line) for line in ax.lines], expected)
    assert len(ax.lines[1].get_xdata()) == 9
    assert f"{found.estimate:.3f} ({found.low:.3f} to {found.high:.3f})" in names(ax)[0]


def test_a_conjecture_is_drawn_beside_the_fit(results):
    ax = plots.exponent(results.fit(conjecture="T**0.4 * L"), "T")
    assert steepness(ax.lines[-1]) == pytest.approx(0.4)


def test_regret_over_time_ends_at_the_totals(results):
    ax = plots.regret_over_time(results, policies="hinted", T=512, sigma=0.02, gap=2)
    regret = results.table().query("T == 512 and sigma == 0.02 and gap == 2 and policy == 'hinted'")["regret"]
    np.testing.assert_allclose(ax.lines[0].get_xydata()[-1], [512, regret.mean()])
    band = ax.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(np.unique(band[band[:, 0] == 512, 1]), regret.quantile([0.1, 0.9]))


def test_bids_and_the_oracle_are_those_of_the_trace(results):
    cell = {"T": 512, "sigma": 0.02, "gap": 2}
    trace = results.stored_trace("hinted", **cell)
    prices, bids, *_ = plots.bids_over_time(results, "hinted", **cell).lines
    np.testing.assert_array_equal(bids.get_xydata(), trace[["round", "bid"]])
    np.testing.assert_array_equal(prices.get_ydata(), trace["price"])
    function = plots.oracle_function(results, **cell).lines[-1]
    np.testing.assert_array_equal(function.get_xydata(), [[1, trace["oracle_bid"][0]]])


def test_a_replays_curves_end_at_its_totals(replay):
    def ends(ax):
        return [line.get_ydata()[-1] for line in ax.lines]

    hinted = replay.policies["hinted"]
    ax = plots.reward_over_time(replay, policies="hinted")
    assert names(ax) == ["hinted", "hinted, without hints", "lipschitz oracle"]
    np.testing.assert_allclose(ends(ax), [hinted.reward, hinted.without_hints.reward, replay.oracle_reward])
    assert ends(plots.lift_over_time(replay))[0] == pytest.approx(hinted.lift.estimate)
    assert ends(plots.regret_over_time(replay, policies="hinted"))[0] == pytest.approx(hinted.regret)


@pytest.mark.parametrize(
    ("name", "kind"), [(n, "results") for n in STUDY_PLOTS] + [(n, "replay") for n in REPLAY_PLOTS]
)
def test_each_plot_takes_an_ax_or_makes_a_tidy_one(name, kind, request):
    source, before = request.getfixturevalue(kind), dict(matplotlib.rcParams.copy())
    assert_tidy(getattr(plots, name)(source))
    figure = Figure(figsize=(4, 4))
    ax = figure.add_subplot()
    assert getattr(plots, name)(source, ax=ax) is ax and ax.lines
    assert tuple(figure.get_size_inches()) == (4, 4)
    for form, start in (("pdf", b"%PDF"), ("svg", b"<?xml")):
        figure.savefig(saved := io.BytesIO(), format=form)
        assert saved.getvalue().startswith(start)
    assert repr(dict(matplotlib.rcParams.copy())) == repr(before)


def test_plots_need_no_pyplot_and_show_in_jupyter(results):
    code = (
        f"import sys, fastbid.plots; figure = fastbid.plots.exponent(fastbid.load({str(results.path)!r})).figure; "
        "assert figure._repr_png_().startswith(b'\\x89PNG') and 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_many_long_labels_stay_text_and_apart(tmp_path):
    labels = [reports.AWKWARD[0], *(f"{'a policy with a long name ' * 20}{n}" for n in range(9))]
    policies = {label: fastbid.Hedge(grid=8 + n) for n, label in enumerate(labels)}
    many = reports.study(tmp_path, policies=policies, sweep={"T": [64, 256], "sigma": [0.1]}, trials=2)
    for ax in (plots.regret_against(many), plots.regret_over_time(many)):
        assert_tidy(ax)
        assert names(ax)[0] == labels[0] and len(set(names(ax)[:8])) == 8
        assert "the first 8 of 10 policies" in title(ax)
        assert len({(line.get_color(), line.get_marker()) for line in ax.lines[:8]}) == 8
    assert_tidy(plots.bids_over_time(many, labels[0]))


def test_negative_regret_gets_a_linear_scale(tmp_path):
    instance = {"name": "switching", "sigma": 0.0001}
    lucky = reports.study(
        tmp_path, instance=instance, sweep={"T": [256, 512]}, worst_of={}, policies=[fastbid.HintBidder()]
    )
    ax = plots.regret_against(lucky)
    assert ax.get_yscale() == "linear" and ax.get_ylim()[0] < ax.lines[0].get_ydata().min() < 0
    with pytest.raises(InputError, match="no exponent was fitted in T"):
        plots.exponent(lucky)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda r: plots.regret_over_time(r, T=7), "choose T from 256, 512, 1,024"),
        (lambda r: plots.regret_over_time(r, sigmaa=7), "did you mean 'sigma'"),
        (lambda r: plots.regret_over_time(r, policies=["hintd"]), "did you mean 'hinted'"),
        (lambda r: plots.regret_against(r, "K"), "'K' is no number"),
        (lambda r: plots.exponent(r, "T", sigma=0.02), "regret_against draws a part"),
        (lambda r: plots.bids_over_time(r, trial=3), 'traces = "all"'),
        (lambda r: plots.lift_over_time(r), "needs a replay"),
        (lambda r: plots.exponent(str(r.path)), "needs a study's results"),
        (lambda r: plots.regret_over_time(str(r.path)), "not a str"),
    ],
)
def test_bad_requests_name_the_mend(results, draw, message):
    with pytest.raises(InputError, match=message):
        draw(results)
