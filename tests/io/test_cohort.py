import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError


def test_read_cohort_matches_by_name_and_reports_the_rest(save):
    expression = save("id,007,7,B,c,d,e,e,f\nG,1,2,3,4,5,6,7,8\nH,0,0,0,0,0,0,0,0\n")
    clinical = save("name,grade\nf,1\nf,1\ne,2\nd,1\nd,3\n b ,3.0\n7,2\n007,1\nz,1\n", "c.csv")
    cohort = io.read_cohort(expression, clinical, outcomes=["Grade"])
    assert cohort.expression["G"].to_dict() == {"007": 1, "7": 2, "B": 3, "f": 8}
    assert cohort.clinical["grade"].to_dict() == {"007": 1, "7": 2, "B": 3, "f": 1}
    assert (cohort.only_expression, cohort.only_clinical) == (["c"], ["z"])
    assert sorted(cohort.repeated) == ["d", "e", "f"]
    assert all(f"'{name}'" in " ".join(cohort.notes) for name in "czdef")


def test_read_cohort_shows_both_spellings_without_overlap(save):
    with pytest.raises(InputError, match=r"'B\.1'.*'A-1'"):
        io.read_cohort(save("sample,G\nB.1,1\n"), save("sample,y\nA-1,1\n", "c.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "id,G,Grade,days\na,1.5,1,10\nb,2.5,3.0,20\nc,3.5,high,30\n",
        "id,a,b,c\nGrade,1,3.0,high\nG,1.5,2.5,3.5\ndays,10,20,30\n",
    ],
)
def test_read_cohort_moves_outcomes_out_of_features(save, text):
    cohort = io.read_cohort(save(text), outcomes=["grade", "DAYS"])
    assert cohort.expression.to_dict("list") == {"G": [1.5, 2.5, 3.5]}
    assert cohort.clinical.to_dict("list") == {"Grade": ["1", "3", "high"], "days": [10, 20, 30]}


def test_match_samples_drops_outcome_present_in_both_tables():
    features = pd.DataFrame({"G": [1.0, 2.0], "y": [0, 1]})
    cohort = io.match_samples(features, pd.DataFrame({"Y": [0, 1]}), outcomes=["y"])
    assert (list(cohort.expression), list(cohort.clinical)) == (["G"], ["Y"])
    with pytest.raises(InputError, match="no column 'time'"):
        io.match_samples(features, outcomes=["time"])


def test_read_clinical_types_columns(save):
    text = "Patient;Grade ;er;size\n1;3;Pos;1,5\n2;3,0; pos;#N/A\n3;1;neg;2\n4;1;Pos;about 2\n"
    clinical = io.read_clinical(save(text))
    assert clinical.index.tolist() == ["1", "2", "3", "4"]
    assert clinical["Grade"].tolist() == [3, 3, 1, 1]
    assert clinical["er"].tolist() == ["Pos", "Pos", "neg", "Pos"]
    np.testing.assert_array_equal(io.numeric_column(clinical[:3], "SIZE"), [1.5, np.nan, 2])
    with pytest.raises(InputError, match="'size' for sample '4' is 'about 2'"):
        io.numeric_column(clinical, "size")


@pytest.mark.parametrize("header", ["label", ",label", "Title\nsample,label", "A, b\nid,label"])
def test_read_clinical_reads_single_column(save, header):
    clinical = io.read_clinical(save(f"{header}\na,good\nb,poor\nc,good\n"))
    assert clinical["label"].to_dict() == {"a": "good", "b": "poor", "c": "good"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample;size;days\na;1,5;1.200\nb;2,5;950\n", "'days' in row 2 is '1.200'"),
        ("sample,er,er\na,1,0\n", "same name: 'er'"),
        ("er,age,\na,1,50\nb,0,60\n", "Column 3 has values but no name"),
    ],
)
def test_read_clinical_rejects_malformed_table(save, text, message):
    with pytest.raises(InputError, match=message):
        io.read_clinical(save(text))


def test_find_column_and_label_ignore_case_and_spaces():
    frame = pd.DataFrame({"Tumour  Grade": [1.0, 3.0, np.nan], "er": list("abc"), "ER": True})
    assert io.find_column(frame, " tumour grade") == "Tumour  Grade"
    assert io.find_column(frame, "ER") == "ER"
    assert io.find_label(frame["Tumour  Grade"], "3") == 3
    assert io.find_label(["3", "Poor"], 3.0) == "3"
    assert io.find_label([True, False], "true") is True
    with pytest.raises(InputError, match="Several columns"):
        io.find_column(frame, "Er")
    with pytest.raises(InputError, match="The labels are '1', '3'"):
        io.find_label(frame["Tumour  Grade"], "2")


def test_match_names_requires_unique_candidate():
    required, available = ["tp53", "Ab", "007", 12, "x", "X"], ["TP53", "AB", "ab", "7", "12", "x"]
    assert io.match_names(required, available) == {"tp53": "TP53", 12: "12", "x": "x"}


def test_match_samples_rejects_swapped_tables():
    genes = pd.DataFrame(np.eye(2, 100)).add_prefix("g")
    clinical = pd.DataFrame({"grade": [1, 3], "days": [900, 40]})
    with pytest.raises(InputError, match=r"swapped.*'grade'"):
        io.match_samples(clinical, genes, outcomes=["grade"])
    assert io.match_samples(genes, clinical, outcomes=["grade"]).taken_out == []
    merged = io.match_samples(genes.join(clinical["grade"]), clinical[["days"]], outcomes=["grade"])
    assert merged.taken_out == ["grade"]
