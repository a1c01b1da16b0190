import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from sklearn_fuzzy import io
from sklearn_fuzzy.exceptions import InputError

anndata = pytest.importorskip("anndata")

VALUES = np.array([[0, 1.5], [2, 0], [0, 3]], dtype=np.float32)


@pytest.fixture(autouse=True)
def allow_pandas_3_strings():
    with anndata.settings.override(allow_write_nullable_strings=True):
        yield


@pytest.mark.parametrize("source", ["object", "file", "backed"])
@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_read_cohort_reads_anndata(tmp_path, convert, source):
    data = anndata.AnnData(
        convert(VALUES),
        obs=pd.DataFrame({"y": pd.Categorical(["u", "v", "[Unknown]"])}, list("abc")),
        var=pd.DataFrame({"gene_ids": ["E1", "E2"]}, ["G", "H"]),
        layers={"counts": convert(2 * VALUES)},
    )
    data.raw = anndata.AnnData(convert(3 * VALUES[:, :1]), var=data.var[:1])
    data.write_h5ad(path := tmp_path / "data.h5ad")
    data = (
        {"object": data, "file": path}.get(source)
        if source != "backed"
        else anndata.read_h5ad(path, backed="r")
    )
    cohort = io.read_cohort(data, outcomes=["y"])
    expected = pd.DataFrame(VALUES.astype(float), pd.Index(list("abc"), name="sample"), ["G", "H"])
    pd.testing.assert_frame_equal(cohort.expression, expected)
    assert cohort.clinical["y"].dropna().to_dict() == {"a": "u", "b": "v"}
    np.testing.assert_array_equal(io.match_samples(data, layer="counts").expression, 2 * VALUES)
    np.testing.assert_array_equal(io.read_expression(data, layer="raw"), 3 * VALUES[:, :1])
    assert io.read_expression(data, genes=["E2"]).columns.tolist() == ["E1", "E2"]
    with pytest.raises(InputError, match="The layers are 'counts', 'raw'"):
        io.read_expression(data, layer="scaled")


def test_read_expression_rejects_matrix_too_large_to_densify(tmp_path):
    data = anndata.AnnData(sparse.csr_matrix((20_000, 20_000), dtype=np.float32))
    data.write_h5ad(tmp_path / "large.h5ad")
    for source in (data, tmp_path / "large.h5ad"):
        with pytest.raises(InputError, match=r"20,000 x 20,000.*3\.2 GB.*limit is 300,000,000"):
            io.read_expression(source)


def test_read_expression_rejects_layer_of_other_formats(save):
    with pytest.raises(InputError, match=r"layer.*does not apply"):
        io.read_expression(save("sample,G\na,1\n"), layer="counts")


@pytest.mark.filterwarnings("ignore")
def test_read_cohort_matches_anndata_on_legacy_file(data_dir):
    path = data_dir / "downloads" / "pbmc68k_reduced.h5ad"
    expected, cohort = anndata.read_h5ad(path), io.read_cohort(path)
    np.testing.assert_array_equal(cohort.expression, expected.X)
    np.testing.assert_array_equal(io.read_expression(path, layer="raw"), expected.raw.X.toarray())
    assert cohort.clinical["bulk_labels"].to_dict() == expected.obs["bulk_labels"].to_dict()
