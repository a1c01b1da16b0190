"""Whole studies of designs that give wrong answers unless the design is respected."""

import re

import numpy as np
import pytest

from sklearn_fuzzy import InputError
from tests.study.common import make_tables, run_group_study

# The cross-validated AUC of noise has an SD of about 0.1 at these sizes; each leak gives over 0.8.
MAX_NOISE_AUC = 0.72


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def simulate_genes(rng, labels, effect=0.0, gene_count=400):
    values = rng.normal(8, 1, (len(labels), gene_count))
    values[:, :15] += effect * np.asarray(labels)[:, None]
    return values


def replicate_rows(rng, values, counts, noise_sd):
    values = np.repeat(values, counts, axis=0)
    return values + rng.normal(0, noise_sd, values.shape)


def test_study_groups_the_patients_that_a_column_names(rng):
    labels = np.arange(30) % 2
    values = replicate_rows(rng, simulate_genes(rng, labels), 2, 1.0)
    patients = np.repeat([f"case {index}" for index in range(30)], 2)
    study = run_group_study(*make_tables(values, np.repeat(labels, 2), Subject=patients), repeats=2)
    assert (study.results["n_patients"], study.results["n_samples"]) == (30, 60)
    assert (study.repeat_predictions.groupby(["repeat", "patient"])["fold"].nunique() == 1).all()
    assert study.results["held_out"]["auc"] < MAX_NOISE_AUC


@pytest.mark.parametrize(("count", "noise_sd"), [(4, 0.1), (3, 0.7)])
def test_study_finds_unnamed_replicates(rng, count, noise_sd):
    labels = np.arange(30) % 2
    values = replicate_rows(rng, simulate_genes(rng, labels), count, noise_sd)
    results = run_group_study(*make_tables(values, np.repeat(labels, count)), repeats=2).results
    assert results["n_patients"] == 30
    assert results["held_out"]["auc"] < MAX_NOISE_AUC


def test_study_finds_a_paired_effect(rng):
    labels = np.arange(50) % 2
    values = replicate_rows(rng, simulate_genes(rng, np.zeros(25)), 2, 0.3)
    values[:, :10] += 1.5 * labels[:, None]
    assert run_group_study(*make_tables(values, labels), permutations=19).results["signal"] is True


def test_study_finds_an_effect_with_only_the_cases_in_duplicate(rng):
    labels = np.arange(40) % 2
    values = replicate_rows(rng, simulate_genes(rng, labels, 1.5), labels + 1, 0.1)
    tables = make_tables(values, np.repeat(labels, labels + 1))
    assert run_group_study(*tables, permutations=19).results["signal"] is True


def test_study_leaves_out_outcomes_among_the_genes(rng):
    labels = np.repeat([0, 1], 30)
    expression, clinical = make_tables(simulate_genes(rng, labels), labels)
    leaks = {"os_days": rng.integers(100, 900, 60) + 1500 * labels, "resp": labels, "no": range(60)}
    results = run_group_study(expression.assign(**leaks), clinical).results
    assert results["held_out"] == run_group_study(expression, clinical).results["held_out"]


def test_study_does_not_train_on_missing_label_codes(rng):
    labels = np.arange(60) % 2
    expression, clinical = make_tables(simulate_genes(rng, labels, 1.5), labels)
    clinical.iloc[:12, 0] = ["[Not Available]", "[Unknown]", "--"] * 4
    assert run_group_study(expression, clinical).results["n_samples"] == 48


def test_study_adjusts_for_a_batch_column(rng):
    batches = np.repeat([0, 1], 60)
    labels = rng.random(120) < np.where(batches, 0.85, 0.15)
    values = simulate_genes(rng, labels) + batches[:, None] * rng.normal(0, 1, 400)
    results = run_group_study(*make_tables(values, labels, plate=batches), baselines=True).results
    assert results["strata"] == "plate"
    for model in (results["held_out"], *results["baselines"].values()):
        assert model["auc"] < MAX_NOISE_AUC
        assert model["balanced_accuracy"] < 0.65
    with pytest.raises(InputError, match="confounded"):
        run_group_study(*make_tables(values, batches, plate=batches))


def test_study_names_an_outlying_sample_everywhere_but_in_shared_files(rng, tmp_path):
    labels = np.arange(60) % 2
    expression, clinical = make_tables(simulate_genes(rng, labels, 1.0), labels)
    expression.loc["S007"] = 2 ** expression.loc["S007"]
    expression.to_csv(tmp_path / "private.csv")
    study = run_group_study(tmp_path / "private.csv", clinical, out=tmp_path / "out")
    assert study.results["n_samples"] == 59
    assert "'S007'" in study.summary()
    output = tmp_path / "out"
    shared = [output / "report.html", output / "signature.json", *output.glob("figures/*")]
    assert len(shared) > 5
    for text in (path.read_text("utf-8") for path in shared):
        assert not re.search(r"\bS0\d\d\b", re.sub(r"base64,[^\"]+", "", text))
        assert "private.csv" not in text
    assert "S007" not in "".join(path.read_text("utf-8") for path in output.glob("tables/*"))

    with pytest.raises(InputError, match=r"this cohort|these samples|these patients"):
        run_group_study(tmp_path / "private.csv", clinical, genes=output / "signature.csv")


def test_study_of_a_list_of_unknown_origin_has_a_conditional_verdict(rng):
    labels = np.arange(60) % 2
    tables = make_tables(simulate_genes(rng, labels, 1.5), labels)
    study = run_group_study(*tables, genes=["G0", "G1", "G2"], permutations=19)
    assert "if the given genes were not chosen on these patients" in study.results["verdict"]
    assert study.to_signature().provenance["gene_list_origin"] == "unknown"


def test_study_threshold_serves_a_very_small_class(rng):
    labels = np.arange(156) < 6
    study = run_group_study(*make_tables(simulate_genes(rng, labels, 2.0), labels), repeats=2)
    assert study.results["held_out"]["auc"] > 0.9
    assert min(study.results["held_out"][name] for name in ("sensitivity", "specificity")) > 0.6


@pytest.mark.parametrize("depth_ratio", [1.6, 5])
def test_study_of_counts_ignores_sequencing_depth(rng, depth_ratio):
    labels = np.arange(60) % 2
    depths = rng.lognormal(0, 0.15, 60) * np.where(labels, depth_ratio, 1)
    means = depths[:, None] * rng.lognormal(3, 1.8, 1000)
    counts, clinical = make_tables(rng.negative_binomial(10, 10 / (10 + means)), labels)
    study = run_group_study(counts, clinical, repeats=2)
    assert study.results["scale"]["scale"] == "counts"
    assert study.results["held_out"]["auc"] < MAX_NOISE_AUC
    signature = study.to_signature()
    scores = [signature.predict(counts[:1] * factor)["score"][0] for factor in (1, 3)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-6)
