"""Tables as cBioPortal, GDC, Xena, GEO, read counters and instruments write them."""

import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError

PATIENTS = """\
#Patient\tStatus\tMonths
#STRING\tSTRING\tNUMBER
#1\t1\t1
PATIENT_ID\tOS_STATUS\tOS_MONTHS
P-1\t1:DECEASED\t3.5
P-2\t0:LIVING\t[Not Available]
"""
GDC = """\
cases.case_id\tcases.submitter_id\tdemographic.vital_status\tdemographic.days_to_death\t\
diagnoses.days_to_last_follow_up\tdiagnoses.diagnosis_is_primary_disease\tstage\ttreatment
u1\tTCGA-AA-0001\tDead\t300\t100\ttrue\tI\tsurgery
u1\tTCGA-AA-0001\tDead\t300\t100\ttrue\tI\tradiation
u2\tTCGA-AA-0002\tAlive\t'--\t900\ttrue\tII\tsurgery
u2\tTCGA-AA-0002\tAlive\t'--\t'--\tfalse\tIV\tsurgery
"""
BARCODES = ["TCGA-AA-0001-01A", "TCGA-AA-0001-11A", "TCGA-AA-0002-01A"]


def make_expression(samples):
    return pd.DataFrame({"G": np.arange(len(samples)) + 0.5}, samples)


@pytest.mark.parametrize("order", [1, -1])
def test_read_cohort_chains_patient_and_sample_files(save, order):
    samples = save("PATIENT_ID\tSAMPLE_ID\tsite\nP-1\ta\tx\nP-2\tb\ty\nP-1\tc\tz\n", "s.txt")
    files = [save(PATIENTS, "p.txt"), samples][::order]
    cohort = io.read_cohort(make_expression(["c", "b", "a"]), files, outcomes=["os_status"])
    assert cohort.patients.tolist() == ["P-1", "P-2", "P-1"]
    assert cohort.clinical["site"].tolist() == ["z", "y", "x"]
    np.testing.assert_array_equal(cohort.clinical["OS_MONTHS"], [3.5, np.nan, 3.5])


def test_read_cohort_drops_sample_on_which_tables_disagree():
    tables = [pd.DataFrame({"y": y}, list("abc")) for y in ([0, 1, np.nan], [0, 0, 1])]
    cohort = io.read_cohort(make_expression(list("abc")), tables, outcomes=["y"])
    assert cohort.clinical["y"].to_dict() == {"a": 0, "c": 1}


@pytest.mark.parametrize("time", ["demographic.days_to_death", "diagnoses.days_to_last_follow_up"])
def test_read_cohort_merges_gdc_rows_and_completes_time(save, time):
    arguments = make_expression(BARCODES), save(GDC, "clinical.tsv")
    outcomes = ["demographic.vital_status", time]
    cohort = io.read_cohort(*arguments, outcomes=outcomes, columns=["stage"])
    assert cohort.clinical[time].to_dict() == {BARCODES[0]: 300, BARCODES[2]: 900}
    assert cohort.clinical["stage"].tolist() == ["I", "II"]
    assert cohort.clinical["treatment"].isna().tolist() == [True, False]
    assert cohort.patients.tolist() == ["TCGA-AA-0001", "TCGA-AA-0002"]
    strict = io.read_cohort(*arguments, outcomes=outcomes, columns=["treatment"])
    assert strict.expression.index.tolist() == BARCODES[2:]


@pytest.mark.parametrize("samples", [BARCODES, ["a", "b", "c"]])
@pytest.mark.parametrize(("outcome", "kept"), [("sample_type", 3), ("grade", 2), ("days", 2)])
def test_read_cohort_drops_normal_tissue_unless_it_is_the_target(samples, outcome, kept):
    tissues = ["Primary Tumor", "Solid Tissue Normal", "Primary Tumor"]
    clinical = pd.DataFrame(
        {"sample_type": tissues, "grade": [1, 1, 3], "days": [5, 6, 7]}, samples
    )
    cohort = io.read_cohort(make_expression(samples), clinical, outcomes=[outcome])
    assert len(cohort.expression) == kept
    assert cohort.exclusions == ({} if kept == 3 else {"of normal tissue": [samples[1]]})


