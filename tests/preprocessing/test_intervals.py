import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from sklearn_fuzzy import (
    LAMDA,
    intervals_from_bounds,
    intervals_from_errors,
    intervals_from_midpoints,
    intervals_from_probes,
    intervals_from_replicates,
    intervals_to_bounds,
    intervals_to_midpoints,
)
from sklearn_fuzzy.exceptions import InputError

VALUES = pd.DataFrame({"b": [1.0, 5.0, 3.0], "a": [2.0, np.nan, np.nan]}, index=["p", "q", "r"])


@pytest.mark.parametrize(("spread", "radius"), [("range", 1), ("sd", 2**0.5), ("se", 1)])
def test_replicate_and_probe_intervals_match_spread(spread, radius):
    expected = np.array([[2 - radius, 2 + radius, 2, 2], [5, 5, np.nan, np.nan]])
    by_sample = intervals_from_replicates(VALUES, pd.Categorical(["z", "y", "z"]), spread=spread)
    assert by_sample.index.tolist() == ["z", "y"]
    assert by_sample.columns.tolist() == ["b_lower", "b_upper", "a_lower", "a_upper"]
    assert_allclose(by_sample, expected)
    probes = VALUES.T.assign(stray=0.0)
    by_gene = intervals_from_probes(probes, {"p": "Z", "q": "Y", "r": "Z"}, spread=spread)
    assert by_gene.columns.tolist() == ["Z_lower", "Z_upper", "Y_lower", "Y_upper"]
    assert_allclose(by_gene.loc[["b", "a"]], expected.reshape(2, 2, 2).swapaxes(0, 1).reshape(2, 4))


@pytest.mark.parametrize(
    "errors", [0.5, [0.5, 0.5], pd.Series({"b": 0.5, "a": 0.5}), VALUES * 0 + 0.5]
)
def test_intervals_from_errors_broadcasts_errors(errors):
    lower, upper = intervals_to_bounds(intervals_from_errors(VALUES, errors, n_errors=2))
    assert_frame_equal(lower, VALUES - 1, check_column_type=False)
    assert_frame_equal(upper, VALUES + 1, check_column_type=False)


def test_interval_representations_round_trip():
    rng = np.random.default_rng(0)
    middle, radius = np.sort(rng.normal(size=(8, 24))), rng.uniform(size=(8, 24))
    paired = intervals_from_midpoints(middle, radius)
    assert_frame_equal(intervals_from_bounds(middle - radius, middle + radius), paired)
    assert_allclose(intervals_to_midpoints(paired), [middle, radius])
    bounds = intervals_to_bounds(paired.to_numpy(), feature_types="interval")
    assert_frame_equal(intervals_from_bounds(*bounds), paired)
    assert LAMDA().fit(paired, [0, 1] * 4).marginal_adequacy(paired).shape == (8, 2, 24)


def test_one_missing_bound_is_a_missing_interval():
    assert intervals_from_bounds([[1.0, np.nan]], [[np.nan, 2.0]]).isna().all(axis=None)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (intervals_from_bounds, (VALUES, VALUES - 1), "'b' in row 0"),
        (intervals_from_bounds, (VALUES, VALUES[["a", "b"]]), "column 'a'"),
        (intervals_from_bounds, (VALUES, VALUES[::-1]), "row 'r'"),
        (intervals_from_bounds, (VALUES, VALUES[:1]), "shape"),
        (intervals_from_errors, (VALUES, pd.Series({"a": 1, "b": 2})), "column 'a'"),
        (intervals_from_errors, (VALUES, [1, -1]), "'a' has -1 in row 0"),
        (intervals_from_errors, (VALUES, [np.nan, 1]), "'b' has nan"),
        (intervals_from_midpoints, (VALUES, -1), "radii"),
        (intervals_from_midpoints, (VALUES.assign(er="pos"), 1), "'er'"),
        (intervals_to_bounds, (VALUES.assign(er="pos"),), "'er'"),
        (intervals_from_replicates, (VALUES, ["x", None, "y"]), "row 1"),
        (intervals_from_replicates, (VALUES, ["x", "y"]), "numbers of samples"),
        (intervals_from_replicates, (VALUES, VALUES["b"][::-1]), "different orders"),
    ],
)
def test_interval_functions_reject_invalid_input(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
