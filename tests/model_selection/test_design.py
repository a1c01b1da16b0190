"""Folds, permutations and inner searches under patients and strata."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.feature_selection import RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fuzzy import (
    LAMDA,
    MEMBAS,
    EquivocalZoneClassifier,
    InputError,
    SensitivityThresholdClassifier,
    SignatureCV,
    cross_evaluate,
    permutation_test,
)
from sklearn_fuzzy._base.design import read_design
from sklearn_fuzzy._base.folds import make_splits
from sklearn_fuzzy._base.permutations import PermutationScheme
from sklearn_fuzzy._base.targets import read_target

PATIENTS = np.arange(60) // 2
Y = PATIENTS % 2
X = np.random.default_rng(0).normal(size=(60, 4))
GRID = {"exigency": [1]}


class RecordingGroupKFold(GroupKFold):
    """Records the groups of every call, across clones."""

    calls = None

    def split(self, X, y=None, groups=None):
        RecordingGroupKFold.calls.append(groups)
        return super().split(X, y, groups)


def make_default_splits(y, groups=None, strata=None, seed=0):
    design = read_design(y, groups, strata)
    return make_splits(None, read_target(y, y), design, n_repeats=2, random_state=seed)


def make_scheme(y, groups=None, strata=None):
    return PermutationScheme(np.array(y), read_design(y, groups, strata))


def draw_labels(scheme, y, count):
    """Return the label that each sample's features are paired with, in each permutation."""
    labels = np.empty((count, len(y)), dtype=int)
    for row, permutation in zip(
        labels, scheme.draw_permutations(count, np.random.RandomState(0)), strict=True
    ):
        assert sorted(permutation.feature_rows) == list(range(len(y)))
        row[permutation.feature_rows] = np.array(y)[permutation.outcome_rows]
    return labels


def test_folds_of_independent_samples_equal_stratified_k_fold():
    splitter = StratifiedKFold(5, shuffle=True, random_state=np.random.RandomState(0))
    expected = [test.tolist() for _ in range(2) for _, test in splitter.split(X, Y)]
    assert [test.tolist() for _, test in make_default_splits(Y)] == expected


@pytest.mark.parametrize("seed", range(10))
def test_grouped_folds_balance_patients_of_each_class_and_stratum(seed):
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(55), random.integers(1, 6, 55)))
    y, strata = groups < 5 + seed, random.integers(3, size=55)[groups]
    splits = make_default_splits(y, groups, strata, seed)
    assert sorted(np.concatenate([test for _, test in splits[:5]])) == list(range(len(y)))
    for train, test in splits:
        assert set(groups[train]).isdisjoint(groups[test])
    masks = [y, ~y, *(side & (strata == code) for side in (y, ~y) for code in range(3))]
    for mask in masks:
        assert np.ptp([len(set(groups[test][mask[test]])) for _, test in splits]) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_training_folds_contain_every_stratum_of_two_patients(seed):
    y = np.random.default_rng(seed).permutation(Y)
    for train, _ in make_default_splits(y, strata=PATIENTS, seed=seed):
        assert set(PATIENTS[train]) == set(PATIENTS)


def test_folds_spread_a_rare_class_over_paired_and_single_patients():
    groups = np.r_[0, 0, 1, 1, 2, 2, 3:45]
    y = np.isin(np.arange(48), [0, 2, 4, 6, 7])
    for seed in range(10):
        assert [y[test].sum() for _, test in make_default_splits(y, groups, seed=seed)] == [1] * 10


def test_permutations_exchange_patients_of_any_sample_count_within_strata():
    groups = np.array([0, 1, 0, 2, 0, 3, 3, 4, 5, 5])
    y, strata = np.isin(groups, [0, 3, 5]) * 1, groups // 4
    scheme = make_scheme(y, groups, strata)
    expected = {
        tuple(np.array(first + second)[groups])
        for first in permutations([1, 0, 0, 1])
        for second in permutations([0, 1])
    }
    assert set(map(tuple, draw_labels(scheme, y, 200))) == expected
    assert scheme.count_distinct() == len(expected) == 12


def test_permutations_of_a_mixed_design_swap_within_pairs_and_between_the_rest():
    groups, y = [0, 0, 1, 1, 2, 3, 3, 4], [0, 1, 1, 0, 1, 0, 0, 0]
    scheme = make_scheme(y, groups)
    pairs, singles = [(0, 1), (1, 0)], [(1, 0, 0, 0), (0, 1, 1, 0), (0, 0, 0, 1)]
    expected = {first + second + rest for first in pairs for second in pairs for rest in singles}
    assert set(map(tuple, draw_labels(scheme, y, 200))) == expected
    assert scheme.count_distinct() == 12