@pytest.mark.parametrize("code", ["[Not Available]", "[unknown]", "--", "'--", " Not Reported "])
@pytest.mark.parametrize("source", ["file", "object", "category", "string"])
def test_read_cohort_reads_missing_codes(tmp_path, code, source):
    clinical = pd.DataFrame({"y": ["a", code, "b"], "days": [code, "2", "3.5"]}, list("pqr"))
    expression = pd.DataFrame({"G": [1.5, 2.5, code]}, list("pqr"))
    if source == "file":
        clinical.to_csv(tmp_path / "c.csv")
        expression.to_csv(tmp_path / "e.csv")
    tables = (
        (tmp_path / "e.csv", tmp_path / "c.csv")
        if source == "file"
        else (expression, clinical.astype(source))
    )
    cohort = io.read_cohort(*tables)
    assert cohort.clinical["y"].isna().tolist() == [False, True, False]
    np.testing.assert_array_equal(io.numeric_column(cohort.clinical, "days"), [np.nan, 2, 3.5])
    np.testing.assert_array_equal(cohort.expression["G"], [1.5, 2.5, np.nan])
    assert clinical.loc["q", "y"] == code


@pytest.mark.parametrize("as_file", [False, True])
def test_read_cohort_moves_annotations_to_clinical_table(tmp_path, as_file):
    frame = pd.DataFrame(np.ones((4, 500)), list("abcd")).add_prefix("g")
    frame = frame.assign(batch=list("xxyy"), y=[0, 1, 0, 1], __no_feature=5.0)
    frame.to_csv(tmp_path / "t.csv", index_label="sample")
    cohort = io.read_cohort(tmp_path / "t.csv" if as_file else frame, outcomes=["y"])
    assert cohort.expression.shape == (4, 500)
    assert cohort.clinical.to_dict("list") == {"y": [0, 1, 0, 1], "batch": list("xxyy")}


def test_read_cohort_accepts_mixed_values_in_named_columns(save):
    cohort = io.read_cohort(save("sample,G,nodes\na,1.5,2\nb,2.5,>3\n"), columns=["nodes"])
    assert cohort.expression["nodes"].tolist() == ["2", ">3"]


@pytest.mark.parametrize(
    ("values", "name", "event_value"),
    [
        (["1:DECEASED", "0:LIVING"], "OS_STATUS", None),
        (["1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"], "DSS_STATUS", None),
        (["Recurred/Progressed", "DiseaseFree"], "Disease Free Status", None),
        ([" dead", "Alive"], "censored", None),
        ([True, False], "event", None),
        (["Yes", "no"], "relapse", None),
        ([1.0, 0.0], "os", ()),
        ([2, 1], "status", "2"),
        ([0, 1], "censored", [0]),
        (["1:DECEASED", "0:LIVING"], "status", "deceased"),
        (["DOD", "NED"], "status", ("dod",)),
    ],
)
def test_read_events_decodes_status(values, name, event_value):
    events = io.read_events(pd.Series([*values, "[Not Available]", None], name=name), event_value)
    np.testing.assert_array_equal(events, [1, 0, np.nan, np.nan])


@pytest.mark.parametrize(
    ("values", "name", "event_value", "message"),
    [
        (["Dead", "Lost"], "status", None, "'Dead', 'Lost'.*--event-value"),
        ([1, 2], "status", None, "'2' is neither"),
        ([0, 1], "is_censored", None, "either way"),
        ([0, 1], "no_relapse", None, "either way"),
        (["yes", "no"], "alive", None, "either way"),
        (["DOD", "NED"], "status", "DOC", "no event value 'DOC'"),
    ],
)
def test_read_events_rejects_unknown_coding(values, name, event_value, message):
    with pytest.raises(InputError, match=message):
        io.read_events(pd.Series(values, name=name), event_value)


