import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.io import _limits, _parsing, _records, read_expression

CLEAN = "sample,ESR1,NA,TP53\n007,1.5,2,-3.25\n7,,5.5,6\nNA,7.5,8,9e-3\n"
EXPECTED = pd.DataFrame(
    [[1.5, 2, -3.25], [np.nan, 5.5, 6], [7.5, 8, 0.009]],
    index=pd.Index(["007", "7", "NA"], name="sample"),
    columns=["ESR1", "NA", "TP53"],
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
TEXT_VARIANTS = {
    "clean": CLEAN,
    "decimal commas": SEMICOLONS,
    "semicolons and points": CLEAN.replace(",", ";"),
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Tumours of 2019\n\n" + CLEAN,
    "padded title": "Tumours,,,\nExported:,today,,\n,,,\n" + CLEAN,
    "title with commas": "Tumours, frozen, 2019\n" + CLEAN,
    "title as wide as the table": "Tumours, frozen, 2019, final\n" + CLEAN,
    "more titles than rows": "Tumours\nFrozen\n2019\nFinal\nChecked\n" + CLEAN,
    "title above semicolons": "Tumours, frozen\n" + SEMICOLONS,
    "comments": "# made by a, b, c, d\n" + CLEAN + "# end\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "R's header": CLEAN.removeprefix("sample,"),
    "R's header, decimal commas": SEMICOLONS.removeprefix("sample;"),
    "R's write.table": '"ESR1" "NA" "TP53"\n"007" 1.5 2 -3.25\n"7" NA 5.5 6\n"NA" 7.5 8 0.009\n',
    "blank corner": CLEAN.removeprefix("sample"),
    "row numbers": ",sample,ESR1,NA,TP53\n0,007,1.5,2,-3.25\n1,7,,5.5,6\n2,NA,7.5,8,9e-3\n",
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "units": CLEAN.replace("TP53\n", "TP53\n,log2,log2,log2\n"),
    "total": CLEAN + "Total,9,15.5,2.759\n",
    "typeset minus": CLEAN.replace("-3.25", "\N{MINUS SIGN}3.25"),
    **{word: CLEAN.replace(",,", f",{word},") for word in ("NA", "null", "#N/A", "NaN", "n/a")},
    "genes as rows": "gene,007,7,NA\nESR1,1.5,,7.5\nNA,2,5.5,8\nTP53,-3.25,6,9e-3\n",
    "annotations": (
        'id,Entrez ID,note,007,7,NA\nESR1,2099,"a, ""b""\nc",1.5,,7.5\n'
        'NA,1,5" end,2,5.5,8\nTP53,7157,,-3.25,6,9e-3\n'
    ),
}


@pytest.mark.parametrize("text", TEXT_VARIANTS.values(), ids=TEXT_VARIANTS)
def test_read_expression_reads_text_variants(save, text):
    assert_frame_equal(read_expression(save(text), samples=["007", "7", "NA"]), EXPECTED)
    assert_frame_equal(read_expression(save(text, "t.csv.gz"), genes=["esr1", "TP53"]), EXPECTED)


@pytest.mark.parametrize("genes_as_rows", [False, True])
def test_read_expression_reads_parquet_and_xlsx(tmp_path, genes_as_rows):
    table = EXPECTED.T.rename_axis("gene") if genes_as_rows else EXPECTED
    table.to_parquet(tmp_path / "index.parquet")
    table.reset_index().to_parquet(tmp_path / "column.parquet")
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes", header=False, index=False)
        table.to_excel(book, sheet_name="data", startrow=2, startcol=1)
        (table * 2).to_excel(book, sheet_name="double")
    for name in ("index.parquet", "column.parquet", "book.xlsx"):
        assert_frame_equal(read_expression(tmp_path / name), EXPECTED)
    assert_frame_equal(read_expression(tmp_path / "book.xlsx", sheet="Double"), EXPECTED * 2)


@pytest.mark.parametrize("seed", range(12))
def test_read_expression_round_trips_random_tables(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(_parsing, "BLOCK_LENGTH", 200)
    rng = np.random.default_rng(seed)
    n, p = rng.integers(2, 30, size=2)
    values = rng.normal(size=(n, p)) * 10.0 ** rng.integers(-8, 8, size=p)
    values[rng.random((n, p)) < 0.1] = np.nan
    samples = pd.Index(
        [f"s{i}{mark}x" for i, mark in enumerate(rng.choice(list(',;"é'), n))], name="sample"
    )
    frame = pd.DataFrame(values, samples, [f"g{j}" for j in range(p)])
    separator, decimal = [(",", "."), (";", ","), ("\t", "."), ("\t", ",")][seed % 4]
    quoting = csv.QUOTE_ALL if seed % 3 == 0 else csv.QUOTE_MINIMAL
    table = frame.T if seed % 2 else frame
    table.to_csv(tmp_path / "t.csv", sep=separator, decimal=decimal, quoting=quoting)
    result = read_expression(tmp_path / "t.csv", samples=samples)
    assert_frame_equal(result, frame, check_exact=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("5.5", "low"), r"'NA' for sample '7' \(row 3, column 3\) is 'low'"),
        (
            "gene,a,b,c\n\nG1,1,2,3\nG2,4,5,x\nG3,1,1,1\n",
            r"'G2' for sample 'c' \(row 4, column 4\)",
        ),
        ("sample,G\na,0\nb,1\nc,failed\nd,1\ne,ND\n", "'failed'"),
        ("sample,G,H\na,12%,1\nb,13%,2\n", "'12%'"),
        ("gene,a,b\nG,-Inf,1\nH,-Inf,2\n", "'-Inf'"),
        (CLEAN.replace("5.5", "1e999"), "is infinite"),
        (SEMICOLONS.replace("5,5", "5.5"), "'5.5'"),
        ("sample\tG\na\t1,234\nb\t950\n", "'1,234' on line 2.*thousands"),
        ("sample;G\na;1.234\nb;950\n", "'1.234' on line 2.*thousands"),
        (CLEAN.replace("ESR1", "1-Mar"), "look like dates: '1-Mar'"),
        ("gene,a,b\nSep-02,1,2\nTP53,3,4\n", "look like dates: 'Sep-02'"),
        ("gene,a\n" + "".join(f"G{i},1\n" for i in range(9)) + "44256,2\n", "dates: '44256'"),
        (CLEAN.replace("TP53", "ESR1"), "same name: 'ESR1'"),
        (CLEAN.replace("sample", ""), "Cannot tell whether the samples are the rows"),
        (CLEAN + "x,1\n", "Line 5, which starts with 'x', has 2 cell"),
        (CLEAN + "x,1,2,3,4\n", "Line 5"),
        (CLEAN + '"x,1,2,3\ny,1,2,3\n', "quotes on line 5"),
        (CLEAN + ",1,2,3\n", "row 5 has no name"),
        ("sample,G,\na,1,2\nb,4,5\n", "Column 3 has values but no name"),
        ("a,1.5,2.5\nb,3.5,4.5\n", "Add a header"),
        ("sample,G\n", "no rows"),
        ("\n\n", "empty"),
    ],
)
def test_read_expression_names_cause_of_rejection(save, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*(?:{message})"):
        read_expression(save(text))


@pytest.mark.parametrize(("last", "dtype"), [(7, np.float32), (0.1, np.float64)])
def test_read_expression_holds_large_count_table_as_float32(save, monkeypatch, last, dtype):
    monkeypatch.setattr(_parsing, "BLOCK_LENGTH", 20)
    monkeypatch.setattr(_parsing, "_MIN_FLOAT32_CELLS", 30)
    values = [*range(30), np.nan, last]
    frame = read_expression(save("gene,a\n" + "".join(f"G{i},{x}\n" for i, x in enumerate(values))))
    np.testing.assert_array_equal(frame, np.array([values], dtype=dtype), strict=True)


def test_read_expression_options_resolve_ambiguity(save):
    assert read_expression(save("sample\tG\na\t1,234\n"), decimal=",").iloc[0, 0] == 1.234
    assert_frame_equal(read_expression(save(CLEAN[6:]), samples_in="rows"), EXPECTED)
    averaged = read_expression(save("gene,a,b\nG,1,\nH,0,0\nG,3,5\n"), repeated_genes="mean")
    assert averaged.to_dict("list") == {"G": [2, 5], "H": [0, 0]}
    coded = read_expression(save("sample,site\na,1\nb,2.0\nc,other\n"), categorical=["Site"])
    assert coded["site"].tolist() == ["1", "2", "other"]


def test_read_expression_rejects_date_cell_in_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["gene", "a", "b"], [datetime.date(2024, 3, 1), 1, 2], ["TP53", 3, 4]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="look like dates: '2024-03-01'"):
        read_expression(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.xlsx", "t.parquet", "t.xls"])
def test_read_expression_rejects_undecodable_bytes(tmp_path, name):
    (tmp_path / name).write_bytes(CLEAN.encode("utf-16"))
    with pytest.raises(InputError, match=name):
        read_expression(tmp_path / name)


def test_read_expression_numbers_unnamed_samples(save):
    rows = ["61,Yes,0,1,2", "45,no,1+,2,3", "50, yes,3+,1,4", "70,Yes,1+,0,1", "38,?,3+,2,2"]
    frame = read_expression(save("\n".join(["age,node,her2,size_lower,size_upper", *rows])))
    assert frame.index.tolist() == ["1", "2", "3", "4", "5"]
    assert frame.select_dtypes("category").columns.tolist() == ["node", "her2"]
    assert frame["node"].tolist() == ["Yes", "no", "Yes", "Yes", np.nan]
    assert frame.columns.tolist() == ["age", "node", "her2", "size_lower", "size_upper"]
    assert "Read as categories: 'node', 'her2'." in frame.attrs["notes"]


def test_read_expression_pairs_bounds_in_any_case(save):
    assert list(read_expression(save("Size_LOWER,Size_Upper\n1,2\n"))) == [
        "Size_lower",
        "Size_upper",
    ]


def test_read_expression_reads_single_sample_column(save):
    assert read_expression(save("gene;Patient\nA;1,5\nB;2\n")).loc["Patient"].tolist() == [1.5, 2]


def test_read_expression_keeps_genotype_case(save):
    assert read_expression(save("sample,snp\na,AA\nb,Aa\nc,aa\n"))["snp"].nunique() == 3


def test_read_expression_drops_text_beside_gene_matrix(tmp_path):
    frame = pd.DataFrame(np.ones((4, 600)), list("abcd")).add_prefix("g")
    frame.insert(0, "diagnosis", ["ill", "well"] * 2)
    frame.to_csv(tmp_path / "t.csv", index_label="sample")
    result = read_expression(tmp_path / "t.csv")
    assert result.shape == (4, 600)
    assert result.attrs["notes"] == ["Left out as annotation, not data: 'diagnosis'."]


def test_read_expression_uses_genes_to_choose_identifiers(save):
    path = save("probe,symbol,P1\n1_at,ESR1,1.5\n2_at,TP53,2.5\n")
    assert read_expression(path, genes=["TP53"]).to_dict("index") == {
        "P1": {"ESR1": 1.5, "TP53": 2.5}
    }


def test_read_expression_distinguishes_numbered_samples_from_probes(save):
    path = save(",1,2,3\n" + "".join(f"{probe},1,2,3\n" for probe in range(1, 21)))
    assert read_expression(path, samples=["1", "2", "3"]).shape == (3, 20)


@pytest.mark.parametrize(
    "limit", ["MAX_BYTES", "MAX_LINE_LENGTH", "MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS"]
)
def test_read_expression_enforces_limits(save, monkeypatch, limit):
    monkeypatch.setattr(_limits, limit, 3)
    with pytest.raises(InputError, match="too large: the limit is 3 "):
        read_expression(save(CLEAN))


def test_read_expression_rejects_large_table_before_parsing(save, monkeypatch):
    monkeypatch.setattr(_records, "_SIZE_ESTIMATE_LENGTH", 20_000)
    monkeypatch.setattr(_limits, "MAX_CELLS", 50_000)
    monkeypatch.setattr(_parsing, "parse_cells", None)
    with pytest.raises(InputError, match="50,000 cells"):
        read_expression(save(CLEAN + "a,1,2,3\n" * 20_000, "t.csv.gz"))


def test_read_expression_rejects_large_sheet_extent(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD20000"] = 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="cells in a worksheet"):
        read_expression(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["mixed/heart_cleveland", "mixed/hepatitis", "interval/cars"])
def test_read_expression_matches_pandas_on_mixed_tables(data_dir, name):
    result, expected = (
        read_expression(data_dir / f"{name}.csv"),
        pd.read_csv(data_dir / f"{name}.csv"),
    )
    assert result.columns.tolist() == expected.columns.tolist()
    assert_frame_equal(result.astype(object), expected.set_axis(result.index).astype(object))


def test_read_expression_matches_pandas_on_parquet(data_dir):
    path = data_dir / "cohorts" / "vdx150" / "expression.parquet"
    result, expected = read_expression(path), pd.read_parquet(path)
    assert (result.index.tolist(), list(result)) == (expected.index.tolist(), list(expected))
    np.testing.assert_array_equal(result, expected)
