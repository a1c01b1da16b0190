import tracemalloc

import numpy as np
import pandas as pd
import pytest

from sklearn_fuzzy import CountNormalizer, InputError, ScaleConverter, StratumCenterer


def make_counts(sample_count=30, gene_count=900):
    rng = np.random.default_rng(0)
    means = np.outer(rng.lognormal(0, 0.4, sample_count), rng.lognormal(4, 2, gene_count))
    return pd.DataFrame(rng.negative_binomial(10, 10 / (10 + means))).add_prefix("G")


def test_size_factors_equal_pydeseq2():
    reference = pytest.importorskip("pydeseq2.preprocessing")
    counts = make_counts()
    normalizer = CountNormalizer().fit(counts)
    expected = reference.deseq2_norm(counts[normalizer.reference_genes_])[1]
    np.testing.assert_allclose(normalizer.compute_size_factors(counts), expected, rtol=1e-9)


def test_normalized_counts_depend_on_neither_depth_nor_batch():
    counts = make_counts()
    normalizer = CountNormalizer().fit(counts[:20])
    expected = normalizer.transform(counts[20:])[:1]
    np.testing.assert_allclose(normalizer.transform(3 * counts[20:21]), expected, atol=1e-12)


def test_count_normalizer_rejects_negative_values():
    with pytest.raises(InputError, match="'G3' has -1"):
        CountNormalizer().fit(make_counts().assign(G3=-1))


@pytest.mark.parametrize("order", ["C", "F"])
def test_count_normalizer_allocates_only_its_output(order):
    counts = np.asarray(make_counts(200, 10_000), dtype=np.float32, order=order)
    CountNormalizer().fit_transform(counts)
    tracemalloc.start()
    CountNormalizer().fit_transform(counts)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 1.2 * counts.nbytes


def test_ct_conversion_swaps_interval_bounds():
    X = pd.DataFrame({"g_lower": [20.0], "g_upper": [22.0], "h": [25.0]})
    assert ScaleConverter("ct").fit_transform(X).to_numpy().tolist() == [[-22, -20, -25]]


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_stratum_centerer_equals_grouped_means(missing_share):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(8, 1, (30, 4))).add_prefix("G")
    X = X.mask(rng.random(X.shape) < missing_share)
    batches = pd.Series(list("ABC") * 10)
    centerer = StratumCenterer("batch").fit(X.assign(batch=batches))
    residuals = X - X.groupby(batches).transform("mean")
    np.testing.assert_allclose(centerer.transform(X.assign(batch=batches)), residuals + X.mean())
    np.testing.assert_allclose(centerer.sds_[:4], residuals.std(ddof=0))
    np.testing.assert_allclose(centerer.transform(X.assign(batch="unseen")), X)