def test_permutations_exchange_pairs_that_span_two_strata():
    groups, strata, y = [0, 0, 1, 1, 2, 2], [0, 1, 1, 0, 0, 1], [0, 1, 0, 1, 0, 1]
    scheme = make_scheme(y, groups, strata)
    expected = {tuple(y), (1, 0, 1, 0, 0, 1), (0, 1, 1, 0, 1, 0)}
    assert set(map(tuple, draw_labels(scheme, y, 50))) == expected
    assert scheme.count_distinct() == 3


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "make_model",
    [
        lambda cv: SignatureCV(sizes=[2], cv=cv),
        lambda cv: make_pipeline(StandardScaler(), SignatureCV(sizes=[2], cv=cv)),
        lambda cv: GridSearchCV(LAMDA(), GRID, cv=cv),
        lambda cv: GridSearchCV(AdaBoostClassifier(), {"n_estimators": [1]}, cv=cv),
        lambda cv: GridSearchCV(SignatureCV(cv=cv), {"sizes": [[2]]}, cv=GroupKFold(2)),
        lambda cv: make_pipeline(RFECV(LogisticRegression(), step=3, cv=cv), LAMDA()),
        lambda cv: CalibratedClassifierCV(LAMDA(), cv=cv),
        lambda cv: CalibratedClassifierCV(
            EquivocalZoneClassifier(LAMDA(), error_rate=0.5, cv=cv),
            cv=GroupKFold(2),
            ensemble=False,
        ),
        lambda cv: SensitivityThresholdClassifier(
            GridSearchCV(LAMDA(), GRID, cv=cv), sensitivity=0.5, random_state=1
        ),
    ],
)
def test_groups_reach_every_inner_splitter(routing, make_model):
    RecordingGroupKFold.calls = []
    groups = np.char.add("patient", PATIENTS.astype(str))
    model = make_model(RecordingGroupKFold(3))
    with config_context(enable_metadata_routing=routing):
        result = cross_evaluate(model, X, Y, cv=2, groups=groups, random_state=0)
    recorded = [pd.factorize(call)[0].tolist() for call in RecordingGroupKFold.calls]
    for train, _ in result.splits:
        assert pd.factorize(groups[train])[0].tolist() in recorded


@pytest.mark.parametrize(
    "model",
    [
        GridSearchCV(LAMDA(), GRID),
        GridSearchCV(LAMDA(), GRID, cv=StratifiedKFold(2)),
        GridSearchCV(SignatureCV(), {"sizes": [[2]]}, cv=2),
        GridSearchCV(RidgeClassifierCV(), {"fit_intercept": [True]}, cv=GroupKFold(2)),
        make_pipeline(RFECV(LogisticRegression()), SignatureCV()),
        StackingClassifier([("lamda", LAMDA())]),
        AdaBoostClassifier(CalibratedClassifierCV(LAMDA(), cv=GroupKFold(2))),
        SignatureCV(classifier=CalibratedClassifierCV(LAMDA(), cv=2)),
        SignatureCV(cv=StratifiedKFold(2, shuffle=True)),
        EquivocalZoneClassifier(LAMDA(), cv=StratifiedKFold(shuffle=True)),
        SensitivityThresholdClassifier(GridSearchCV(LAMDA(), GRID)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_inner_splits_that_divide_a_patient_are_refused(model):
    with pytest.raises(InputError, match=r"one group across its inner folds|trains on its group"):
        cross_evaluate(model, X, Y, cv=2, groups=PATIENTS, random_state=0)


def test_plain_inner_splitter_is_accepted_with_one_sample_per_patient():
    model, options = GridSearchCV(LAMDA(), GRID, cv=2), {"cv": 2, "random_state": 0}
    grouped = cross_evaluate(model, X, Y, groups=np.arange(60), **options)
    assert_array_equal(grouped.scores, cross_evaluate(model, X, Y, **options).scores)


def test_group_splitter_without_groups_is_refused():
    with pytest.raises(ValueError, match="'groups' parameter should not be None"):
        cross_evaluate(LAMDA(), X, Y, cv=GroupKFold(2))


@pytest.mark.parametrize("function", [cross_evaluate, permutation_test])
def test_frozen_estimators_are_refused_at_any_depth(function):
    selector = FrozenEstimator(MEMBAS(2).fit(X, Y))
    classifier = FrozenEstimator(LAMDA().fit(X, Y))
    for model in classifier, make_pipeline(selector, LAMDA()), BaggingClassifier(classifier):
        with pytest.raises(InputError, match="FrozenEstimator"):
            function(model, X, Y)


def test_bagging_around_a_pipeline_runs():
    model = BaggingClassifier(make_pipeline(MEMBAS(2), LAMDA()), n_estimators=3)
    result = cross_evaluate(model, X + 3 * Y[:, None], Y, cv=2, groups=PATIENTS, random_state=0)
    assert result.metrics["auc"] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": PATIENTS[1:]}, "groups must have one entry a sample"),
        ({"strata": ["a"] * 59 + [np.nan]}, "strata is missing for row 59"),
        ({"strata": Y}, "completely confounded"),
        ({"groups": Y}, "has only 1 group"),
        ({"cv": [(np.arange(19, 40), np.arange(20))]}, "tests row 19 but trains on it"),
        ({"cv": [(np.arange(19, 40), np.arange(19))], "groups": PATIENTS}, "row 18 .* its group"),
    ],
)
def test_invalid_designs_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        cross_evaluate(LAMDA(), X, Y, **options)
