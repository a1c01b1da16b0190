import numpy as np
import pandas as pd

from sklearn_fuzzy import MEMBAS, BestProbeSelector


def test_each_gene_keeps_its_probe_of_largest_margin():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = pd.DataFrame(rng.normal(size=(40, 13)) + y[:, None] * rng.random(13)).add_prefix("p")
    mapping = {f"p{j}": f"G{j // 3}" for j in range(12)}
    margins = pd.Series(MEMBAS().fit(X, y).margins_, X.columns)
    best = margins[margins.groupby(mapping).idxmax()].sort_values(ascending=False).index

    selector = BestProbeSelector(mapping).fit(X, y)
    assert list(selector.selected_features_) == list(best)
    assert list(selector.genes_) == [mapping[probe] for probe in best]
    assert set(selector.transform(X)) == set(best)
    assert set(BestProbeSelector(mapping, unmapped="keep").fit(X, y).genes_) > {"G0", "p12"}
