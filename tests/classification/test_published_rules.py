import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import r_regression

from sklearn_fuzzy import (
    GenomicGradeIndex,
    TemplateClassifier,
    nih_high_risk,
    nottingham_index,
    st_gallen_high_risk,
)
from sklearn_fuzzy.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def genes():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    shift = np.outer(2 * y - 1, np.resize([1, -1], 40) * (np.arange(40) < 20))
    return pd.DataFrame(rng.normal(size=(60, 40)) + shift).add_prefix("g"), y


def test_template_with_70_genes_misclassifies_two_of_19_test_patients(data_dir):
    cohort_directory = data_dir / "cohorts" / "vantveer2002"
    probes = pd.read_csv(data_dir / "signatures" / "gene70.csv").probe.tolist()
    X = pd.read_parquet(cohort_directory / "expression.parquet", columns=probes)
    clinical = pd.read_csv(cohort_directory / "clinical.csv", index_col=0)
    train = (clinical.split == "train").to_numpy()
    model = TemplateClassifier().fit(X[train], clinical.prognosis[train])
    assert not model.offset_.any()
    assert (model.predict(X[~train]) != clinical.prognosis[~train]).sum() == 2


def test_template_equals_pandas_correlation(genes):
    X, y = genes
    model = TemplateClassifier(10).fit(X, y)
    selected = X.columns[np.argsort(-np.abs(r_regression(X, y)))[:10]]
    assert model.selected_features_.tolist() == selected.tolist()
    new = X.mask(np.random.default_rng(1).random(X.shape) < 0.2)
    expected = new[selected].corrwith(X[selected][y == 0].mean(), axis=1)
    np.testing.assert_allclose(model.correlation(new), expected)
    np.testing.assert_array_equal(model.predict(new), expected <= 0.4)
    flipped = TemplateClassifier(10, pos_label=0).fit(X, 1 - y)
    np.testing.assert_array_equal(flipped.predict(new), 1 - model.predict(new))
    np.testing.assert_allclose(flipped.decision_function(new), -model.decision_function(new))


def test_template_centers_intensities(genes):
    X, y = genes
    X = X + np.linspace(2, 16, 40)
    assert TemplateClassifier(20, center=False).fit(X, y).score(X, y) < 0.6
    assert TemplateClassifier(20).fit(X, y).score(X, y) > 0.9


def test_grade_index_equals_its_formula(genes):
    X, y = genes
    raw = X.g0 + X.g2 - X.g1
    low, high = raw[y == 0].mean(), raw[y == 1].mean()
    model = GenomicGradeIndex(up=["g0", "g2"], down=["g1"]).fit(X, 1 + 2 * y)
    expected = 2 * (raw - (low + high) / 2) / (high - low)
    np.testing.assert_allclose(model.decision_function(X), expected)
    np.testing.assert_array_equal(model.predict(X), np.where(expected >= 0, 3, 1))
    fitted = GenomicGradeIndex(20).fit(X, y)
    assert dict(zip(fitted.selected_features_, fitted.signs_, strict=True)) == {
        f"g{gene}": (-1) ** gene for gene in range(20)
    }
    with pytest.raises(InputError, match=r"lacks 1 of the listed genes: \['MELK'\]"):
        GenomicGradeIndex(up=["g0", "MELK"]).fit(X, y)


@pytest.mark.parametrize("rule", [TemplateClassifier, GenomicGradeIndex])
def test_gene_rules_ignore_uninformative_genes_and_interval_widths(rule, genes):
    X, y = genes
    expected = rule(None).fit(X, y).decision_function(X)
    padded = X.assign(flat=0.1, empty=np.nan, one_class=np.where(y, X.g0, np.nan))
    intervals = pd.concat([(X - 1).add_suffix("_lower"), (X + 1).add_suffix("_upper")], axis=1)
    for table in (padded, intervals):
        np.testing.assert_allclose(rule(None).fit(table, y).decision_function(table), expected)
    with pytest.raises(InputError, match="'site'"):
        rule(None).fit(X.assign(site="a"), y)


def test_st_gallen_rule_needs_only_one_criterion():
    low = {"er_positive": True, "node_positive": False, "size_cm": 2, "grade": 1, "age": 35}
    changes = [{}, {"er_positive": False}, {"node_positive": True}, {"size_cm": 2.1}]
    changes += [{"grade": 2}, {"age": 34}, {"age": None, "grade": 3}, {"age": None}]
    patients = pd.DataFrame([low | change for change in changes], list("abcdefgh"))
    result = st_gallen_high_risk(**patients)
    assert result.index.equals(patients.index)
    assert result.tolist() == [False] + [True] * 6 + [pd.NA]


def test_nih_rule_uses_nodes_and_size():
    result = nih_high_risk(node_positive=[0, 0, 1, None, None], size_cm=[1, 1.1, 0.5, 3, 1])
    assert result.tolist() == [False, True, True, True, pd.NA]


def test_nottingham_index_assigns_groups_at_boundaries():
    result = nottingham_index(
        size_cm=[2, 2.1, 2, 2.5, 1], grade=[2, 2, 3, 3, 1], positive_nodes=[0, 0, 3, 4, None]
    )
    np.testing.assert_allclose(result["index"], [3.4, 3.42, 5.4, 6.5, np.nan])
    assert result.group.tolist()[:4] == ["good", "moderate", "moderate", "poor"]
    with pytest.raises(InputError, match="grade must be 1, 2 or 3, but row 0 has 4"):
        nottingham_index(size_cm=[1], grade=[4], positive_nodes=[0])
