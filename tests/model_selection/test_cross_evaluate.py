import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lifelines.utils import concordance_index
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, recall_score, roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    InputError,
    InterSym,
    IntervalNoise,
    SignatureCV,
    cross_evaluate,
)
from sklearn_fuzzy._base.design import read_design
from sklearn_fuzzy._base.metrics import evaluate_independent
from sklearn_fuzzy._base.targets import read_target
from sklearn_fuzzy.preprocessing import ScaleConverter
from tests.samples import add_names, make_genes, make_mixed_frame


class LinearRisk(BaseEstimator):
    """Foreign risk model whose scores have a different offset in each fit."""

    def fit(self, X, y):
        self.coef_ = -np.log1p(y["time"]) @ (X - X.mean(axis=0))
        self.offset_ = 100 * y["time"].sum()
        return self

    def predict(self, X):
        return X @ self.coef_ + self.offset_


def make_survival(n_samples):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_samples, 4))
    time, censoring = random.exponential([np.exp(-1.5 * X[:, 0]), np.full(n_samples, 3)])
    y = np.empty(n_samples, dtype=[("event", bool), ("time", float)])
    y["event"], y["time"] = time < censoring, np.minimum(time, censoring).round(1)
    return X, y


@pytest.mark.parametrize("pos_label", [None, "good"])
def test_metrics_equal_scikit_learn_averaged_over_repeats(pos_label):
    X, y = make_mixed_frame()
    y, model = np.array(["good", "poor"])[y], make_pipeline(MEMBAS(2), LAMDA())
    result = cross_evaluate(model, X, y, pos_label=pos_label, random_state=0)
    negative, positive = ("poor", "good") if pos_label else ("good", "poor")
    assert len(result.splits) == 25
    rows, all_scores, counts = [], [], []
    for first in range(0, 25, 5):
        splits = result.splits[first : first + 5]
        probabilities = cross_val_predict(model, X, y, cv=splits, method="predict_proba")
        scores, calls = (
            probabilities[:, int(not pos_label)],
            np.unique(y)[probabilities.argmax(axis=1)],
        )
        all_scores.append(scores)
        counts.append(confusion_matrix(y, calls, labels=[negative, positive]).ravel())
        rows.append(
            {
                "auc": roc_auc_score(y == positive, scores),
                "balanced_accuracy": balanced_accuracy_score(y, calls),
                "accuracy": np.mean(y == calls),
                "sensitivity": recall_score(y, calls, pos_label=positive),
                "specificity": recall_score(y, calls, pos_label=negative),
            }
        )
    assert result.metrics == pytest.approx(pd.DataFrame(rows).mean().to_dict())
    assert_allclose(result.repeat_scores, all_scores)
    assert_allclose(result.scores, np.mean(all_scores, axis=0))
    assert_allclose([result.confusion[key] for key in ("tn", "fp", "fn", "tp")], np.mean(counts, 0))
    for name, (low, high) in result.intervals.items():
        assert 0 <= low < result.metrics[name] < high <= 1


def test_repeat_predictions_are_none_where_not_tested():
    X, y = make_genes()
    y, rows = np.array(["good", "poor"])[y], np.arange(40)
    splits = [(rows[20:], rows[:20]), (rows[:20], rows[20:]), (rows[30:], rows[:30])]
    first, second, third = (LAMDA().fit(X[a], y[a]).predict(X[b]).tolist() for a, b in splits)
    calls = cross_evaluate(LAMDA(), X, y, cv=splits).repeat_predictions
    assert calls.tolist() == [first + second, third + [None] * 10]


