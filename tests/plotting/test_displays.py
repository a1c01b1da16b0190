import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from sklearn.metrics import auc, roc_auc_score
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, IntervalScaler, SignatureCV, cross_evaluate
from sklearn_fuzzy._base.survival_metrics import estimate_dynamic_auc
from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.plotting import (
    CalibrationDisplay,
    ConfusionDisplay,
    ContributionDisplay,
    DecisionCurveDisplay,
    ExpressionHeatmapDisplay,
    ForestDisplay,
    GeneWeightsDisplay,
    KaplanMeierDisplay,
    MembershipDisplay,
    PanelSizeDisplay,
    RocCurvesDisplay,
    ScoreDisplay,
    SignatureSizeDisplay,
)

NAMES = ["$x_1$", "_name", "<script>", r"$\nonsense{$", "=1+1"]
rng = np.random.default_rng(0)
Y = np.arange(40) % 2
X = pd.DataFrame(rng.normal(size=(40, 5)) + Y[:, None], columns=NAMES)
SCORES = 1 / (1 + np.exp(0.5 - X.mean(axis=1).to_numpy()))
GROUPS = np.resize(NAMES, 40)
TIME, EVENT = np.ceil(rng.exponential(5, 40)), rng.random(40) < 0.7
RATIOS = pd.DataFrame(
    {"hazard_ratio": [2, 1, np.nan, 3, 1], "ci_low": 0.5, "ci_high": 4.0, "p": 1e-5}, NAMES
)
CALIBRATION = {"predicted": [0.1, 0.4], "observed": [0.2, 0.3]}
PANELS = pd.DataFrame({"estimate": [0.8, 0.7], "ci_low": 0.6, "ci_high": 0.9}, [20, 5])


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def get_texts(ax):
    return [text.get_text() for text in ax.texts]


def render_svg(display):
    display.figure_.set_size_inches(display.figsize)
    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(buffer, format="svg")
    return buffer.getvalue()


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: RocCurvesDisplay.from_predictions(Y, X, ax=ax),
        lambda ax: KaplanMeierDisplay.from_predictions(TIME, EVENT, GROUPS, ax=ax),
        lambda ax: ExpressionHeatmapDisplay.from_predictions(X, SCORES, grade=GROUPS, ax=ax),
        lambda ax: ScoreDisplay.from_predictions(SCORES, GROUPS, ax=ax),
        lambda ax: GeneWeightsDisplay.from_weights(X.mean(), frequency=X.std() / 2, ax=ax),
        lambda ax: MembershipDisplay.from_estimator(LAMDA().fit(X, GROUPS), X, "$x_1$", ax=ax),
        lambda ax: ForestDisplay.from_table(RATIOS, ax=ax),
        lambda ax: ConfusionDisplay.from_matrix(np.eye(5), NAMES, ax=ax),
        lambda ax: CalibrationDisplay.from_curves(dict.fromkeys(NAMES, CALIBRATION), ax=ax),
        lambda ax: DecisionCurveDisplay.from_net_benefits(
            [0.1, 0.5], dict.fromkeys(NAMES, (0.3, 0.1)), [0.3, -0.2], ax=ax
        ),
        lambda ax: PanelSizeDisplay.from_table(
            PANELS, chosen_size=5, references=dict.fromkeys(NAMES, 0.7), ax=ax
        ),
    ],
)
def test_display_keeps_names_as_text_inside_the_figure(draw, ax):
    open_figures = pyplot.get_fignums()
    display = draw(ax)
    assert pyplot.get_fignums() == open_figures
    assert display.ax_ is ax
    texts = list(ElementTree.fromstring(render_svg(display)).itertext())
    for name in NAMES:
        assert any(text.startswith(name) for text in texts)
    drawn = display.figure_.get_tightbbox()
    assert (drawn.min > -0.05).all()
    assert (drawn.max < np.add(display.figsize, 0.05)).all()


def test_display_opens_a_figure_without_axes(ax):
    pyplot.switch_backend("agg")
    display = ScoreDisplay.from_predictions(SCORES)
    assert display.figure_ is pyplot.gcf()
    pyplot.close(display.figure_)
    np.testing.assert_allclose(
        display.plot(ax).ax_.collections[0].get_offsets()[:, 1], sorted(SCORES)
    )


def test_kaplan_meier_matches_lifelines_and_counts_patients_at_risk(ax):
    time = np.append(TIME[:-1], np.nan)
    KaplanMeierDisplay.from_predictions(time, EVENT, Y, order=[1, 0], ax=ax)
    rows = (Y == 1) & ~np.isnan(time)
    expected = KaplanMeierFitter().fit(time[rows], EVENT[rows]).survival_function_
    np.testing.assert_allclose(ax.lines[0].get_ydata(), expected.iloc[:, 0])
    counts = [str(np.sum(time[rows] >= tick)) for tick in ax.get_xticks()]
    assert get_texts(ax)[1 : 2 + len(counts)] == ["1:", *counts]
    with pytest.raises(InputError, match="order lacks"):
        KaplanMeierDisplay.from_predictions(time, EVENT, Y, order=[1], ax=ax)


