"""Key columns, changed sample names, barcodes and gene identifiers."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError


def match_labels(expression_names, clinical_names, **options):
    """Return the clinical name that each expression sample was matched to."""
    expression = pd.DataFrame({"G": np.arange(len(expression_names)) + 0.5}, expression_names)
    clinical = pd.DataFrame({"label": [f"={name}" for name in clinical_names]}, clinical_names)
    cohort = io.read_cohort(expression, clinical, **options)
    return cohort.clinical["label"].str[1:].to_dict()


@pytest.mark.parametrize("as_files", [False, True])
@pytest.mark.parametrize("row_numbers", ["consecutive", "gaps", "shuffled"])
@pytest.mark.parametrize(
    ("headings", "prefix"),
    [
        (("id", "id"), "S"),
        (("Sample", "array"), "S"),
        (("tumor", "tumor"), "S"),
        (("id", "patient"), ""),
        (("mrn", "mrn"), ""),
    ],
)
def test_read_cohort_prefers_names_to_row_numbers(
    tmp_path, as_files, row_numbers, headings, prefix
):
    rng = np.random.default_rng(0)
    numbers = rng.permutation(30) + 101
    names = [f"{prefix}{number}" for number in numbers] if prefix else numbers
    tables = [
        pd.DataFrame({headings[0]: names, "G": numbers + 0.5, "H": rng.random(30)}),
        pd.DataFrame({headings[1]: names, "y": numbers / 2}).iloc[rng.permutation(30)[:27]],
    ]
    for index, table in enumerate(tables):
        table.index = {
            "consecutive": np.arange(len(table)) + 1,
            "gaps": np.sort(rng.choice(40, len(table), replace=False)) + 1,
            "shuffled": rng.permutation(len(table)) + 1,
        }[row_numbers]
        if as_files:
            table.to_csv(path := tmp_path / f"{index}.csv")
            tables[index] = path
    cohort = io.read_cohort(*tables, outcomes=["y"])
    assert cohort.expression.shape == (27, 2)
    np.testing.assert_array_equal(cohort.expression["G"] - 0.5, 2 * cohort.clinical["y"])
    assert set(cohort.expression.index) <= set(map(str, names))


def test_read_cohort_drops_row_numbers_of_repeated_exports(save):
    path = save(",X,id,G\n1,3,a,1.5\n2,8,b,2.5\n")
    labels = pd.Series([1, 0], ["b", "a"], name="y")
    for source in (path, pd.read_csv(path).drop(columns="X")):
        assert io.read_cohort(source, labels).expression.to_dict() == {"G": {"a": 1.5, "b": 2.5}}


def test_read_cohort_rejects_row_numbers_when_names_differ(save):
    expression = save(",id,G\n1,a,1.5\n2,b,2.5\n")
    with pytest.raises(InputError, match=r"No sample is in both.*'a'.*'c'"):
        io.read_cohort(expression, save(",id,y\n1,c,0\n2,d,1\n", "c.csv"), samples_in="rows")


def test_read_cohort_joins_by_row_number_without_names():
    cohort = io.read_cohort(pd.DataFrame({"G": [1.5, 2.5]}), pd.Series([1, 0], name="y"))
    assert cohort.clinical["y"].to_dict() == {"0": 1, "1": 0}
    assert cohort.notes == ["Matched the tables by row number, since they share no sample names."]


def test_read_cohort_ignores_chance_overlap_of_a_measurement():
    expression = pd.DataFrame({"age": [2, 50, 60], "G": [1.5, 2.5, 3.5]})
    cohort = io.read_cohort(expression, pd.DataFrame({"id": [2, 1, 0], "y": [30, 20, 10]}))
    assert cohort.clinical["y"].to_dict() == {"0": 10, "1": 20, "2": 30}
    assert cohort.expression.columns.tolist() == ["age", "G"]


def test_read_cohort_does_not_borrow_row_of_same_patient():
    patients = ["TCGA-AA-0001", "TCGA-AA-0002"]
    names = ["TCGA-AA-0001-01", "TCGA-AA-0002-06"]
    clinical = pd.DataFrame({"patient": patients, "y": [0, 1]}, [names[0], "TCGA-AA-0002-01"])
    expression = pd.DataFrame({"G": [1.5, 2.5]}, names)
    assert io.read_cohort(expression, clinical).clinical["y"].to_dict() == {names[0]: 0}


def test_read_cohort_prefers_unique_key_to_repeated_key():
    expression = pd.DataFrame({"patient": list("ppqr"), "G": 1.5}, list("abcd"))
    clinical = pd.DataFrame({"patient": list("ppqr"), "y": [1, 2, 3, 4]}, list("abxy"))
    assert io.read_cohort(expression, clinical).clinical["y"].to_dict() == {"a": 1, "b": 2}


def test_read_cohort_prefers_names_to_counter_of_larger_overlap(save):
    expression = save("id,sample,G\n1,a,1.5\n2,b,2.5\n3,c,3.5\n")
    cohort = io.read_cohort(expression, save("id,sample,y\n1,c,3\n2,z,0\n3,a,1\n", "c.csv"))
    assert cohort.clinical["y"].to_dict() == {"a": 1, "c": 3}


def test_read_cohort_prefers_sample_key_to_patient_key(save):
    expression = save("patient,sample,G\np,a,1.5\np,b,2.5\nq,c,3.5\nq,d,4.5\n")
    clinical = save("patient,sample,y\nq,d,4\np,b,2\np,a,1\n", "c.csv")
    cohort = io.read_cohort(expression, clinical, outcomes=["y"])
    assert cohort.clinical["y"].to_dict() == {"a": 1, "b": 2, "d": 4}
    assert cohort.clinical["patient"].tolist() == ["p", "p", "q"]


@pytest.mark.parametrize(
    "pairs",
    [
        {"TCGA.A1.A0SD": "TCGA-A1-A0SD", "plain": "plain", "my.sample": "my sample"},
        {"X12": "12", "X1.b": "1-b", "A3": "A3"},
        {"12": "X12", "a-1": "a.1"},
        {"run/WT_1A.sorted.bam": "WT_1A", "C:\\run\\WT_1.bam": "WT_1"},
        {"S1_Aligned.sortedByCoord.out.bam": "S1", "S10Aligned.out.bam": "S10"},
        {"run.WT_1A.sorted.bam": "WT_1A", "run.WT_1B.sorted.bam": "WT_1B"},
        {"run/S1/accepted_hits.bam": "S1", "run/S11/accepted_hits.bam": "S11"},
        {"GSM1_liver.CEL.gz": "GSM1", "GSM12_liver.CEL.gz": "GSM12"},
        {"TCGA-A1-A0SD-01": "TCGA-A1-A0SD", "TCGA.A1.A0SD.06A.11R.A115.07": "TCGA-A1-A0SD"},
        {"TCGA-A1-A0SD-01A": "TCGA-A1-A0SD-01", "TCGA-A1-A0SD-11B": "TCGA-A1-A0SD-11"},
        {"tcga-a1-a0sd": "TCGA-A1-A0SD-01", "GTEX-1117F-0226-SM-5GZZ7": "GTEX-1117F"},
    ],
)
def test_read_cohort_matches_changed_names(pairs):
    assert match_labels(list(pairs), sorted(set(pairs.values()), reverse=True)) == pairs


@pytest.mark.parametrize(
    ("expression_names", "clinical_names"),
    [
        (["a.1"], ["a-1", "a_1"]),
        (["a.1", "a_1"], ["a-1"]),
        (["one/S1.bam", "two/S1.bam"], ["S1"]),
        (["S1_S2.bam"], ["S1", "S2"]),
        (["lane_1/S7.bam"], ["1"]),
        (["TCGA-A1-A0SD-01"], ["TCGA-A1-A0SD-11"]),
        (["TCGA-A1-A0SD"], ["TCGA-A1-A0SD-01", "TCGA-A1-A0SD-11"]),
        (["007"], ["7"]),
    ],
)
def test_read_cohort_leaves_ambiguous_names_unmatched(expression_names, clinical_names):
    assert match_labels(["z", *expression_names], ["z", *clinical_names]) == {"z": "z"}


def test_read_cohort_orients_by_changed_names(save):
    files = save(",X1,X2\nA,1,2\nB,3,4\n"), save("id,y\n2,b\n1,a\n", "c.csv")
    cohort = io.read_cohort(*files, outcomes=["y"])
    assert cohort.clinical["y"].to_dict() == {"X1": "a", "X2": "b"}


def test_typed_notes_keep_sample_names_out_of_text(save):
    expression = save("sample,G\nann.1,1\nbob,2\nbob,3\ncy,4\ndi,5\ndi,5\ned,6\n")
    clinical = save("sample,y\nann-1,0\nbob,1\ndi,1\ned,0\ned,1\nflo,1\n", "c.csv")
    cohort = io.read_cohort(expression, clinical, outcomes=["y"])
    assert [(note.text, *note.samples) for note in cohort.typed_notes] == [
        ("Matched 1 sample(s) apart from punctuation or a leading X, which R changes.", "ann.1"),
        ("Left out 1 sample(s) that only the clinical table has.", "flo"),
        ("Left out 1 sample(s) repeated in the expression table with different values.", "bob"),
        ("Left out 1 sample(s) that only the expression table has.", "cy"),
        ("Left out 1 sample(s) repeated in the clinical table with different values.", "ed"),
        ("Merged the rows of 1 sample(s) repeated in the expression table, which agree.", "di"),
    ]
    assert list(cohort.exclusions.values()) == [["bob"], ["cy"], ["ed"]]
    kept = io.read_cohort(expression, clinical, outcomes=["y"], keep_unmatched=True)
    assert kept.clinical["y"].fillna(-1).to_dict() == {"ann.1": 0, "cy": -1, "di": 1, "ed": -1}


@pytest.mark.parametrize(
    ("required", "available", "expected"),
    [
        ("ENSG00000000003.13", ["ENSG00000000003.15"], "ENSG00000000003.15"),
        ("ENSG00000000003.13", ["ENSG00000000003"], "ENSG00000000003"),
        ("ENSG00000182378", ["ENSG00000182378.1_PAR_Y", "ENSG00000182378.1"], "ENSG00000182378.1"),
        ("ENSMUSG00000000001", ["ENSMUSG00000000001.4"], "ENSMUSG00000000001.4"),
        ("ENSG00000000003", ["ENSG00000000003.1", "ENSG00000000003.2"], None),
        ("AC027237.1", ["AC027237.2"], None),
        ("1007_s_at", ["X1007_s_at"], "X1007_s_at"),
        ("TP53", ["TP53|7157"], "TP53|7157"),
        ("TP53|1", ["TP53|2"], None),
        ("let-7a*", ["let-7a"], None),
    ],
)
def test_match_genes_ignores_versions_but_not_identity(required, available, expected):
    assert io.match_genes([required], available).get(required) == expected
