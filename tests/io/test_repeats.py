import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy.io import find_repeats, read_expression


def simulate_subtypes(seed, sample_count=80, gene_count=400):
    """Simulate three subtypes, within which patients correlate at about 0.7."""
    rng = np.random.default_rng(seed)
    values = 1.5 * rng.normal(size=(3, gene_count))[np.arange(sample_count) % 3]
    values += rng.normal(size=values.shape)
    return pd.DataFrame(values).add_prefix("g")


def get_pairs(frame):
    return set(zip(frame["sample"], frame["match"], strict=True))


@pytest.mark.parametrize("seed", range(3))
def test_repeats_within_a_cohort_share_a_group(seed):
    X = simulate_subtypes(seed)
    noise = np.random.default_rng(9).normal(scale=0.2, size=(3, X.shape[1]))
    X.iloc[[10, 20, 30]] = X.iloc[[1, 1, 2]].to_numpy() + noise
    X.iloc[30, :50] = np.nan
    repeats = find_repeats(X)
    assert get_pairs(repeats.confident) == {(1, 10), (1, 20), (10, 20), (2, 30)}
    assert len(set(repeats.groups)) == len(X) - 3
    assert repeats.groups[1] == repeats.groups[10] == repeats.groups[20]


@pytest.mark.parametrize(
    ("counts", "noise_sd", "gene_count"),
    [
        ([2] * 6, 0.1, 30),
        ([3] * 20, 0.5, 80),
        ([20] * 10, 1.0, 400),
        ([15] + [1] * 45, 0.4, 400),
        ([2] + [1] * 60, 1.0, 800),
        ([1] * 200, 1.0, 25),
    ],
)
def test_any_number_of_replicates_is_grouped(counts, noise_sd, gene_count):
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(len(counts)), counts)
    values = rng.normal(size=(len(counts), gene_count))[patients]
    groups = find_repeats(values + rng.normal(0, noise_sd, values.shape)).groups
    np.testing.assert_array_equal(groups, patients)


def test_technical_replicates_inside_biological_ones_share_a_group():
    rng = np.random.default_rng(0)
    biopsies = np.repeat(rng.normal(size=(15, 400)), 2, axis=0) + rng.normal(0, 0.6, (30, 400))
    arrays = np.repeat(biopsies, 2, axis=0) + rng.normal(0, 0.05, (60, 400))
    np.testing.assert_array_equal(find_repeats(arrays).groups, np.arange(60) // 4)


def test_strata_reveal_replicates_across_batches():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 300))
    values[59] = values[0] + rng.normal(0, 0.3, 300)
    batches = np.arange(60) // 20
    values += rng.normal(0, 3, (3, 300))[batches]
    assert get_pairs(find_repeats(values, strata=batches).confident) == {(0, 59)}
    with pytest.raises(ValueError, match="60 samples, but strata has 2"):
        find_repeats(values, strata=["a", "b"])


def test_large_cohort_is_searched_in_buckets():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((4200, 100), dtype=np.float32)
    values[:20] = values[-20:] + rng.normal(0, 0.2, (20, 100))
    assert get_pairs(find_repeats(values).confident) == {(i, 4180 + i) for i in range(20)}


def test_single_sample_is_found_in_another_cohort():
    X = simulate_subtypes(0)
    sample = X[7:8] + np.random.default_rng(1).normal(0, 0.3, (1, 400))
    assert get_pairs(find_repeats(sample.set_axis(["new"]), X).confident) == {("new", 7)}
    assert get_pairs(find_repeats(X, sample.set_axis(["new"])).confident) == {(7, "new")}


def test_two_cohorts_match_across_scales():
    both = simulate_subtypes(0, sample_count=120)
    rng = np.random.default_rng(1)
    second = (both[55:] + rng.normal(scale=0.4, size=(65, 400))) * rng.uniform(1, 9, 400) + 100
    repeats = find_repeats(both[:60], second.iloc[:, ::-1].rename(columns=str.upper))
    assert get_pairs(repeats.confident) == {(n, n) for n in range(55, 60)}
    assert len(repeats.groups) == 125
    with pytest.raises(ValueError, match="no feature name in common"):
        find_repeats(both, both.add_prefix("other"))


def test_equal_rows_of_a_narrow_table_are_confident_only_if_chance_is_ruled_out():
    rng = np.random.default_rng(0)
    coded = pd.DataFrame(rng.integers(3, size=(200, 6))).assign(site="left")
    repeats = find_repeats(coded)
    assert (len(repeats.confident), len(repeats.possible)) == (0, coded.duplicated().sum())
    assert len(set(repeats.groups)) == 200
    measured = rng.normal(size=(200, 6))
    measured[7] = measured[3]
    assert get_pairs(find_repeats(measured).confident) == {(3, 7)}


def test_empty_and_constant_samples_match_nobody():
    X = simulate_subtypes(0)
    X.iloc[:2] = np.nan
    assert find_repeats(X).confident.empty
    assert find_repeats(np.ones((20, 200))).confident.empty


def test_patients_shared_by_two_real_cohorts_are_found(data_dir):
    nki, vantveer = (
        read_expression(data_dir / "cohorts" / name / "expression.parquet")
        for name in ("nki295", "vantveer2002")
    )
    clinical = pd.read_csv(data_dir / "cohorts" / "nki295" / "clinical.csv", index_col=0)
    shared = set(clinical["vantveer_sample"].dropna().items())
    repeats = find_repeats(nki, vantveer)
    assert get_pairs(repeats.confident) | get_pairs(repeats.possible) == shared
    assert len(repeats.confident) >= 69
    assert find_repeats(nki).confident.empty
    assert find_repeats(vantveer).confident.empty


@pytest.mark.parametrize("name", ["scanb400", "gse7390_159", "six_cohorts_7genes", "colon_alon"])
def test_real_cohort_has_no_false_match(data_dir, name):
    path = data_dir / "cohorts" / name / "expression.parquet"
    groups = find_repeats(read_expression(path)).groups
    assert len(set(groups)) == len(groups)


def test_real_clinical_tables_have_no_false_match(data_dir):
    for path in [*data_dir.glob("mixed/*.csv"), *data_dir.glob("interval/*.csv")]:
        assert find_repeats(pd.read_csv(path)).confident.empty, path.name