def test_roc_areas_equal_the_reported_aucs(ax):
    tied = np.round(SCORES, 1)
    display = RocCurvesDisplay.from_predictions(Y, {"a": tied}, pos_label=0, ax=ax)
    assert display.aucs["a"] == pytest.approx(roc_auc_score(Y == 0, tied))
    held_out = cross_evaluate(LAMDA(), X, Y, random_state=0)
    display = RocCurvesDisplay.from_evaluations({"a": held_out}, ax=ax)
    assert auc(*display.curves["a"]) == pytest.approx(held_out.metrics["auc"])


def test_heat_map_is_standardized_and_ordered_by_score(ax):
    display = ExpressionHeatmapDisplay.from_predictions(X.assign(flat=0.1), SCORES, ax=ax)
    image = display.heatmap_ax_.images[0].get_array()
    np.testing.assert_allclose(image[:5].T, ((X - X.mean()) / X.std()).iloc[np.argsort(SCORES)])
    np.testing.assert_allclose(image[5], 0, atol=1e-12)


def test_forest_marks_what_is_not_estimable(ax):
    ForestDisplay.from_table(RATIOS, ax=ax)
    assert get_texts(ax)[6:9] == ["2.00 (0.50 to 4.00)", "1.00 (0.50 to 4.00)", "not estimable"]
    ax.clear()
    ForestDisplay.from_table(RATIOS * np.nan, ax=ax)
    assert get_texts(ax).count("not estimable") == 5


def test_forest_draws_a_pooled_row_as_a_diamond(ax):
    table = pd.DataFrame(
        {"estimate": [None, 0.8, 0.7], "ci_low": [None, 0.6, 0.65], "ci_high": [None, 0.9, 0.75]},
        ["title", "cohort", "pooled"],
    ).assign(heading=[True, False, False], pooled=[False, False, True], n=[None, 1200, 1200])
    ForestDisplay.from_table(table, scale="concordance", ax=ax)
    (diamond,) = ax.patches
    np.testing.assert_allclose(diamond.get_xy()[:4, 0], [0.65, 0.7, 0.75, 0.7])
    assert [list(line.get_xdata()) for line in ax.lines] == [[0.5, 0.5], [0.8]]
    assert get_texts(ax)[4:] == ["0.80 (0.60 to 0.90)", "0.70 (0.65 to 0.75)", "n", *["1,200"] * 2]


def test_confusion_display_shades_by_observed_class(ax):
    ConfusionDisplay.from_matrix([[3, 1], [0.4, 1.6]], ["a", "b"], ax=ax)
    np.testing.assert_allclose(ax.images[0].get_array(), [[0.75, 0.25], [0.2, 0.8]])
    assert get_texts(ax) == ["3", "1", "0.4", "1.6"]


def test_curve_displays_draw_the_given_values(ax):
    PanelSizeDisplay.from_table(PANELS, ax=ax)
    CalibrationDisplay.from_curves({"a": CALIBRATION}, ax=ax)
    DecisionCurveDisplay.from_net_benefits([0.1, 0.5], {"a": [0.3, 0.1]}, [0.3, -0.2], ax=ax)
    assert [ax.lines[index].get_xydata().tolist() for index in (0, 1, 3, 4)] == [
        [[5, 0.7], [20, 0.8]],
        [[0.1, 0.2], [0.4, 0.3]],
        [[0.1, 0.3], [0.5, 0.1]],
        [[0.1, 0.3], [0.5, -0.2]],
    ]


def test_roc_display_handles_several_classes_and_survival(ax):
    labels, scores = np.arange(40) % 3, X.to_numpy()[:, :3].round(1)
    expected = [roc_auc_score(labels == code, scores[:, code]) for code in range(3)]
    by_class = RocCurvesDisplay.from_predictions(labels, {"a": scores}, ax=ax).aucs
    assert by_class == pytest.approx(dict(zip("012", expected, strict=True)))
    by_model = RocCurvesDisplay.from_predictions(labels, {"a": scores, "b": -scores}, ax=ax).aucs
    assert by_model == pytest.approx({"a": np.mean(expected), "b": 1 - np.mean(expected)})
    with pytest.raises(InputError, match=r"shape \(40, 3\)"):
        RocCurvesDisplay.from_predictions(labels, {"a": SCORES}, ax=ax)
    y = np.rec.fromarrays([EVENT, TIME], names="event,time")
    area = RocCurvesDisplay.from_predictions(y, {"a": SCORES}, horizon=4, ax=ax).aucs["a"]
    assert area == pytest.approx(estimate_dynamic_auc(EVENT, TIME, SCORES, 4).value)


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, ax: ScoreDisplay.from_predictions(x[0], calls=x[1] > 0.5, ax=ax),
        lambda x, ax: ExpressionHeatmapDisplay.from_predictions(x.T, x[0], grade=x[1] > 0.5, ax=ax),
        lambda x, ax: RocCurvesDisplay.from_predictions(x[0] > 0.5, dict(enumerate(x)), ax=ax),
        lambda x, ax: KaplanMeierDisplay.from_predictions(x[0], x[1] > 0.5, x[2] > 0.5, ax=ax),
    ],
)
def test_display_of_20000_samples_makes_a_small_svg(draw, ax):
    assert len(render_svg(draw(np.random.default_rng(0).random((10, 20_000)), ax))) < 300_000


