import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_fuzzy import (
    LAMDA,
    InputError,
    SignatureCV,
    SurvivalSignatureCV,
    cross_evaluate,
    evaluate_panel_sizes,
)
from tests.follow_up import make_follow_up
from tests.samples import add_names, make_genes


@pytest.mark.parametrize("target", ["unequal classes", "three classes", "survival"])
def test_each_size_equals_cross_evaluate_at_that_size(target):
    X, y = make_genes(60, 80, n_classes=3)
    y = {"unequal classes": X[:, 0] > 2.5, "survival": make_follow_up(y)}.get(target, y)
    search = (SurvivalSignatureCV if target == "survival" else SignatureCV)(random_state=0)
    pipeline, groups = make_pipeline(StandardScaler(), search), np.arange(60) // 2
    curve = evaluate_panel_sizes(
        pipeline, add_names(X), y, 3, groups=groups, sizes=[7, 2], random_state=0
    )
    assert list(curve) == [2, 7]
    for size, actual in curve.items():
        fixed = clone(pipeline)
        fixed[-1].set_params(sizes=[size])
        expected = cross_evaluate(fixed, add_names(X), y, cv=actual.splits, groups=groups)
        assert_allclose(actual.all_scores, expected.all_scores)
        assert_array_equal(actual.all_calls, expected.all_calls)
        assert_array_equal(actual.signatures, expected.signatures)


def test_default_sizes_include_the_size_of_the_search():
    search = SignatureCV(sizes=[12])
    assert list(evaluate_panel_sizes(search, *make_genes(30, 80), 2)) == [5, 10, 12, 20, 30, 50]
    assert search.sizes == [12]


def test_estimator_without_a_search_is_refused():
    with pytest.raises(InputError, match="got LAMDA"):
        evaluate_panel_sizes(LAMDA(), *make_genes(), 2)
