import numpy as np
import pytest

from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import SURVIVAL, join_notes, load_cohort, simulate_tables

EXPRESSION, CLINICAL = simulate_tables(gene_count=10)
GRADES = np.arange(60) % 3 + 1


def test_two_classes_are_coded_with_the_positive_last():
    cohort = load_cohort(
        EXPRESSION, CLINICAL.assign(grade=GRADES), target="Grade", positive="1.0", negative=3
    )
    assert (cohort.target.task, cohort.outcome.class_names) == ("binary", ("3", "1"))
    np.testing.assert_array_equal(cohort.target.values, GRADES[GRADES != 2] == 1)
    np.testing.assert_array_equal(cohort.is_independent, GRADES == 2)
    assert (cohort.flow[-1].sample_count, cohort.flow[-1].remaining_count) == (20, 40)


def test_several_classes_sort_numerically():
    cohort = load_cohort(EXPRESSION, CLINICAL.assign(status=GRADES * 5), positive=None)
    assert (cohort.target.task, cohort.outcome.class_names) == ("multiclass", ("5", "10", "15"))
    np.testing.assert_array_equal(cohort.target.values, GRADES - 1)


def test_survival_accepts_ties_and_time_zero():
    clinical = CLINICAL.assign(months=np.arange(60) // 6)
    target = load_cohort(EXPRESSION, clinical, **SURVIVAL, horizon=4).target
    assert (target.task, target.horizon) == ("survival", 4)
    np.testing.assert_array_equal(target.time, clinical["months"])
    np.testing.assert_array_equal(target.event, clinical["relapse"])


def test_event_within_leaves_out_early_censoring():
    clinical = CLINICAL.assign(months=np.resize([2, 3, 5, 7, 8], 60), relapse=[1, 0, 1, 1, 0] * 12)
    cohort = load_cohort(EXPRESSION, clinical, **SURVIVAL, event_within=5)
    assert cohort.outcome.codes.tolist() == [1, -1, 1, 0, 0] * 12


@pytest.mark.parametrize("marker", ["[Not Available]", "[Unknown]", "--", "NA"])
@pytest.mark.parametrize("is_file", [True, False])
def test_missing_value_codes_are_missing(tmp_path, marker, is_file):
    clinical = CLINICAL.assign(age=np.arange(60) + 30, stage=GRADES).astype(object)
    for offset, name in enumerate(clinical):
        clinical.iloc[2 * offset : 2 * offset + 2, clinical.columns.get_loc(name)] = marker
    source = tmp_path / "clinical.csv" if is_file else clinical
    clinical.rename_axis("sample").to_csv(tmp_path / "clinical.csv")
    cohort = load_cohort(EXPRESSION, source, covariates=["age", "stage"])
    assert np.flatnonzero(~cohort.is_trained).tolist() == [0, 1]
    assert cohort.covariates.isna().sum().tolist() == [2, 2]
    assert cohort.covariates["age"].dtype == float
    trained = load_cohort(EXPRESSION, source, **SURVIVAL).is_trained
    assert np.flatnonzero(~trained).tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize("name", ["censored", "OS_censor", "is_alive", "CNSR", "relapse_free"])
def test_inverted_event_name_requires_the_coding(name):
    clinical = CLINICAL.assign(**{name: 1 - CLINICAL["relapse"]})
    options = SURVIVAL | {"event": name}
    with pytest.raises(InputError, match="--event-value"):
        load_cohort(EXPRESSION, clinical, **options)
    cohort = load_cohort(EXPRESSION, clinical, **options, event_value=0)
    np.testing.assert_array_equal(cohort.target.event, CLINICAL["relapse"])


def test_short_follow_up_of_the_negatives_is_reported():
    is_case = (CLINICAL["status"] == "case").to_numpy()
    options = {"time": "months", "event": "relapse"}
    short = CLINICAL.assign(relapse=is_case * 1, months=np.where(is_case, 30, 5))
    assert "Short follow-up: 30 of the 30" in join_notes(load_cohort(EXPRESSION, short, **options))
    long = short.assign(months=np.where(is_case, 30, 90))
    assert load_cohort(EXPRESSION, long, **options).notes == []


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({}, {"target": None, "positive": None}, "Name the outcome"),
        ({}, {"target": "statu"}, "Did you mean 'status'"),
        ({}, {"positive": None}, "two classes.*--positive"),
        ({}, {"positive": "ill"}, "column 'status'.*no label"),
        ({}, {"negative": "CASE"}, "both 'case'"),
        ({"status": "case"}, {}, "only one class"),
        ({}, {"target": "months", "positive": None}, "numeric measurement"),
        ({"status": [*"ab" * 29, "c", "c"]}, {"positive": None}, "'c'.* 2 patient.*too few"),
        ({"relapse": 0}, SURVIVAL, "no events"),
        ({"relapse": np.arange(60) < 3}, SURVIVAL, "an event for 3 patient"),
        ({"months": np.arange(60) - 1}, SURVIVAL, "'months' cannot be negative.*T-0000"),
        ({}, SURVIVAL | {"horizon": 900}, "beyond the follow-up"),
        ({}, SURVIVAL | {"event_within": 900}, "beyond the follow-up"),
        ({}, SURVIVAL | {"covariates": "relapse"}, "'relapse' is an outcome"),
        ({"age": ["5O", *range(59)]}, {"covariates": "age"}, "'age' for sample 'T-0000'"),
        ({"site": [None, *"x" * 59]}, {"strata": "site"}, "'site' is empty for 'T-0000'"),
    ],
)
def test_outcome_errors_name_their_cause(columns, options, cause):
    with pytest.raises(InputError, match=cause):
        load_cohort(EXPRESSION, CLINICAL.assign(**columns), **options)
