import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from sklearn_fuzzy import io

RNG = np.random.default_rng(0)
LOG = RNG.normal(8, 0.7, (30, 600)) + RNG.normal(0, 2, 600)
COUNTS = RNG.poisson(RNG.lognormal(3, 2.5, 600) * RNG.lognormal(0, 0.3, (30, 1))).astype(float)
IS_MULTIMAPPED = RNG.random(600) < 0.4
TPM = COUNTS / RNG.uniform(0.5, 5, 600)

TABLES = {
    "log2": (LOG, "log"),
    "z-scores": (RNG.normal(size=(30, 600)), "log"),
    "log2 rounded to integers": (LOG.round(), "log"),
    "log2 counts": (np.log2(COUNTS + 1), "log"),
    "log2 protein intensities": (LOG + 19, "log"),
    "one unlogged sample": (np.vstack([2 ** LOG[:1], LOG[1:]]), "log"),
    "follow-up among genes": (np.column_stack([LOG[:, :60], np.arange(30) * 100]), "log"),
    "genotypes": (RNG.integers(0, 3, (30, 600)), "log"),
    "clinical integers": (RNG.integers(20, 300, (30, 12)), "log"),
    "small panel": (COUNTS[:, :10], "log"),
    "intensities": (2**LOG, "linear"),
    "integer intensities with a floor": (np.maximum(2**LOG, 20).round(), "linear"),
    "integer intensities minus background": ((2**LOG - 100).round(), "linear"),
    "TPM": ((1e6 * TPM / TPM.sum(axis=1, keepdims=True)).round(2), "linear"),
    "FPKM with one decimal": (TPM.round(1), "linear"),
    "counts": (COUNTS, "counts"),
    "counts of one sample": (COUNTS[:1], "counts"),
    "counts with missing values": (np.where(LOG > 11, np.nan, COUNTS), "counts"),
    "counts of expressed genes": (COUNTS[:, COUNTS.min(axis=0) > 5], "counts"),
    "expected counts": ((COUNTS * (1 - IS_MULTIMAPPED * RNG.random((30, 600)))).round(2), "counts"),
    "single-cell counts": (RNG.poisson(RNG.lognormal(-2, 1.5, 600), (30, 600)), "counts"),
    "Ct with non-detects at 40": (np.minimum(44 - LOG, 40), "ct"),
}


@pytest.mark.parametrize(("values", "expected"), TABLES.values(), ids=TABLES)
def test_detect_scale_classifies_simulated_tables(values, expected):
    assert io.detect_scale(pd.DataFrame(values)).scale == expected


def test_detect_scale_recognizes_integer_intensities_by_probe_names():
    assert io.detect_scale(pd.DataFrame((2**LOG).round()).add_suffix("_at")).scale == "linear"


def test_detect_scale_is_inconclusive_on_narrow_table():
    decisions = [io.detect_scale(pd.DataFrame(LOG[:, :width])) for width in (10, 100)]
    assert [decision.is_conclusive for decision in decisions] == [False, True]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("carcinoma_su", "linear"), ("gse11121_159", "linear"), ("imvigor210", "log")],
)
def test_detect_scale_classifies_real_cohorts(data_dir, name, expected):
    table = pq.ParquetFile(data_dir / "cohorts" / name / "expression.parquet").read()
    assert io.detect_scale(table.to_pandas()).scale == expected
