import math
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    InputError,
    cross_evaluate,
    permutation_test,
    random_signature_test,
    rank_once,
)
from sklearn_fuzzy.model_selection import NullComparison
from tests.model_selection.test_cross_evaluate import LinearRisk, make_survival

Y = np.arange(40) % 2
MODEL = make_pipeline(MEMBAS(3), LAMDA())
run_test = partial(permutation_test, MODEL, n_permutations=19, cv=2, random_state=0)


def make_features(effect, n_features=100, seed=0, y=Y):
    X = np.random.default_rng(seed).normal(size=(len(y), n_features))
    X[:, :3] += effect * y[:, None]
    return X


def test_observed_statistic_equals_the_cross_validated_one():
    X, cv = make_features(2), StratifiedKFold(3)
    test = permutation_test(GaussianNB(), X, Y, n_permutations=9, cv=cv, random_state=0)
    accuracy = np.mean(cross_val_predict(GaussianNB(), X, Y, cv=cv) == Y)
    assert test.observed["accuracy"] == pytest.approx(accuracy)
    assert test.p_values["auc"] == 0.1
    assert test.null["auc"].mean() == pytest.approx(0.5, abs=0.12)


def test_p_value_tests_the_estimate_of_the_given_evaluation():
    X = make_features(0.8)
    evaluation = cross_evaluate(MODEL, X, Y, random_state=0)
    statistics = {"repeat_count": lambda run: len(run.all_scores)}
    test = run_test(X, Y, cv=None, evaluation=evaluation, n_repeats=2, statistics=statistics)
    assert test.observed == evaluation.metrics | {"repeat_count": 5}
    assert set(test.null["repeat_count"]) == {2}
    assert test.p_values["auc"] == (1 + np.sum(test.null["auc"] >= evaluation.metrics["auc"])) / 20
    assert 0.5 < evaluation.compute_variance_ratio("auc", 1) < 1
    assert evaluation.compute_variance_ratio("auc", 5) == pytest.approx(1)
    # The 5-repeat mean varies less than a 1-repeat control, so a tie is no longer an exceedance.
    null = {"auc": np.r_[np.full(18, 0.5), test.observed["auc"]]}
    tied = NullComparison(test.observed, null, evaluation, n_repeats=1)
    assert (tied.p_values["auc"], tied.infer("auc").p) == (0.1, 0.05)
    with pytest.raises(InputError, match="not computed with the given y"):
        run_test(X, Y[::-1], cv=None, evaluation=evaluation)


@pytest.mark.parametrize("counts", [np.ones(20, dtype=int), 1 + 2 * Y[:20]], ids=["1", "1 or 3"])
def test_p_values_are_uniform_on_noise(counts):
    groups = np.repeat(np.arange(20), counts)
    runs = [
        run_test(
            make_features(0, seed=seed)[groups],
            Y[groups],
            groups=groups,
            n_permutations=4,
            random_state=seed,
        )
        for seed in range(30)
    ]
    assert np.mean([run.p_values["auc"] for run in runs]) == pytest.approx(0.6, abs=0.15)


def test_ties_count_against_the_result():
    test = permutation_test(DummyClassifier(), make_features(2), Y, n_permutations=3, cv=2)
    assert set(test.p_values.values()) == {1}


