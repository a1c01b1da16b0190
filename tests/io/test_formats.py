import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError

SERIES = """\
!Series_title\t"Three tumours"
!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"grade: 1"\t"er: pos"\t"Grade: 3"
!Sample_characteristics_ch1\t"er: neg"\t"time: 10:30"\t"er: NA"
!Sample_characteristics_ch1\t"time: 9:00"\t""\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"1_at"\t1.5\tnull\t3
"2_at"\t4\t5\t6
!series_matrix_table_end
"""


def test_read_series_matrix_collects_characteristics_by_key(save):
    expression, clinical = io.read_series_matrix(save(SERIES, "series.txt.gz"))
    np.testing.assert_array_equal(expression, [[1.5, 4], [np.nan, 5], [3, 6]])
    assert clinical.astype(object).where(clinical.notna(), None).to_dict("list") == {
        "title": ["one", "two", "three"],
        "grade": [1, None, 3],
        "er": ["neg", "pos", None],
        "time": ["9:00", "10:30", None],
    }


def test_read_cohort_matches_series_titles(save):
    counts = save("id,three,one\nG,1,2\nH,3,4\n")
    cohort = io.read_cohort(counts, save(SERIES, "series.txt"), outcomes=["grade"])
    assert cohort.clinical["grade"].to_dict() == {"three": 3, "one": 1}


@pytest.mark.parametrize("end", ['"2_at"', "!series_matrix_table_begin"])
def test_read_series_matrix_rejects_truncated_file(save, end):
    with pytest.raises(InputError, match="cut short"):
        io.read_series_matrix(save(SERIES[: SERIES.index(end)], "series.txt"))


def test_read_gct_skips_annotations_and_checks_size(save):
    text = "#1.3\n2\t2\t2\t1\nid\tx\ty\ta\tb\nsex\tna\tna\tF\tM\nG\t1\tu\t1\t2\nH\t2\tv\t3\t4\n"
    assert io.read_gct(save(text, "t.gct")).to_dict("list") == {"G": [1, 2], "H": [3, 4]}
    with pytest.raises(InputError, match="promises 3 genes"):
        io.read_gct(save(text.replace("\n2\t2", "\n3\t2"), "t.gct"))


@pytest.mark.parametrize("labels", ["0 1 1", "good poor poor", "GOOD\tpoor\nPoor", "x y y"])
def test_read_cls_reads_codes_and_names(save, labels):
    path = save(f"3 2 1\n# good poor\n{labels}\n", "t.cls")
    assert io.read_cls(path, list("abc")).to_dict() == {"a": "good", "b": "poor", "c": "poor"}


@pytest.mark.parametrize(
    ("labels", "message"), [("1 0 0", "swapped"), ("0 1", "2 labels"), ("0 1 2", "do not fit")]
)
def test_read_cls_rejects_inconsistent_labels(save, labels, message):
    with pytest.raises(InputError, match=message):
        io.read_cls(save(f"3 2 1\n# good poor\n{labels}\n", "t.cls"))


def test_read_cls_reads_numeric_profile(save):
    assert io.read_cls(save("#numeric\n#dose\n1 2.5\n", "t.cls")).tolist() == [1, 2.5]


@pytest.mark.parametrize(
    "text",
    [
        "ESR1\nNA\n\n tp53 \nESR1\nABSENT",
        "\ufeffGene symbol\r\nESR1\r\nNA\r\nTP53\r\nABSENT\r\n",
        "ESR1, NA, TP53, ABSENT\n",
        "ESR1\t0.5\nNA\t0.4\nTP53\t0.3\nABSENT\t0.1\n",
        "My list\nprobe;weight;symbol\n1_at;0,5;ESR1\n2_at;1;NA\n3;1;TP53\n4;1;\n5;1;ABSENT\n",
    ],
)
def test_read_gene_list_reads_layouts(save, text):
    genes = io.read_gene_list(save(text), genes=["TP53", "ESR1", "NA", "MKI67"])
    assert genes == ["ESR1", "NA", "TP53", "ABSENT"]


