import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy._cohorts import load_pooled_cohort
from sklearn_fuzzy._settings.study import StudySettings
from sklearn_fuzzy.exceptions import InputError
from tests.cohorts.simulation import BINARY, SURVIVAL, simulate_tables

FIRST, SECOND = simulate_tables(40, 200), simulate_tables(30, 200, seed=1)


def write_cohorts(directory, *cohorts, **columns):
    names = ["north", "south"][: len(cohorts)]
    for name, (expression, clinical) in zip(names, cohorts, strict=True):
        expression.rename_axis("sample").to_csv(directory / f"{name}.csv")
        clinical.rename_axis("sample").to_csv(directory / f"{name}-clinical.csv")
    table = pd.DataFrame({"name": names, **columns})
    table["expression"], table["clinical"] = table["name"] + ".csv", table["name"] + "-clinical.csv"
    table.to_csv(directory / "cohorts.csv", index=False)
    return directory / "cohorts.csv"


def test_pooled_cohorts_are_standardized_on_shared_genes(tmp_path):
    second = 2 ** SECOND[0].iloc[:, :49:-1], SECOND[1].replace({"case": "ill"})
    file = write_cohorts(tmp_path, FIRST, second, positive=["", "ill"], scale=["", "linear"])
    cohort = load_pooled_cohort(file, StudySettings(**BINARY))
    assert cohort.table.schema.names.tolist() == FIRST[0].columns[50:].tolist()
    assert cohort.stratum_labels.tolist() == ["north"] * 40 + ["south"] * 30
    assert cohort.samples[[0, 40]].tolist() == ["north: T-0000", "south: T-0000"]
    assert cohort.outcome.observed.tolist() == ["control", "case"] * 35
    logged = SECOND[0].iloc[:, 50:]
    np.testing.assert_allclose(
        cohort.table.values[40:], (logged - logged.mean()) / logged.std(), atol=0.1
    )
    assert cohort.origin.read_expression().shape == (70, 150)


def test_patient_of_two_cohorts_is_kept_once(tmp_path):
    expression = SECOND[0].copy()
    expression.iloc[:3] = FIRST[0].iloc[10:13].to_numpy() + 0.01
    file = write_cohorts(tmp_path, FIRST, (expression, SECOND[1]), time_unit=["months", "years"])
    cohort = load_pooled_cohort(file, StudySettings(**SURVIVAL))
    (step,) = cohort.flow
    assert (step.samples, step.remaining_count) == (tuple(expression.index[:3]), 67)
    np.testing.assert_allclose(cohort.target.time[40:], SECOND[1]["months"][3:] * 12)


def test_several_classes_are_matched_by_name(tmp_path):
    first = FIRST[0], FIRST[1].assign(status=np.resize([*"abc"], 40))
    second = SECOND[0], SECOND[1].assign(status=np.resize([*"DCB"], 30))
    file = write_cohorts(tmp_path, first, second)
    outcome = load_pooled_cohort(file, StudySettings(target="status")).outcome
    assert outcome.class_names == ("a", "b", "c", "D")
    assert outcome.codes[40:43].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("cohorts", "options", "cause"),
    [
        ([FIRST], BINARY, "at least two cohorts"),
        ([FIRST, SECOND], {}, r"\('north'\): Name the outcome"),
        ([FIRST, (SECOND[0].add_prefix("x"), SECOND[1].copy())], BINARY, "share 0 gene"),
        ([FIRST, FIRST], BINARY, r"(?s)\('south'\).*0 usable patient.*also in the 'north'"),
    ],
)
def test_pooling_errors_name_their_cause(tmp_path, cohorts, options, cause):
    with pytest.raises(InputError, match=cause):
        load_pooled_cohort(write_cohorts(tmp_path, *cohorts), StudySettings(**options))
