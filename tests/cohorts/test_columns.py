import numpy as np
import pytest

from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import (
    SURVIVAL,
    join_notes,
    load_cohort,
    simulate_counts,
    simulate_tables,
)

EXPRESSION, CLINICAL = simulate_tables()
COUNTS = simulate_counts()
RNG = np.random.default_rng(0)
IS_CASE = (CLINICAL["status"] == "case").to_numpy()
TABLES = {
    "log": EXPRESSION,
    "float32": EXPRESSION.astype(np.float32),
    "linear": (2**EXPRESSION).round(1),
    "counts": COUNTS,
    "log counts": np.log2(COUNTS + 1),
}
FOREIGN_COLUMNS = {
    "copy": 1 - IS_CASE,
    "noisy copy": IS_CASE ^ (np.arange(60) < 12),
    "scaled copy": np.where(IS_CASE, 0.9916, -0.9916),
    "grade": RNG.permutation(60) % 3 + 1,
    "words": np.where(IS_CASE, "yes", "no"),
    "counter": np.arange(60) + 101,
    "counter with gaps": np.cumsum(RNG.integers(1, 9, 60))[::-1],
    "shuffled counter": RNG.permutation(60) + 1,
    "time in other units": np.log1p(CLINICAL["months"].to_numpy()),
}


def get_feature_names(cohort):
    return cohort.table.schema.names.tolist()


@pytest.mark.parametrize("table", TABLES)
def test_foreign_columns_are_dropped_whatever_their_name(table):
    columns = {f"X{index}": values for index, values in enumerate(FOREIGN_COLUMNS.values())}
    columns["X1"] = columns["X1"].astype(int)
    clinical = CLINICAL.rename(columns={"months": "os_months"})
    cohort = load_cohort(TABLES[table].assign(**columns), clinical)
    assert get_feature_names(cohort) == TABLES[table].columns.tolist()
    assert all(repr(name) in join_notes(cohort) for name in columns)


@pytest.mark.parametrize(
    "values",
    [
        RNG.integers(100, 2400, 60),
        RNG.integers(30, 80, 60),
        RNG.uniform(1, 12, 60).round(1),
        RNG.uniform(100, 2400, 60),
        RNG.integers(1, 4, 60),
    ],
    ids=["days", "age", "years", "fractional days", "grade"],
)
def test_clinical_values_among_log_genes_are_dropped_unless_included(values):
    table = EXPRESSION.assign(ZNF9=values)
    assert load_cohort(table, CLINICAL).n_features == 300
    assert load_cohort(table, CLINICAL, include=["znf9"]).n_features == 301


@pytest.mark.parametrize("gene_count", [6, 300])
@pytest.mark.parametrize("is_merged", [True, False])
def test_outcome_names_are_dropped_and_similar_gene_names_kept(gene_count, is_merged):
    outcomes = ["os_days", "t.dmfs", "Vital Status", "OverallSurvival", "DMFSTime", "OS", "cens"]
    outcomes += ["time (months)", "days_to_last_follow_up", "Status_num"]
    genes = ["OS9", "WDR83OS", "TIMELESS", "TTR", "Efs", "PID1", "BATF"]
    if gene_count > 100:
        genes += ["programmed cell death 4", "TTR|7276", "OS-9|27376", "metastasis associated 1"]
    table = EXPRESSION.iloc[:, :gene_count].assign(
        **{name: RNG.normal(8, 1, 60) for name in genes + outcomes}
    )
    tables = (table.assign(status=CLINICAL["status"]), None) if is_merged else (table, CLINICAL)
    assert get_feature_names(load_cohort(*tables))[gene_count:] == genes


@pytest.mark.parametrize("table", ["log", "counts", "log counts"])
def test_gene_that_separates_the_classes_stays(table):
    counts = np.where(IS_CASE, RNG.poisson(4000 * RNG.gamma(8, 1 / 8, 60)), 0)
    values = {"log": RNG.normal(2 + 11 * IS_CASE, 0.5), "counts": counts}
    xist = values.get(table, np.log2(counts + 1))
    assert "XIST" in get_feature_names(load_cohort(TABLES[table].assign(XIST=xist), CLINICAL))


@pytest.mark.parametrize(
    "table",
    [
        EXPRESSION.clip(lower=7.0),
        np.log2(COUNTS.loc[:, COUNTS.mean() > 1] + 1),
        (COUNTS - COUNTS.mean()) / COUNTS.std(),
        COUNTS.clip(upper=2),
        EXPRESSION.round(dict.fromkeys(EXPRESSION.columns[:90], 2)),
    ],
    ids=[
        "detection limit",
        "filtered log counts",
        "standardized counts",
        "genotypes",
        "two sources",
    ],
)
def test_genes_with_few_values_or_decimals_stay(table):
    assert load_cohort(table, CLINICAL).n_features == table.shape[1]


@pytest.mark.parametrize(
    "values",
    [1 - IS_CASE, np.where(IS_CASE, "R", "NR"), np.where(IS_CASE, 3, np.arange(60) % 4 // 2 + 1)],
)
def test_recoded_target_in_a_narrow_table_is_refused(values):
    table = EXPRESSION.iloc[:, :8].assign(pCR=values, stage=RNG.integers(1, 4, 60))
    with pytest.raises(InputError, match=r"\(s\) 'pCR' recode the outcome"):
        load_cohort(table, CLINICAL)
    assert load_cohort(table, CLINICAL, include="pCR").n_features == 10
    assert load_cohort(table, CLINICAL, exclude="pCR").n_features == 9


@pytest.mark.parametrize("values", [CLINICAL["months"] / 12, 1 - CLINICAL["relapse"]])
def test_recoded_follow_up_in_a_narrow_table_is_refused(values):
    with pytest.raises(InputError, match="'x' recode the outcome"):
        load_cohort(EXPRESSION.iloc[:, :8].assign(x=values), CLINICAL, **SURVIVAL)


def test_named_columns_are_never_features():
    table = EXPRESSION.iloc[:, :8].assign(age=RNG.normal(60, 9, 60), size=RNG.normal(2, 1, 60))
    cohort = load_cohort(table.join(CLINICAL["status"]), covariates="AGE", exclude="size")
    assert get_feature_names(cohort) == EXPRESSION.columns[:8].tolist()
    assert cohort.covariates["age"].tolist() == table["age"].tolist()
    for option in ("include", "exclude"):
        with pytest.raises(InputError, match="no column 'weight'"):
            load_cohort(table, CLINICAL, **{option: "weight"})