@pytest.mark.parametrize(
    "text",
    [
        "Gene Name,Probe Set ID,a,b\nx y,G,1,2\nz w,H,3,4\n",
        "Hugo_Symbol,a,b\nNA,9,9\nG,1,2\nH,3,4\nNA,8,8\n",
        "gene,a,b\nN_unmapped,9,9\nG,1,2\nH,3,4\n__no_feature,9,9\n",
        "Code.Class\tName\tAccession\ta\tb\n1\tPositive\tG\tE_1\t1\t2\n5\tEndogenous\tH\tN_2\t3\t4\n",
        "Gene Description,Gene Accession Number,a,call,b,call\nx y,G,1,A,2,P\nz w,H,3,A,4,M\n",
        '"gene" "note" "a" "b"\n"G" "a \\"b, c\\" d" 1 2\n"H" "5\\"" 3 4\n',
        'gene,path,a,b\nG,"C:\\x\\",1,2\n"H","y",3,4\n',
        "Hybridization REF\ta\ta\tb\tb\nid\tcount\trpm\tcount\trpm\nG\t1\t9\t2\t9\nH\t3\t9\t4\t9\n",
        "^DATASET = GDS1\n!dataset_table_begin\nID_REF\tIDENTIFIER\tGSMa\tGSMb\tGene ID\n"
        "G\tx\t1\t2\t7\nH\ty\t3\t4\t8\n!dataset_table_end\n",
        "Run\tx\n\nWell\tSample Name\tTarget Name\tCT\tOmit\n1\ta\tG\t0.5\tfalse\n2\ta\tG\t1.5\n\n"
        "3\tb\tG\t2\n4\tb\tG\tUndetermined\n5\ta\tH\t3\n6\tb\tH\t4\n7\tb\tH\t9\tTRUE\n\nPlate\tb\tH\n",
    ],
)
def test_read_expression_finds_genes_in_source_layouts(save, text):
    assert io.read_expression(save(text)).to_dict("list") == {"G": [1, 2], "H": [3, 4]}


def test_read_expression_orients_by_barcodes(save):
    frame = io.read_expression(save("sample\t" + "\t".join(BARCODES) + "\nG\t1\t2\t3\n"))
    assert frame.index.tolist() == BARCODES


def test_read_expression_reads_non_detects_and_errors_as_missing(save):
    frame = io.read_expression(
        save("gene,a,b,c\nG,Undetermined,25.5,30\nH,undetermined,#VALUE!,22\n")
    )
    np.testing.assert_array_equal(frame, [[np.nan, np.nan], [25.5, np.nan], [30, 22]])
    assert io.detect_scale(frame).scale == "ct"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("age: 50; grade: 2", {"age": 50, "grade": 2}),
        ("age:50, grade:2", {"age": 50, "grade": 2}),
        ("er (0: neg; 1: pos): 1", {"er (0: neg; 1: pos)": 1}),
        ("drugs: A; B, C", {"drugs": "A; B, C"}),
        ("size, cm: 2", {"size, cm": 2}),
    ],
)
def test_read_clinical_splits_geo_characteristics(tmp_path, cell, expected):
    (tmp_path / "series.txt").write_bytes(
        f'!Series_summary\t"5 µg"\n!Sample_geo_accession\t"GSM1"\n'
        f'!Sample_characteristics_ch1\t"{cell}"\n!series_matrix_table_begin\n'.encode("latin-1")
    )
    assert io.read_clinical(tmp_path / "series.txt").loc["GSM1"].to_dict() == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("counts.rds", "", "R data file.*write.csv"),
        ("matrix.mtx.gz", "", "Matrix Market.*h5ad"),
        (
            "quant.sf",
            "Name\tLength\tEffectiveLength\tTPM\tNumReads\nt\t1\t1\t1\t1\n",
            "Salmon.*Join",
        ),
        ("family.soft", "^DATABASE = Geo\n^SERIES = GSE1\n", "SOFT.*series matrix"),
        ("sets.gmt", "set\tx\tG\n", "GMT.*gene list"),
    ],
)
def test_read_expression_names_unsupported_format(save, name, text, message):
    with pytest.raises(InputError, match=message):
        io.read_expression(save(text, name))


