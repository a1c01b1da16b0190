import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy.datasets import load_gbsg2, load_transbig, make_cohort


def test_make_cohort_is_seeded_and_names_informative_genes():
    data = make_cohort(300, 200, n_informative=8, random_state=3)
    repeated = make_cohort(300, 200, n_informative=8, random_state=3)
    pd.testing.assert_frame_equal(data.expression, repeated.expression)
    strength = data.expression.corrwith(data.clinical["grade"]).abs()
    assert set(strength.nlargest(8).index) == set(data.informative)
    assert data.clinical.groupby("grade")["event"].mean().is_monotonic_increasing
    assert "Simulated" in data.description


def test_make_cohort_correlates_noise_within_modules():
    noise = make_cohort(2000, 50, n_informative=0, correlation=0.4).expression.corr().to_numpy()
    assert noise[:25, :25][np.triu_indices(25, 1)].mean() == pytest.approx(0.4, abs=0.04)
    assert noise[:25, 25:].mean() == pytest.approx(0, abs=0.04)


def test_make_cohort_names_invalid_option():
    with pytest.raises(ValueError, match="n_informative"):
        make_cohort(n_genes=5)


def test_load_transbig_has_probes_only_and_numbered_grades():
    pytest.importorskip("sksurv")
    data = load_transbig()
    assert data.expression.shape == (198, 76)
    assert data.clinical["grade"].value_counts().to_dict() == {1: 30, 2: 83, 3: 83}
    assert "preselected" in data.description


def test_load_gbsg2_excludes_follow_up_from_features():
    data = load_gbsg2()
    assert data.expression.shape == (686, 8)
    assert not {"time", "cens"} & set(data.expression)
    assert data.clinical["recurrence"].sum() == 299
