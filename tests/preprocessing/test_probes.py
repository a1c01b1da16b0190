import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_fuzzy import ProbeCollapser, map_identifiers
from sklearn_fuzzy.exceptions import InputError

MAPPING = {f"p{j}": f"G{j % 4}" for j in range(9)} | {"p9": np.nan, "absent": "G9"}


@pytest.fixture
def probes():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(30, 11)) * rng.uniform(1, 5, 11)).add_prefix("p")
    return X.mask(rng.random(X.shape) < 0.3)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("fill_value", [np.nan, 1.0])
def test_collapsed_mean_matches_pandas(probes, fill_value, dtype):
    probes = probes.fillna(fill_value).astype(dtype)
    expected = probes.T.groupby(MAPPING).mean().T
    assert_frame_equal(
        ProbeCollapser(MAPPING).fit_transform(probes), expected, check_column_type=False
    )


def test_variance_method_selects_probes_on_training_data(probes):
    best = probes[:15].var().groupby(MAPPING).idxmax()
    result = ProbeCollapser(MAPPING, method="variance").fit(probes[:15]).transform(probes[15:])
    np.testing.assert_array_equal(result[best.index], probes[15:][best])


def test_collapser_passes_categories_and_intervals_through(probes):
    X = probes.assign(size_lower=1.0, size_upper=2.0, er=pd.Categorical(["a", "b"] * 15))
    X = X[["size_lower", "size_upper", "er", *probes]]
    collapser = ProbeCollapser(pd.Series(MAPPING), unmapped="keep")
    result = collapser.fit_transform(X)
    names = ["size_lower", "size_upper", "er", "G0", "G1", "G2", "G3", "p9", "p10"]
    assert list(result) == list(collapser.get_feature_names_out()) == names
    assert result["er"].tolist() == X["er"].tolist()
    np.testing.assert_allclose(result["G1"], X[["p1", "p5"]].mean(axis=1))


def test_map_identifiers_renames_and_rejects_conflicts(probes):
    assert list(map_identifiers(probes, pd.Series({"p2": 780.0, "p1": 5982.0}))) == ["5982", "780"]
    assert map_identifiers(probes, MAPPING, repeated="mean").shape == (30, 4)
    with pytest.raises(InputError, match="several columns, the first being 'G0'"):
        map_identifiers(probes, MAPPING)
    with pytest.raises(InputError, match="none of the numeric features"):
        map_identifiers(probes, {"1007_s_at": "DDR1"})
    with pytest.raises(InputError, match="'p1' more than one gene"):
        map_identifiers(probes, pd.Series(["A", "B"], index=["p1", "p1"]))
