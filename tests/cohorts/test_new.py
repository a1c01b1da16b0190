import numpy as np
import pytest

from sklearn_fuzzy._cohorts import KnownSamples, find_shared_samples, load_new_cohort
from sklearn_fuzzy._settings.outcome import OutcomeOptions
from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import (
    assert_same_partition,
    load_cohort,
    simulate_replicates,
    simulate_tables,
)

EXPRESSION, CLINICAL = simulate_tables()
CLASSES = "control", "case"


def test_new_cohort_without_outcomes_is_only_read():
    cohort = load_new_cohort(EXPRESSION[:1], None, OutcomeOptions())
    assert cohort.outcome is None
    np.testing.assert_array_equal(cohort.expression, EXPRESSION[:1])


def test_new_cohort_keeps_samples_without_clinical_data():
    cohort = load_new_cohort(
        EXPRESSION, CLINICAL[:9:-1], OutcomeOptions(), class_names=CLASSES, default_target="Status"
    )
    assert cohort.outcome.codes.tolist() == [-1] * 10 + [0, 1] * 25
    assert cohort.expression.index.equals(EXPRESSION.index)


def test_new_cohort_marks_an_unlogged_sample_as_not_eligible():
    table = EXPRESSION.copy()
    table.iloc[5] = 2 ** table.iloc[5]
    cohort = load_new_cohort(table, CLINICAL, OutcomeOptions(target="status"), class_names=CLASSES)
    assert np.flatnonzero(~cohort.eligible).tolist() == [5]
    assert (cohort.flow[0].samples, len(set(cohort.patients))) == (("T-0005",), 60)


def test_new_cohort_takes_the_classes_of_the_signature():
    clinical = CLINICAL.assign(status=np.resize(["c", "A", "other"], 60))
    options = OutcomeOptions(target="status")
    cohort = load_new_cohort(EXPRESSION, clinical, options, class_names=["a", "b", "c"])
    assert cohort.outcome.codes.tolist() == [2, 0, -1] * 20
    with pytest.raises(InputError, match="--positive and --negative say how"):
        load_new_cohort(EXPRESSION, clinical, options, class_names=CLASSES)


def test_new_cohort_groups_replicates():
    expression, clinical, patients = simulate_replicates([1, 3] * 15, 0.5)
    options = OutcomeOptions(target="status")
    cohort = load_new_cohort(expression, clinical, options, class_names=CLASSES)
    assert_same_partition(cohort.patients, patients)


@pytest.mark.parametrize("compact", [True, False])
def test_shared_samples_are_found_by_profile_across_platforms(compact):
    new, _ = simulate_tables(seed=1, prefix="V")
    noise = np.random.default_rng(0).normal(0, 0.5, (5, 300))
    new.iloc[:5] = EXPRESSION.iloc[20:25].to_numpy() + noise
    identifiers = {f"probe_{gene}": gene for gene in new}
    known = KnownSamples.from_expression(EXPRESSION, compact=compact)
    shared = find_shared_samples((2**new).add_prefix("probe_"), known, identifiers=identifiers)
    assert shared.matches.tolist() == [*EXPRESSION.index[20:25], *[""] * 55]
    assert shared.is_thorough


@pytest.mark.parametrize("known", [EXPRESSION.iloc[:, :80], None])
def test_shared_names_count_unless_declared_distinct(known):
    new = simulate_tables(seed=1)[0].iloc[50:, :80].rename(index=str.lower)
    samples = KnownSamples(EXPRESSION.index, known)
    shared = find_shared_samples(new, samples)
    assert shared.matches.tolist() == EXPRESSION.index[50:].tolist()
    assert "--distinct-patients" in shared.notes[-1].text
    assert find_shared_samples(new, samples, distinct_patients=True).mask.sum() == 0


def test_untrusted_names_count_once_a_profile_confirms_one():
    known, new = KnownSamples.from_expression(EXPRESSION), simulate_tables(seed=1)[0]
    assert find_shared_samples(new, known, trust_names=False).mask.sum() == 0
    new.iloc[0] = EXPRESSION.iloc[0]
    assert find_shared_samples(new, known, trust_names=False).mask.sum() == 60


def test_patients_shared_by_two_real_cohorts_are_all_found(request):
    load_real_cohort = request.getfixturevalue("load_cohort")
    (nki, clinical), (vantveer, other) = map(load_real_cohort, ("nki295", "vantveer2002"))
    shared = find_shared_samples(nki, KnownSamples.from_expression(vantveer.set_axis(other.index)))
    assert shared.matches.tolist() == clinical["vantveer_sample"].fillna("").tolist()


def test_row_numbers_are_not_sample_names():
    first, second = (simulate_tables(seed=seed)[0].reset_index(drop=True) for seed in (0, 1))
    assert find_shared_samples(second, KnownSamples.from_expression(first)).mask.sum() == 0


def test_shared_patient_identifiers_count_under_other_sample_names():
    training = load_cohort(EXPRESSION, CLINICAL.assign(patient=[f"P{i}" for i in range(60)]))
    known = KnownSamples(training.samples, None, training.origin.patients)
    expression, clinical = simulate_tables(seed=1, prefix="V")
    clinical["subject"] = [f"p{i}" for i in range(58, 118)]
    new = load_new_cohort(
        expression, clinical, OutcomeOptions(target="status"), class_names=CLASSES
    )
    shared = find_shared_samples(expression, known, patient_names=new.patient_names)
    assert shared.matches.tolist() == ["P58", "P59", *[""] * 58]
