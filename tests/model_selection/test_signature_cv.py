import tracemalloc
from itertools import product

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import (
    balanced_accuracy_score,
    f1_score,
    log_loss,
    make_scorer,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import GroupKFold, LeaveOneOut, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    ForwardMarginSelector,
    FuzzyRoughSelector,
    InputError,
    InterSym,
    IntervalNoise,
    Signature,
    SignatureCV,
    cross_evaluate,
)
from tests import oracles
from tests.samples import add_names, make_bounds, make_genes, make_mixed_frame

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def predict_out_of_fold(model, X, y, splits):
    """Pool the scores and calls of a plain loop over ``splits``."""
    scores, calls = np.empty((len(y), len(set(y)))), np.empty_like(y)
    rows = getattr(X, "iloc", X)
    for train, test in splits:
        fitted = clone(model).fit(rows[train], y[train])
        calls[test] = fitted.predict(rows[test])
        if hasattr(fitted, "predict_proba"):
            scores[test] = fitted.predict_proba(rows[test])
        else:
            scores[test] = fitted.decision_function(rows[test])[:, None]
    return scores, calls


def compute_auc(y, scores):
    return roc_auc_score(y, scores[:, 1] if scores.shape[1] == 2 else scores, multi_class="ovr")


def assert_equals_plain_loop(search, build_pipeline, X, y, groups=None):
    """Compare each candidate with the result of ``build_pipeline(size, exigency)``."""
    results = search.fit(X, y, groups).cv_results_
    splits = list(search.cv.split(X, y, groups))
    for row, candidate in enumerate(zip(results["size"], results["exigency"], strict=True)):
        scores, calls = predict_out_of_fold(build_pipeline(*candidate), X, y, splits)
        assert results["score"][row] == pytest.approx(compute_auc(y, scores), abs=1e-9)
        assert results["error"][row] == pytest.approx(np.mean(calls != y))
    winner = build_pipeline(search.best_size_, search.best_exigency_).fit(X, y)
    assert_array_equal(search.predict(X), winner.predict(X))


def build_default_pipeline(size, exigency):
    return make_pipeline(
        ForwardMarginSelector(size),
        LAMDA(exigency=exigency, scaling="sigmoid", shrinkage=0.5, correlation_shrinkage="auto"),
    )


@pytest.mark.parametrize(
    ("data", "cv"),
    [
        (make_genes(30, 900, missing=0.1), FOLDS),
        (make_genes(16, 700, missing=0.05), LeaveOneOut()),
        (make_genes(40, 1700, n_classes=3), FOLDS),
        (make_mixed_frame(), FOLDS),
    ],
    ids=["folds", "leave-one-out", "three classes", "mixed"],
)
def test_default_search_equals_a_plain_loop(data, cv):
    search = SignatureCV(sizes=[1, 3, 7], exigencies=[0.5, 1], cv=cv)
    assert_equals_plain_loop(search, build_default_pipeline, *data)


@pytest.mark.filterwarnings("ignore:Most training samples tie")
@pytest.mark.parametrize("connective", oracles.CONNECTIVES)
def test_one_pass_serves_every_connective(connective):
    def build_pipeline(size, exigency):
        return make_pipeline(InterSym(size), LAMDA(connective=connective, exigency=exigency))

    search = SignatureCV(*build_pipeline(1, 1), sizes=[2, 5], exigencies=[0.3, 1], cv=FOLDS)
    assert_equals_plain_loop(search, build_pipeline, *make_genes(missing=0.1))


PARTS = {
    "SelectKBest": lambda k, e: (SelectKBest(k=k), LAMDA(exigency=e)),
    "RFE": lambda k, e: (RFE(RidgeClassifier(), n_features_to_select=k, step=4), GaussianNB()),
    "rough sets": lambda k, e: (FuzzyRoughSelector(k), LAMDA(exigency=e)),
    "redundancy": lambda k, e: (MEMBAS(k, redundancy=1), LAMDA(exigency=e, feature_weights="rank")),
    "weights": lambda k, e: (MEMBAS(k), LAMDA(exigency=e, feature_weights="membas")),
    "forward, weights": lambda k, e: (
        ForwardMarginSelector(k),
        LAMDA(exigency=e, feature_weights="rank", correlation_shrinkage=0.5),
    ),
    "prototypes": lambda k, e: (MEMBAS(k), LAMDA(exigency=e, n_prototypes=2)),
    "noise, SVC": lambda k, e: (make_pipeline(IntervalNoise(random_state=0), InterSym(k)), SVC()),
    "SMOTE": lambda k, e: (
        MEMBAS(k),
        make_sampling_pipeline(SMOTE(random_state=0), LAMDA(exigency=e)),
    ),
}