def test_read_gene_list_selects_gmt_set(save):
    assert io.read_gene_list(save("one\turl\tA\tB\n", "s.gmt")) == ["A", "B"]
    path = save("one\turl\tA\tB\ntwo\turl\tC\n", "s.gmt")
    assert io.read_gene_list(path, column="two") == ["C"]
    with pytest.raises(InputError, match="2 gene sets"):
        io.read_gene_list(path)


def test_read_text_table_keeps_cells_verbatim(save):
    frame = io.read_text_table(save("# comment\nname,x,x\n\nNA, 1.0 ,\nb,007,--\n"))
    assert frame.columns.tolist() == ["name", "x", "x"]
    assert dict(zip(frame.index, frame.to_numpy().tolist(), strict=True)) == {
        4: ["NA", "1.0", ""],
        5: ["b", "007", "--"],
    }


@pytest.mark.parametrize(
    ("expression", "clinical", "outcome", "shape", "first_gene", "scale"),
    [
        ("xena_kirc_mirna.gz", "xena_kirc_clinical.gz", "OS", (241, 2048), "MIMAT0019868", "log"),
        (
            "cbioportal_brca_expression.txt",
            "cbioportal_brca_patients.txt",
            "OS_STATUS",
            (526, 6),
            "CREB3L1",
            "log",
        ),
        (
            "htseq_brca.csv.gz",
            "cbioportal_brca_samples.txt",
            "SUBTYPE",
            (8, 1099),
            "ENSG00000000003.13",
            "counts",
        ),
        ("firehose_mirna.txt.gz", None, None, (267, 10), "hsa-let-7a-1", "counts"),
        (
            "cervical_mirna_counts.tsv.gz",
            "cervical_mirna_samples.csv",
            "label",
            (58, 714),
            "let-7a",
            "counts",
        ),
        (
            "golub_train.csv.gz",
            "golub_labels.csv",
            "cancer",
            (38, 1199),
            "AFFX-BioB-5_at",
            "linear",
        ),
        (
            "nanostring_counts.txt",
            "nanostring_samples.txt",
            "strain1",
            (25, 68),
            "POS_A(128)",
            "counts",
        ),
        ("featurecounts_yeast.txt.gz", None, None, (24, 7127), "YDL246C", "counts"),
        ("GDS507.soft.gz", None, "disease state", (17, 22645), "200000_s_at", "linear"),
        ("p100.gct", None, "pert_iname", (96, 96), "10011_DYRK_Y321_IYQY[+80]IQSR", "log"),
        ("qpcr_sds_export.txt", None, None, (1, 191), "Gene1", "ct"),
    ],
)
def test_read_cohort_reads_real_downloads(
    data_dir, expression, clinical, outcome, shape, first_gene, scale
):
    directory = data_dir / "downloads"
    cohort = io.read_cohort(
        directory / expression, clinical and directory / clinical, outcomes=outcome
    )
    assert (cohort.expression.shape, cohort.expression.columns[0]) == (shape, first_gene)
    assert io.detect_scale(cohort.expression).scale == scale


def test_read_cohort_matches_pandas_on_real_gdc_table(data_dir):
    path = data_dir / "downloads" / "gdc_lihc_clinical.tsv.gz"
    status = "demographic.vital_status"
    expected = pd.read_csv(path, sep="\t", dtype=str).groupby("cases.submitter_id")[status].first()
    cohort = io.read_cohort(make_expression(expected.index + "-01A"), path, outcomes=[status])
    np.testing.assert_array_equal(
        io.read_events(cohort.clinical[status]), expected.map({"Dead": 1, "Alive": 0})
    )