def test_multiclass_auc_is_one_vs_rest():
    X, y = make_genes(60, n_classes=3)
    result = cross_evaluate(LAMDA(), X, y, cv=4, random_state=0)
    scores = cross_val_predict(LAMDA(), X, y, cv=result.splits, method="predict_proba")
    assert_allclose(result.scores, scores)
    assert_array_equal(result.predictions, scores.argmax(axis=1))
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(y, scores, multi_class="ovr"))


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (make_pipeline(StandardScaler(), SVC()), "decision_function"),
        (make_sampling_pipeline(SMOTE(random_state=0), MEMBAS(3), LAMDA()), "predict_proba"),
    ],
)
def test_leave_one_out_accepts_any_estimator(model, method):
    X, y = make_genes(24)
    result = cross_evaluate(model, X, y, cv=LeaveOneOut())
    scores = cross_val_predict(model, X, y, cv=LeaveOneOut(), method=method).reshape(24, -1)[:, -1]
    assert_allclose(result.scores, scores)
    assert result.metrics["auc"] == pytest.approx(roc_auc_score(y, scores))


def test_samples_never_held_out_have_no_score():
    result = cross_evaluate(
        LAMDA(), *make_genes(), cv=ShuffleSplit(2, test_size=10, random_state=0)
    )
    is_tested = np.isin(np.arange(40), [test for _, test in result.splits])
    assert_array_equal(np.isnan(result.scores), ~is_tested)
    assert np.isfinite(list(result.intervals.values())).all()


def test_selection_frequency_counts_folds():
    X, y = make_genes(30, 50)
    model = make_pipeline(IntervalNoise(random_state=0), InterSym(4), LAMDA())
    result = cross_evaluate(model, add_names(X), y, cv=5, random_state=0)
    fitted = cross_validate(model, add_names(X), y, cv=result.splits, return_estimator=True)
    counts = Counter(name for one in fitted["estimator"] for name in one[1].selected_features_)
    assert result.selection_frequency.to_dict() == {name: n / 5 for name, n in counts.items()}
    assert result.selection_frequency.is_monotonic_decreasing
    assert cross_evaluate(LAMDA(), X, y, cv=2).selection_frequency.empty


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(VarianceThreshold(), MEMBAS(1), LAMDA()),
        make_pipeline(VarianceThreshold(), SelectKBest(k=1), GaussianNB()),
        make_pipeline(VarianceThreshold(), SignatureCV(sizes=[1])),
        GridSearchCV(make_pipeline(MEMBAS(1), LAMDA()), {"lamda__exigency": [1]}, cv=2),
    ],
)
def test_names_are_followed_through_steps_that_drop_them(model):
    X, y = make_genes()
    X[:, 0], X[:, 5] = 0, X[:, 5] + 9 * y
    assert cross_evaluate(model, add_names(X), y, cv=2).selection_frequency.to_dict() == {"g5": 1}
    assert cross_evaluate(model, X, y, cv=2).selection_frequency.to_dict() == {"x5": 1}


def test_random_state_seeds_every_part():
    X, y = make_genes()
    model = make_pipeline(IntervalNoise(), SignatureCV(InterSym(), sizes=[2, 4]))
    first, again, other = (cross_evaluate(model, X, y, cv=3, random_state=s) for s in (0, 0, 1))
    assert_array_equal(first.scores, again.scores)
    assert not np.array_equal(first.scores, other.scores)
    assert model[0].random_state is None


def test_paired_difference_requires_the_same_splits():
    X, y = make_genes(80)
    signal = cross_evaluate(LAMDA(), X[:, :2], y, cv=4, random_state=0)
    noise = cross_evaluate(LAMDA(), X[:, -1:], y, cv=signal.splits)
    difference, low, high = signal.auc_difference(noise)
    assert difference == pytest.approx(signal.metrics["auc"] - noise.metrics["auc"])
    assert 0 < low < difference < high
    assert signal.compare(noise).p == noise.compare(signal).p < 0.05
    assert signal.compare(signal).p == 1
    with pytest.raises(InputError, match="same splits"):
        signal.auc_difference(cross_evaluate(LAMDA(), X, y, cv=4, random_state=1))


def test_perfect_predictions_keep_an_interval():
    X, y = make_genes()
    low, high = cross_evaluate(LAMDA(), X + 30 * y[:, None], y, cv=2).intervals["auc"]
    assert 0.5 < low < 0.99
    assert high == 1