def test_label_with_control_characters_keeps_the_svg_valid(ax):
    display = ConfusionDisplay.from_matrix(np.eye(2), ["a\x00b", "c\x1b\nd"], ax=ax)
    assert {"a b", "c d"} <= set(ElementTree.fromstring(render_svg(display)).itertext())


def test_displays_read_a_fitted_search(ax):
    search = SignatureCV(MEMBAS(), sizes=[1, 2, 4], random_state=0).fit(X, Y)
    results = pd.DataFrame(search.cv_results_)
    expected = results.error[results.exigency == search.best_exigency_]
    np.testing.assert_allclose(
        SignatureSizeDisplay.from_estimator(search, ax=ax).rates.error, expected
    )
    genes = search.selected_features_.tolist()
    weights = GeneWeightsDisplay.from_estimator(search, ax=ax).weights
    np.testing.assert_allclose(weights, pd.Series(MEMBAS().fit(X, Y).weights_, NAMES)[genes])
    curves = MembershipDisplay.from_estimator(search, X, genes[0], y=Y, ax=ax).memberships
    gene = X[genes[0]][Y == 1]
    np.testing.assert_allclose(
        curves["1"], np.exp(-((curves.index - gene.mean()) ** 2) / (2 * gene.var())), atol=1e-5
    )


def test_membership_display_draws_categories_and_intervals(ax):
    mixed = pd.DataFrame({"er": ["+", "-"] * 20, "g_lower": Y - 1.0, "g_upper": Y + 1.0})
    model = LAMDA().fit(mixed, Y)
    bars = MembershipDisplay.from_estimator(model, mixed, "er", ax=ax).memberships
    assert bars.loc["+"].tolist() == pytest.approx([21 / 22, 1 / 22])
    curves = MembershipDisplay.from_estimator(model, mixed, "g", ax=ax).memberships
    assert curves.loc[0.0, "0"] == curves.loc[1.0, "1"] == pytest.approx(1)
    with pytest.raises(InputError, match="'h' is not among"):
        MembershipDisplay.from_estimator(model, mixed, "h", ax=ax)


def test_size_display_uses_the_chosen_membership(ax):
    memberships = ["binomial", "gaussian"]
    search = SignatureCV(sizes=[1, 2, 4], exigencies=[1], memberships=memberships, random_state=0)
    errors = search.fit(X, Y).cv_results_["error"].reshape(2, 3)
    rates = SignatureSizeDisplay.from_estimator(search, ax=ax).rates
    assert rates.index.tolist() == [1, 2, 4]
    chosen = memberships.index(search.best_estimator_[-1].membership)
    np.testing.assert_allclose(rates.error, errors[chosen])


def test_displays_read_a_search_that_ends_a_pipeline(ax):
    model = make_pipeline(IntervalScaler(), SignatureCV(sizes=[2], random_state=0)).fit(X, Y)
    drawn = ContributionDisplay.from_estimator(model, X[:1], pos_label=1, ax=ax).contributions
    against, in_favor = model.predict_proba(X[:1])[0]
    assert drawn.sum() == pytest.approx(np.log(in_favor / against))
    curves = MembershipDisplay.from_estimator(model, X, drawn.index[0], ax=ax).memberships
    assert curves.index[[0, -1]].tolist() == pytest.approx([0, 1])


def test_membership_display_peaks_at_each_prototype(ax):
    subtypes = pd.DataFrame({"g": [0.0, 4.0, 199.0, 100.0] * 10})
    model = LAMDA(n_prototypes=2).fit(subtypes, Y)
    curves = MembershipDisplay.from_estimator(model, subtypes, "g", y=Y, ax=ax).memberships
    assert curves.columns.tolist() == ["0", "1"]
    np.testing.assert_allclose(curves["0"].iloc[[0, 199]], 1)
    np.testing.assert_allclose(curves["1"].iloc[[4, 100]], 1)
