import numpy as np
import pytest

from tests.cohorts.simulation import load_cohort, simulate_counts, simulate_tables

EXPRESSION, CLINICAL = simulate_tables()
COUNTS = simulate_counts(depth_sd=1.0).astype(float)
FAULTS = {
    "unlogged": (EXPRESSION, np.exp2),
    "unlogged, seven genes": (EXPRESSION.iloc[:, :7], np.exp2),
    "natural logarithm": (EXPRESSION, lambda values: values * np.log(2)),
    "logged": (2**EXPRESSION, np.log2),
    "other unit": (2**EXPRESSION, lambda values: values / 1000),
    "logged counts": (COUNTS, lambda values: np.log2(values + 1)),
    "empty library": (COUNTS, np.zeros_like),
    "missing": (EXPRESSION, lambda values: values.where(values > 11.5)),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("rows", [[7], [0, 31, 58]])
def test_faulty_samples_are_left_out_and_named(fault, rows):
    table, distort = FAULTS[fault]
    table = table.copy()
    table.iloc[rows] = distort(table.iloc[rows])
    cohort = load_cohort(table, CLINICAL)
    (step,), (note,) = cohort.flow, cohort.notes
    assert step.samples == note.samples == tuple(table.index[rows])
    assert step.remaining_count == len(cohort.table) == len(cohort.target) == 60 - len(rows)
    assert cohort.n_input_samples == 60
    assert "T-00" not in note.text


def test_a_fifth_of_the_samples_may_be_unlogged():
    table = EXPRESSION.copy()
    table.iloc[:12] = 2 ** table.iloc[:12]
    assert load_cohort(table, CLINICAL).samples.equals(table.index[12:])


def test_sequencing_depth_is_no_fault():
    table = COUNTS.copy()
    table.iloc[3] *= 30
    cohort = load_cohort(table, CLINICAL)
    assert (cohort.scale.scale, len(cohort.target)) == ("counts", 60)


def test_small_class_that_differs_in_every_gene_stays():
    is_case = np.arange(60) < 6
    table = EXPRESSION.iloc[:, :40] + 3 * is_case[:, None]
    clinical = CLINICAL.assign(status=np.where(is_case, "case", "control"))
    assert len(load_cohort(table, clinical).target) == 60


def test_samples_are_judged_within_their_stratum():
    table = EXPRESSION.copy()
    table.iloc[:14] += 20
    assert len(load_cohort(table, CLINICAL).target) == 46
    assert len(load_cohort(table, CLINICAL.assign(batch=np.arange(60) < 14)).target) == 60


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nki295", {"target": "grade", "positive": 3, "negative": 1}),
        ("carcinoma_su", {"target": "label", "positive": None}),
        ("leukemia_golub", {"target": "label", "positive": "ALL"}),
    ],
)
def test_real_cohorts_raise_no_false_alarm(request, name, options):
    expression, clinical = request.getfixturevalue("load_cohort")(name)
    cohort = load_cohort(expression.set_axis(clinical.index), clinical, **options)
    assert cohort.table.shape == expression.shape
    # carcinoma_su has two identical rows.
    assert len(cohort.target) - cohort.n_patients == (name == "carcinoma_su")