def test_intervals_hold_their_level_on_permuted_labels():
    X, y = make_genes(60, 100)
    random, model = np.random.default_rng(0), make_pipeline(MEMBAS(10), LAMDA())
    runs = [
        cross_evaluate(model, X, random.permutation(y), cv=5, random_state=0) for _ in range(120)
    ]
    for name in ("auc", "balanced_accuracy"):
        misses = sum(not run.intervals[name][0] <= 0.5 <= run.intervals[name][1] for run in runs)
        assert misses <= 11  # Exceeded 2% of the time at the nominal level.


def test_ci_of_a_stable_model_is_close_to_the_textbook_one():
    X, y = make_genes(300, 2)
    result = cross_evaluate(LAMDA(), X, y, random_state=0)
    textbook = evaluate_independent(result.target, result.all_scores[0])["auc"]
    ratio = np.ptp(result.intervals["auc"]) / (textbook.ci_high - textbook.ci_low)
    assert 1 < ratio < 1.2
    # One repeat cannot show that the model is stable.
    assert np.ptp(result.take_repeats(1).intervals["auc"]) > 1.2 * np.ptp(result.intervals["auc"])


def test_auc_counts_only_pairs_within_a_stratum():
    X, y = make_genes(60)
    strata = np.arange(60) % 3
    result = cross_evaluate(LAMDA(), X[:, :1].round(), y, cv=3, strata=strata, random_state=0)
    is_pair = (y[:, None] > y) & (strata[:, None] == strata)
    signs = np.sign(result.scores[:, None] - result.scores)[is_pair]
    assert result.metrics["auc"] == pytest.approx((1 + signs.mean()) / 2)


def test_survival_scores_are_ranked_within_folds():
    X, y = make_survival(90)
    result = cross_evaluate(LinearRisk(), X, y, cv=3, horizon=1, random_state=0)
    values, pair_counts = [], []
    for train, test in result.splits:
        model = LinearRisk().fit(X[train], y[train])
        event, time, risk = y["event"][test], y["time"][test], model.predict(X[test])
        values.append(concordance_index(time, -risk, event))
        is_later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
        pair_counts.append(is_later[event].sum())
        assert_array_equal(result.all_calls[0, test], risk > np.median(model.predict(X[train])))
    assert result.metrics["c_index"] == pytest.approx(np.average(values, weights=pair_counts))
    assert list(result.intervals) == ["c_index", "uno_c_index", "auc"]
    assert min(low for low, _ in result.intervals.values()) > 0.6


def test_survival_memory_is_linear_in_the_sample_count():
    X, y = make_survival(20_000)
    cross_evaluate(LinearRisk(), X[:50], y[:50], cv=2).intervals  # noqa: B018
    tracemalloc.start()
    try:
        result = cross_evaluate(LinearRisk(), X, y, cv=2, groups=np.arange(20_000) // 2)
        assert result.intervals["c_index"][0] > 0.7
        assert tracemalloc.get_traced_memory()[1] < 1000 * len(y)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LAMDA(), {}, "is a classifier"),
        (LinearRisk(), {"horizon": 1000}, "beyond the follow-up"),
        (LinearRisk(), {"cv": LeaveOneOut()}, "no two samples with different outcomes in one fold"),
    ],
)
def test_invalid_survival_evaluations_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        cross_evaluate(model, *make_survival(20), **options).metrics  # noqa: B018


def test_stateless_step_runs_once_with_the_same_result(monkeypatch):
    X, y = make_genes()
    expected = cross_evaluate(
        LAMDA(), ScaleConverter("ct").fit_transform(X), y, cv=3, random_state=0
    )
    calls, transform = [], ScaleConverter.transform
    monkeypatch.setattr(ScaleConverter, "transform", lambda *a: calls.append(1) or transform(*a))
    result = cross_evaluate(make_pipeline(ScaleConverter("ct"), LAMDA()), X, y, cv=expected.splits)
    assert_array_equal(result.scores, expected.scores)
    assert len(calls) == 1