@pytest.mark.parametrize("name", PARTS)
def test_other_parts_equal_a_plain_loop(name):
    search = SignatureCV(*PARTS[name](1, 1), sizes=[2, 5], cv=FOLDS)
    X, y = make_genes()
    assert_equals_plain_loop(
        search, lambda *pair: make_pipeline(*PARTS[name](*pair)), add_names(X), y
    )
    assert len(search.selected_features_) == search.best_size_
    assert set(search.selected_features_) <= set(add_names(X))


def test_sampler_in_the_selector_serves_only_the_ranking():
    X, y = make_genes()
    selector = make_sampling_pipeline(SMOTE(random_state=0), MEMBAS(5))
    search = SignatureCV(selector, sizes=[5], exigencies=[1], cv=FOLDS).fit(X, y)
    kept = selector.fit(X, y).transform(X)
    assert_allclose(search.predict_proba(X), LAMDA().fit(kept, y).predict_proba(kept))


def test_foreign_selector_lists_features_best_first():
    X, y = make_genes(200, 3)
    search = SignatureCV(SelectKBest(), sizes=[3]).fit(add_names(X)[["g2", "g0", "g1"]], y)
    assert search.selected_features_.tolist() == ["g0", "g1", "g2"]


def test_groups_reach_the_splitter():
    search = SignatureCV(sizes=[2], exigencies=[1], cv=GroupKFold(3))
    assert_equals_plain_loop(search, build_default_pipeline, *make_genes(), np.arange(40) // 3)


def test_default_folds_keep_groups_whole():
    X, y = np.random.default_rng(0).normal(size=(30, 200)), np.arange(30) % 2
    X, y, patients = X.repeat(4, axis=0), y.repeat(4), np.arange(30).repeat(4)
    search = SignatureCV(sizes=[50], random_state=0)
    assert search.fit(X, y).best_score_ > 0.95
    assert search.fit(X, y, patients).best_score_ < 0.75


@pytest.mark.parametrize(
    ("scoring", "pos_label", "literal"),
    [
        ("sensitivity", None, lambda y, calls, _: recall_score(y, calls, pos_label="poor")),
        ("sensitivity", "good", lambda y, calls, _: recall_score(y, calls, pos_label="good")),
        ("specificity", None, lambda y, calls, _: recall_score(y, calls, pos_label="good")),
        ("balanced_accuracy", None, lambda y, calls, _: balanced_accuracy_score(y, calls)),
        ("roc_auc", "good", lambda y, _, scores: compute_auc(y, scores)),
        ("f1", "good", lambda y, calls, _: f1_score(y, calls, pos_label="good")),
        ("neg_log_loss", "good", lambda y, _, scores: -log_loss(y, scores)),
        (
            make_scorer(f1_score, pos_label="poor"),
            None,
            lambda y, calls, _: f1_score(y, calls, pos_label="poor"),
        ),
    ],
)
def test_any_score_is_pooled_under_leave_one_out(scoring, pos_label, literal):
    X, y = make_genes(15)
    y = np.array(["good", "poor"])[y]
    search = SignatureCV(
        sizes=[3], exigencies=[1], cv=LeaveOneOut(), scoring=scoring, pos_label=pos_label
    )
    scores, calls = predict_out_of_fold(build_default_pipeline(3, 1), X, y, LeaveOneOut().split(X))
    assert search.fit(X, y).best_score_ == pytest.approx(literal(y, calls, scores))


@pytest.mark.parametrize(("n_features", "smallest"), [(12, 1), (300, 5)])
def test_flat_curve_gives_the_smallest_size_and_the_largest_exigency(n_features, smallest):
    X, y = make_genes(30, n_features)
    search = SignatureCV(random_state=0).fit(X + 30 * y[:, None], y)
    assert (search.best_size_, search.best_exigency_, search.best_score_) == (smallest, 1, 1)


def test_default_grid_depends_on_the_selector_and_the_width():
    def list_candidates(selector, feature_count):
        results = SignatureCV(selector).fit(*make_genes(20, feature_count)).cv_results_
        return list(zip(results["size"], results["exigency"], strict=True))

    sizes = [5, 10, 20, 30, 50]
    assert list_candidates(None, 300) == [(size, 1) for size in sizes]
    assert list_candidates(MEMBAS(), 300) == list(product([*sizes, 100], [0.5, 0.75, 1]))
    assert list_candidates(None, 3) == [(1, 1), (2, 1), (3, 1)]


def test_required_features_raise_the_smallest_size():
    required = [f"x{index}" for index in range(100, 107)]
    search = SignatureCV(ForwardMarginSelector(required_features=required)).fit(
        *make_genes(30, 300)
    )
    assert search.cv_results_["size"].tolist() == [7, 10, 20, 30, 50]
    assert search.selected_features_[:7].tolist() == required
    assert len(search.substitutes_) == search.best_size_
    with pytest.raises(InputError, match="sizes includes 5, but the selector has 7"):
        search.set_params(sizes=[5, 10]).fit(*make_genes(30, 300))


@pytest.mark.parametrize(
    ("gene_count", "effect", "sizes"), [(3, 1.5, {5, 10}), (100, 0.5, {30, 50})]
)
def test_default_size_is_small_only_where_that_costs_no_accuracy(gene_count, effect, sizes):
    y = np.arange(200) % 2
    for seed in range(3):
        X = np.random.default_rng(seed).normal(size=(200, 1000))
        X[:, :gene_count] += effect * y[:, None]
        assert SignatureCV(random_state=0).fit(X, y).best_size_ in sizes


def test_steady_rule_keeps_50_on_noise_and_takes_a_smaller_equal_size():
    search = SignatureCV(MEMBAS(shrinkage=0.5), random_state=0)
    X, y = np.random.default_rng(0).normal(size=(100, 300)), np.arange(100) % 2
    assert search.fit(X, y).best_size_ == 50
    assert search.best_score_ < search.cv_results_["score"].max()
    X[:, 0] += 30 * y
    assert search.fit(X, y).best_size_ == 5


def test_shuffled_labels_give_chance():
    X, y = make_genes(60, 600)
    labels = [np.random.default_rng(seed).permutation(y) for seed in range(12)]
    runs = (cross_evaluate(SignatureCV(), X, one, cv=3, random_state=0) for one in labels)
    assert np.mean([run.metrics["auc"] for run in runs]) == pytest.approx(0.5, abs=0.06)


def test_search_needs_less_memory_than_its_input():
    X, y = make_genes(100, 10_000)
    X = add_names(X.astype(np.float32))
    search = SignatureCV().fit(X, y)
    tracemalloc.start()
    search.fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < X.to_numpy().nbytes


def test_out_of_fold_scores_average_the_repeats_and_skip_untested_rows():
    X, y = make_genes()
    rows = np.arange(40)
    splits = [(rows[10:], rows[:10]), (rows[5:35], rows[:5])]
    actual = SignatureCV(sizes=[3], cv=splits).fit(X, y).out_of_fold_scores_
    first, second = (
        build_default_pipeline(3, 1).fit(X[t], y[t]).predict_proba(X) for t, _ in splits
    )
    assert_allclose(actual[:10], [*(first + second)[:5] / 2, *first[5:10]])
    assert np.isnan(actual[10:]).all()


@pytest.mark.parametrize("selector", [None, MEMBAS(shrinkage=0.5)], ids=repr)
def test_default_threshold_serves_150_against_6(selector):
    y = np.repeat([0, 1, 0, 1], [150, 6, 200, 200])
    X = np.random.default_rng(0).normal(size=(len(y), 1000))
    X[:, :40] += 1.1 * y[:, None]
    search = SignatureCV(selector, random_state=0).fit(X[:156], y[:156])
    balanced = recall_score(y[156:], search.predict(X[156:]), average=None).min()
    assert balanced > 0.85
    assert (
        recall_score(y[:156], search.out_of_fold_scores_.argmax(axis=1), average=None).min() > 0.6
    )
    search.set_params(balance_classes=False).fit(X[:156], y[:156])
    assert recall_score(y[156:], search.predict(X[156:])) < balanced - 0.05


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("convert", [np.exp2, np.zeros_like, lambda X: 30 - X])
def test_prediction_warns_only_of_data_far_outside_the_training_range(convert):
    X, y = make_genes(60, 300)
    new = make_genes(500, 300, seed=1)[0] + 8
    search = SignatureCV(random_state=0).fit(X + 8, y)
    search.predict(new)
    with pytest.warns(UserWarning, match="1 of 1 samples lie far outside the training range"):
        search.predict_proba(convert(new[:1]))


@pytest.mark.parametrize("pos_label", [0, 1])
def test_score_of_one_half_gets_the_same_call_everywhere(pos_label):
    X, y = np.array([[0.0], [1], [2], [6], [7], [8]]), np.repeat([0, 1], 3)
    search = SignatureCV(MEMBAS(), pos_label=pos_label).fit(add_names(X), y)
    tie = add_names(np.array([[4.0]]))
    assert search.predict_proba(tie).tolist() == [[0.5, 0.5]]
    assert search.predict(tie).tolist() == search.best_estimator_.predict(tie).tolist() == [0]
    assert Signature.from_estimator(search, add_names(X), y).predict(tie)["call"].tolist() == [0]


@pytest.mark.filterwarnings("error::UserWarning")
def test_one_signature_is_refitted_on_all_samples():
    X, y = make_genes(30, 25_000, missing=0.01)
    search = SignatureCV(random_state=0).fit(X, y)
    refitted = build_default_pipeline(search.best_size_, search.best_exigency_).fit(X, y)
    assert_array_equal(search.selected_features_, refitted[0].selected_features_)
    assert_allclose(search.predict_proba(X), refitted.predict_proba(X))
    assert_allclose(search.best_estimator_.predict_proba(X), refitted.predict_proba(X))
    assert set(search.explain(X)) == set(search.selected_features_)


def test_empty_and_constant_genes_change_nothing():
    X, y = make_genes(n_features=1)
    padded = np.column_stack([X, np.zeros(40), np.full(40, np.nan)])
    alone, search = (SignatureCV(random_state=0).fit(table, y) for table in (X, padded))
    assert search.selected_features_.tolist() == ["x0"]
    assert_allclose(search.predict_proba(padded), alone.predict_proba(X))


def test_min_specificity_selects_the_best_sensitivity():
    X, y = make_genes(60, 20)
    search = SignatureCV(min_specificity=0.8, cv=FOLDS).fit(X, y)
    results = search.cv_results_
    assert results["specificity"][search.best_index_] >= 0.8 > results["specificity"].min()
    assert search.best_score_ == results["sensitivity"][results["specificity"] >= 0.8].max()
    with pytest.warns(UserWarning, match="No candidate reaches"):
        search.set_params(min_specificity=1).fit(X, y)


def test_memberships_are_searched_together():
    X, y = make_genes()
    names = ["binomial", "gaussian"]
    search = SignatureCV(MEMBAS(), memberships=names, cv=FOLDS).fit(X, y)
    alone = [SignatureCV(MEMBAS(membership=name), cv=FOLDS).fit(X, y) for name in names]
    assert [one.best_estimator_[-1].membership for one in alone] == names
    assert_array_equal(
        search.cv_results_["score"], np.concatenate([one.cv_results_["score"] for one in alone])
    )
    winner = max(alone, key=lambda one: one.best_score_)
    assert_array_equal(search.predict_proba(X), winner.predict_proba(X))


@pytest.mark.parametrize(
    "parts",
    [
        (InterSym(feature_types="interval"), None),
        (InterSym(feature_types="interval"), LAMDA(feature_types="interval")),
        (InterSym(), LAMDA(feature_types="interval")),
    ],
)
def test_array_of_bounds_keeps_its_declared_type(parts):
    def build_pipeline(size, exigency):
        return make_pipeline(InterSym(size, feature_types="interval"), LAMDA(exigency=exigency))

    X, y = make_genes(n_features=8)
    search = SignatureCV(*parts, sizes=[3], cv=FOLDS)
    assert_equals_plain_loop(search, build_pipeline, make_bounds(X), y)


def test_types_declared_by_the_classifier_are_kept_after_selection():
    X, y = make_mixed_frame(missing=0)
    coded = X.assign(site=(X["site"] == "left") * 1)
    search = SignatureCV(classifier=LAMDA(feature_types={"site": "categorical"}), cv=FOLDS)
    expected = SignatureCV(classifier=LAMDA(), cv=FOLDS).fit(X, y).cv_results_["score"]
    assert_allclose(search.fit(coded, y).cv_results_["score"], expected)


def test_class_of_two_is_split_and_class_of_one_is_refused():
    X, _ = make_genes(12)
    assert SignatureCV().fit(X, [0] * 10 + [1] * 2).predict(X).shape == (12,)
    assert SignatureCV().fit(X, [0] * 6 + [1] * 5 + [2]).predict_proba(X).shape == (12, 3)
    with pytest.raises(InputError, match="class 1 has only 1 sample"):
        SignatureCV().fit(X, [0] * 11 + [1])


def test_sizes_past_the_table_keep_all_features():
    with pytest.warns(UserWarning, match="X has 4 features"):
        assert SignatureCV(sizes=[5]).fit(*make_genes(n_features=4)).best_size_ == 4


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("sizes", []),
        ("sizes", 5),
        ("sizes", [0]),
        ("exigencies", [2]),
        ("memberships", "gaussian"),
        ("scoring", "best"),
        ("cv", 1),
        ("cv", []),
        ("min_specificity", 80),
        ("size_rule", "small"),
        ("balance_classes", "yes"),
        ("pos_label", 3),
        ("selector", IntervalNoise()),
    ],
)
def test_invalid_option_is_named(option, value):
    with pytest.raises(InputError, match=option):
        SignatureCV(**{option: value}).fit(*make_genes())