def test_read_gene_list_skips_dates_on_request(save):
    path = save("ESR1\nSep-03\n")
    with pytest.raises(InputError, match="look like dates"):
        io.read_gene_list(path)
    with pytest.warns(UserWarning, match="'Sep-03'"):
        assert io.read_gene_list(path, skip_dates=True) == ["ESR1"]


def test_read_gene_list_selects_column(save):
    path = save("rank,feature,entrez\n1,ESR1,2099.0\n2,TP53,7157.0\n")
    assert io.read_gene_list(path) == ["ESR1", "TP53"]
    assert io.read_gene_list(path, column="Entrez") == ["2099", "7157"]
    with pytest.raises(InputError, match="no gene names"):
        io.read_gene_list(save("feature,weight\n"))


@pytest.mark.parametrize(
    "text",
    [
        "probe,symbol\n1_at,ESR1\n2_at,NA\n3_at,TP53\n4_at,NA\n1_at,ESR1\n",
        "1_at,ESR1\n2_at,---\n3_at,TP53\n",
        "#ID = probe\nID\tGB_ACC\tGene Symbol\n1_at\tX1\tESR1\n2_at\tX2\n3_at\tX3\tTP53\n",
    ],
)
def test_read_identifier_map_reads_layouts(save, text):
    assert io.read_identifier_map(save(text)).to_dict() == {"1_at": "ESR1", "3_at": "TP53"}


def test_read_identifier_map_picks_source_and_drops_rare_ambiguity(save):
    rows = [f"{i},G{i},ENSG{i:011d}" for i in range(60)] + ["60,OTHER,ENSG00000000000"]
    path = save("\n".join(["entrez,symbol,ensembl", *rows]))
    with pytest.warns(UserWarning, match=r"'ENSG00000000000'.*Left them out"):
        genes = io.read_identifier_map(path, identifiers=["ENSG00000000001.4"])
    assert genes.to_dict() == {f"ENSG{i:011d}": f"G{i}" for i in range(1, 60)}


def test_read_identifier_map_reports_conflicts_and_dates(save):
    with pytest.raises(InputError, match="'1_at' in 'probe' have more than one"):
        io.read_identifier_map(save("probe,gene\n1_at,A\n1_at,B\n"))
    with pytest.warns(UserWarning, match="look like dates: 'Sep-03'"):
        assert len(io.read_identifier_map(save("probe,gene\n1_at,A\n2_at,Sep-03\n"))) == 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("GSE285754_series_matrix.txt.gz", {"comment": "!"}),
        ("GSE20986_series_matrix.txt.gz", {"comment": "!"}),
        ("all_aml_train.gct.gz", {"skiprows": 2}),
        ("Leukemia_hgu95av2.gct.gz", {"skiprows": 2}),
    ],
)
def test_read_expression_matches_pandas_on_geo_and_gct(data_dir, name, options):
    path = data_dir / "formats" / name
    expected = pd.read_csv(path, sep="\t", index_col=0, **options).select_dtypes("number").T
    result = io.read_expression(path)
    assert (list(result.index), list(result)) == (list(expected.index), list(map(str, expected)))
    np.testing.assert_allclose(result, expected, rtol=1e-14)


@pytest.mark.parametrize("series", ["GSE201926", "GSE99709"])
def test_read_series_matrix_names_supplementary_files(data_dir, series):
    path = data_dir / "formats" / f"{series}_series_matrix.txt.gz"
    with pytest.raises(InputError, match=f"no expression table.*{series}_"):
        io.read_series_matrix(path)
    assert len(io.read_clinical(path)) == 12


def test_read_cls_and_gene_list_read_real_files(data_dir):
    directory = data_dir / "formats"
    cohort = io.read_cohort(directory / "Leukemia_hgu95av2.gct.gz", directory / "Leukemia.cls")
    assert cohort.clinical["class"].tolist() == [name[:3] for name in cohort.expression.index]
    assert io.read_cls(directory / "C1OE.cls").tolist() == ["C1OE"] * 3 + ["Vector"] * 3
    assert len(io.read_gene_list(data_dir / "signatures" / "gene70.csv")) == 70