def test_take_repeats_equals_an_evaluation_of_the_first_splits():
    X, y = make_genes()
    model = SignatureCV(sizes=[2], random_state=0)
    result = cross_evaluate(model, X, y, random_state=0).take_repeats(2)
    assert result.metrics == cross_evaluate(model, X, y, cv=result.splits, random_state=0).metrics
    assert len(result.signatures) == len(result.inner_scores) == len(result.splits) == 10


def test_evaluate_independent_has_the_delong_variance_and_clusters_replicates():
    X, y = make_genes(200)
    scores = np.column_stack([-X[:, 3], X[:, 3]])
    result = evaluate_independent(read_target(X, y), scores)["auc"]
    wins = X[y == 1, 3][:, None] > X[y == 0, 3]
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert result.estimate == pytest.approx(roc_auc_score(y, X[:, 3]))
    assert result.ci_high - result.ci_low == pytest.approx(2 * 1.96 * variance**0.5, rel=0.02)

    rows = np.arange(600) // 3
    target, design = read_target(rows, y[rows]), read_design(rows, rows)
    replicated = evaluate_independent(target, scores[rows], design=design)["auc"]
    assert replicated.ci_low == pytest.approx(result.ci_low, abs=0.001)


def test_one_discordant_pair_barely_changes_the_ci():
    y, bounds = np.arange(30) >= 20, []
    for score in np.arange(30.0), np.r_[0:19, 20, 19, 21:30]:
        results = evaluate_independent(read_target(y, y), np.column_stack([-score, score]))
        bounds.append(results["auc"].ci_low)
    assert bounds[0] - 0.02 < bounds[1] < bounds[0] < 0.9


def test_class_of_one_patient_gives_no_evidence():
    y, score = np.arange(100) == 95, np.arange(100.0)
    result = evaluate_independent(read_target(y, y), np.column_stack([-score, score]))["auc"]
    assert result.ci_low < 0.5 < 0.95 < result.estimate


def test_evaluate_independent_p_value_agrees_with_its_ci():
    random, y, outcomes = np.random.default_rng(0), np.arange(24) % 2, set()
    for effect in np.linspace(-4, 4, 100):
        score = random.normal(size=24) + effect * y
        results = evaluate_independent(read_target(y, y), np.column_stack([-score, score]))
        for result in results["auc"], results["balanced_accuracy"]:
            outcomes.add((result.p > 0.05, result.ci_low <= 0.5 <= result.ci_high))
    assert outcomes == {(True, True), (False, False)}


def test_regressor_is_refused():
    with pytest.raises(InputError, match="must be a classifier"):
        cross_evaluate(SVR(), *make_genes())


def test_auc_is_at_chance_on_permuted_van_t_veer_labels(load_cohort):
    X, clinical = load_cohort("vantveer2002")
    train = (clinical["split"] == "train").to_numpy()
    X, y, random = X.to_numpy()[train], np.arange(78) < 34, np.random.default_rng(0)
    runs = [
        cross_evaluate(SignatureCV(), X, random.permutation(y), cv=5, random_state=s)
        for s in range(10)
    ]
    assert np.mean([run.metrics["auc"] for run in runs]) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("cohort", "minimum"), [("nki295", 0.87), ("scanb400", 0.93)])
def test_default_search_predicts_grade(load_cohort, cohort, minimum):
    X, clinical = load_cohort(cohort)
    kept = clinical["grade"].isin([1, 3]).to_numpy()
    X, y = X.to_numpy()[kept], clinical["grade"].to_numpy()[kept]
    assert cross_evaluate(SignatureCV(), X, y, random_state=0).metrics["auc"] >= minimum


def test_tiny_class_does_not_widen_the_ci_of_multiclass_specificity():
    y = np.repeat([0, 1, 2], [100, 100, 3])
    calls = np.where(np.arange(len(y)) % 10 == 5, (y + 1) % 3, y)
    result = evaluate_independent(read_target(y, y), np.eye(3)[calls], calls)["specificity"]
    assert result.estimate - 0.04 < result.ci_low < result.estimate < result.ci_high
