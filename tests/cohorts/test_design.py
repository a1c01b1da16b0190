import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import (
    SURVIVAL,
    assert_same_partition,
    join_notes,
    load_cohort,
    simulate_replicates,
    simulate_tables,
)

EXPRESSION, CLINICAL = simulate_tables()
PAIRS = np.arange(60) // 2
BATCHES = np.repeat(["a", "b", "c"], 20)


@pytest.mark.parametrize(
    "name",
    ["patient_id", "Subject", "PatientID", "donor", "USUBJID", "case_submitter_id", "pt no."],
)
def test_patient_column_is_detected(name):
    cohort = load_cohort(EXPRESSION, CLINICAL.assign(**{name: PAIRS}))
    assert_same_partition(cohort.design.patients, PAIRS)
    assert (len(cohort.target), cohort.n_patients) == (60, 30)
    assert "60 samples come from 30 patients" in join_notes(cohort)


def test_patient_attributes_are_not_identifiers():
    columns = {"patient_age": PAIRS + 40, "case": PAIRS % 2, "outpatient visits": PAIRS}
    assert load_cohort(EXPRESSION, CLINICAL.assign(**columns)).n_patients == 60


def test_patient_option_names_or_disables_the_column():
    clinical = CLINICAL.assign(patient=PAIRS, family=np.arange(60) // 4)
    assert load_cohort(EXPRESSION, clinical, patient="Family").n_patients == 15
    assert load_cohort(EXPRESSION, clinical, patient="none").n_patients == 60
    with pytest.raises(InputError, match="Did you mean 'family'"):
        load_cohort(EXPRESSION, clinical, patient="famly")


def test_missing_patients_are_distinct():
    patients = np.where(PAIRS < 5, "[Not Available]", PAIRS.astype(str))
    assert load_cohort(EXPRESSION, CLINICAL.assign(patient=patients)).n_patients == 35


@pytest.mark.parametrize("gene_count", [20, 600])
@pytest.mark.parametrize("patients", [PAIRS, np.char.add("P", PAIRS.astype(str))])
def test_design_columns_of_a_merged_file_are_used(tmp_path, gene_count, patients):
    expression, clinical = simulate_tables(gene_count=gene_count)
    merged = expression.assign(status=clinical["status"], subject_id=patients, plate=BATCHES)
    merged.rename_axis("sample").to_csv(tmp_path / "merged.csv")
    cohort = load_cohort(tmp_path / "merged.csv")
    assert (cohort.n_patients, cohort.n_features) == (30, gene_count)
    assert_same_partition(cohort.design.strata, BATCHES)


@pytest.mark.parametrize(
    ("counts", "noise_sd"),
    [([5] * 20, 0.1), ([3] * 20, 0.7), ([2] * 30, 1.0), ([1, 2, 7] * 10, 0.5), ([12] * 10, 0.5)],
)
def test_unnamed_replicates_are_grouped(counts, noise_sd):
    expression, clinical, patients = simulate_replicates(counts, noise_sd)
    cohort = load_cohort(expression, clinical)
    assert_same_partition(cohort.design.patients, patients)
    (note,) = cohort.notes
    assert len(note.samples) == sum(count for count in counts if count > 1)


def test_matched_pairs_are_grouped_despite_a_class_effect():
    expression, clinical, patients = simulate_replicates([2] * 30, 0.5)
    is_second = pd.Index(patients).duplicated()
    expression.iloc[is_second, :40] += 3
    clinical["status"] = np.where(is_second, "case", "control")
    assert_same_partition(load_cohort(expression, clinical).patients, patients)


def test_profile_matches_merge_named_patients():
    expression = EXPRESSION.copy()
    expression.iloc[10] = expression.iloc[0] + 0.01
    cohort = load_cohort(expression, CLINICAL.assign(patient=PAIRS))
    assert_same_partition(cohort.patients, np.where(PAIRS == 5, 0, PAIRS))


def test_distinct_small_class_is_not_one_patient():
    expression = EXPRESSION.copy()
    expression.iloc[:6, :100] += np.resize([3, -3], 100)
    labels = np.where(np.arange(60) < 6, "case", "control")
    cohort = load_cohort(expression, CLINICAL.assign(status=labels))
    assert (len(cohort.target), cohort.n_patients) == (60, 60)


def test_replicates_do_not_count_toward_the_class_size():
    expression, clinical, _ = simulate_replicates([5] * 8, 0.1)
    with pytest.raises(InputError, match=r"(?s)has 4 patient.*replicates from 8 patient"):
        load_cohort(expression, clinical)


@pytest.mark.parametrize("name", ["batch", "Plate ID", "seqBatch", "BATCH_NUMBER", "batch:ch1"])
def test_batch_column_is_the_default_stratum(name):
    cohort = load_cohort(EXPRESSION, CLINICAL.assign(**{name: BATCHES}))
    assert cohort.stratum_labels.tolist() == BATCHES.tolist()
    assert_same_partition(cohort.design.strata, BATCHES)


def test_strata_option_names_or_disables_the_column():
    clinical = CLINICAL.assign(platelets=BATCHES, plate_well=BATCHES)
    assert load_cohort(EXPRESSION, clinical).design.strata is None
    assert load_cohort(EXPRESSION, clinical, strata="platelets").stratum_labels.nunique() == 3
    assert load_cohort(EXPRESSION, clinical.assign(batch=BATCHES), strata="none").notes == []


def test_two_batch_columns_are_crossed_unless_that_leaves_small_strata():
    clinical = CLINICAL.assign(batch=BATCHES, plate=PAIRS % 2)
    assert load_cohort(EXPRESSION, clinical).stratum_labels.nunique() == 6
    assert load_cohort(EXPRESSION, clinical.assign(plate=PAIRS)).stratum_labels.nunique() == 3


def test_batch_effect_is_neither_a_patient_nor_an_outlier():
    batches = np.arange(60) // 6
    effects = np.random.default_rng(0).normal(0, 2, (10, 300))
    cohort = load_cohort(EXPRESSION + effects[batches], CLINICAL.assign(batch=batches))
    assert (len(cohort.target), cohort.n_patients) == (60, 60)


def test_small_strata_are_merged_and_share_a_fold():
    batches = np.r_[np.repeat(["a", "b"], 27), ["c", "d", "d", "e", "e", "e"]]
    cohort = load_cohort(EXPRESSION, CLINICAL.assign(batch=batches))
    assert np.bincount(cohort.design.strata).tolist() == [27, 27, 6]
    assert_same_partition(cohort.design.patients, [*range(55), 55, 55, 56, 56, 56])
    assert cohort.n_patients == 60


def test_only_small_strata_give_groups_and_no_strata():
    cohort = load_cohort(EXPRESSION, CLINICAL.assign(batch=PAIRS))
    assert cohort.design.strata is None
    assert_same_partition(cohort.design.patients, PAIRS)


@pytest.mark.parametrize("batch_count", [2, 4])
def test_complete_confounding_is_refused(batch_count):
    clinical = CLINICAL.assign(batch=np.arange(60) % batch_count)
    with pytest.raises(InputError, match="'status' is confounded with 'batch'"):
        load_cohort(EXPRESSION, clinical)
    assert load_cohort(EXPRESSION, clinical, **SURVIVAL).stratum_labels.nunique() == batch_count


def test_one_confounded_class_among_three_is_refused():
    labels = np.r_[["x"] * 20, np.resize(["y", "z"], 40)]
    with pytest.raises(InputError, match="the class 'x'"):
        load_cohort(EXPRESSION, CLINICAL.assign(status=labels, batch=BATCHES), positive=None)