@pytest.mark.parametrize(
    ("groups", "y"),
    [
        (np.arange(40) // 2, Y),
        (np.repeat(np.arange(40), 1 + Y), np.repeat(Y, 1 + Y)),
        (np.r_[np.arange(20) // 2, 10:30], Y),
    ],
    ids=["pairs", "cases in duplicate", "pairs and single samples"],
)
def test_strong_effect_is_significant_in_every_design(groups, y):
    test = run_test(make_features(3, y=y), y, groups=groups)
    assert test.infer("auc").p == 0.05
    assert test.null["auc"].mean() == pytest.approx(0.5, abs=0.1)


def test_design_with_too_few_permutations_warns():
    with pytest.warns(UserWarning, match="allows only 16 distinct permutations"):
        test = run_test(make_features(9)[:8], Y[:8], groups=np.arange(8) // 2, n_permutations=39)
    result = test.infer("auc")
    assert result.p >= test.min_p_value > 0.05
    assert result.ci_low <= 0.5 < result.estimate


def test_batch_effect_is_no_signal_within_strata():
    batch = np.r_[1 - Y[:8], Y[8:]]
    X = make_features(0) + 3 * batch[:, None]
    assert run_test(X, Y, cv=4).p_values["auc"] == 0.05
    stratified = run_test(X, Y, cv=4, strata=batch)
    assert stratified.observed["auc"] < 0.75
    assert stratified.null["auc"].mean() == pytest.approx(0.5, abs=0.12)


def test_outcome_rows_line_up_other_outcomes_with_each_run():
    groups = np.repeat(np.arange(40), 1 + Y)
    y, runs = Y[groups], []
    statistics = {"recorded": lambda run: runs.append(run) or 0.0}
    run_test(make_features(0)[groups], y, groups=groups, statistics=statistics, n_permutations=5)
    assert_array_equal(runs[0].outcome_rows, np.arange(60))
    assert len({run.y.sum() for run in runs}) > 1
    for run in runs:
        assert_array_equal(run.y, y[run.outcome_rows])
        # Each patient receives the outcome of exactly one patient, and stays in one fold.
        assert len(set(zip(run.design.patients, groups[run.outcome_rows], strict=True))) == 40
        assert len(set(zip(run.design.patients, run.fold_indices[0], strict=True))) == 40


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
@pytest.mark.parametrize("name", ["auc", "accuracy", "ratio", "plain"])
def test_ci_excludes_the_null_value_exactly_when_p_is_significant(name, alternative):
    random, outcomes = np.random.default_rng(0), set()
    for effect in (0, 0.7, 1.5):
        evaluation = cross_evaluate(MODEL, make_features(effect), Y, cv=2, random_state=0)
        for count, scale, shift, _ in product([19, 50], [0.01, 0.1, 0.3], [-0.2, 0], range(10)):
            center = 0.5 * (name in evaluation.metrics)
            null = center + shift + scale * random.normal(size=count)
            null[: random.integers(2)] = np.nan
            estimate = evaluation.metrics.get(name, 0.3 * random.normal())
            errors = {name: random.uniform(0.05, 0.15, count + 1)} if name == "ratio" else {}
            test = NullComparison({name: estimate}, {name: null}, evaluation, errors)
            result = test.infer(name, alternative)
            null_value = {"auc": 0.5, "ratio": 0}.get(name, np.nanmean(null))
            assert result.ci_low <= result.estimate == estimate <= result.ci_high
            assert (result.p > 0.05) == (result.ci_low <= null_value <= result.ci_high)
            outcomes.add((result.p <= 0.05, estimate > null_value))
    assert (True, True) in outcomes
    assert ((True, False) in outcomes) == (alternative == "two-sided")


def test_statistic_with_a_standard_error_is_studentized():
    test = run_test(
        make_features(2), Y, statistics={"ratio": lambda run: (0.5 - run.metrics["auc"], 0.01)}
    )
    z = test.null["ratio"] / 0.01
    result = test.infer("ratio", "two-sided").exponentiate_estimate()
    radius = 1.959964 * np.sqrt(np.mean(z**2)) * 0.01
    assert result.p == 0.05
    assert result.ci_high == pytest.approx(math.exp(test.observed["ratio"] + radius))
    assert test.infer("ratio").p == test.p_values["ratio"] == 1


def test_survival_and_multiclass_targets_have_both_controls():
    X, y = make_survival(60)
    y["time"] += np.arange(60) / 1000  # No two outcomes are equal.
    evaluation = cross_evaluate(LinearRisk(), X, y, cv=3, random_state=0)
    test = permutation_test(
        LinearRisk(), X, y, evaluation=evaluation, n_permutations=19, random_state=0
    )
    assert test.infer("c_index").p == 0.05
    assert test.null["c_index"].mean() == pytest.approx(0.5, abs=0.05)
    test = random_signature_test(evaluation, LinearRisk(), X[:, 1:], size=1, n_signatures=4)
    assert test.p_values["c_index"] == 0.2

    y = np.arange(45) % 3
    test = run_test(make_features(3, y=y), y)
    assert test.infer("balanced_accuracy").p == 0.05
    assert test.null["balanced_accuracy"].mean() == pytest.approx(1 / 3, abs=0.06)
    assert (
        random_signature_test(
            test.evaluation, LAMDA(), make_features(0, y=y), n_signatures=4
        ).p_values["auc"]
        == 0.2
    )


def test_random_signatures_lose_to_informative_features_and_skip_empty_ones():
    X = np.hstack([make_features(2.5), np.full((len(Y), 2000), np.nan)])
    evaluation = cross_evaluate(MODEL, pd.DataFrame(X).add_prefix("g"), Y, cv=3, random_state=0)
    statistics = {"range": lambda run: np.ptp(run.scores)}
    test = random_signature_test(
        evaluation, LAMDA(), X, n_signatures=19, statistics=statistics, random_state=0
    )
    assert test.observed["auc"] == evaluation.metrics["auc"]
    assert test.p_values["auc"] == 0.05
    assert test.null["range"].min() > 0


def test_rank_once_is_optimistic_on_noise():
    test = rank_once(MEMBAS(20), LAMDA(), make_features(0, 3000), Y, n_shuffles=2, random_state=0)
    assert min(test.observed["accuracy"], *test.null["accuracy"]) > 0.8
