import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, SignatureCV
from sklearn_fuzzy._fuzzy.memberships import GAUSSIAN, Membership
from sklearn_fuzzy._fuzzy.screening import LeaveOneOutScreen
from sklearn_fuzzy._table import as_table
from sklearn_fuzzy._table.labels import read_labels


def make_edge_case_table(seed, n_samples):
    random = np.random.default_rng(seed)
    y = (np.arange(n_samples) % 3 == 0).astype(int)
    X = random.standard_t(2 + seed, size=(n_samples, 600))
    X[:, :30] += 1.5 * y[:, None]
    X[:, 100:200] = X[:, 100:200].round()
    X[:, 200:220] = y[:, None] * (random.random((n_samples, 20)) < 0.9)
    X[random.random(X.shape) < np.linspace(0, 0.9, 600) ** 3] = np.nan
    frame = pd.DataFrame(X).add_prefix("g")
    return frame.assign(site=np.where(y, "a", "b"), z_lower=y - 0.1, z_upper=y + 0.1), y


@pytest.mark.parametrize("shrinkage", [0.0, 0.5])
@pytest.mark.parametrize(("seed", "n_samples"), [(0, 12), (1, 40), (2, 90)])
def test_no_feature_of_the_exact_top_is_screened_out(seed, n_samples, shrinkage):
    X, y = make_edge_case_table(seed, n_samples)
    table = as_table(X)
    screen = LeaveOneOutScreen(table, read_labels(X, y), Membership(GAUSSIAN, shrinkage))
    kept = []
    for train, (left_out,) in LeaveOneOut().split(X):
        exact = MEMBAS(60, shrinkage=shrinkage).fit(table.take(train), y[train]).selected_indices_
        for size in (1, 10, 60):
            assert set(exact[:size]) <= set(screen.find_candidates(left_out, size))
        kept.append(len(screen.find_candidates(left_out, 10)))
    assert n_samples < 90 or np.mean(kept) < 150


def test_screened_search_equals_a_loop_over_pipelines():
    X, y = make_edge_case_table(3, 24)
    X = X.iloc[:, :200]
    parts = MEMBAS(shrinkage=0.5), LAMDA(shrinkage=0.5, feature_weights="rank")
    search = SignatureCV(
        *parts, sizes=[3, 12], exigencies=[1], cv=LeaveOneOut(), scoring="neg_log_loss"
    )
    for size, score in zip([3, 12], search.fit(X, y).cv_results_["score"], strict=True):
        steps = MEMBAS(size, shrinkage=0.5), LAMDA(shrinkage=0.5, feature_weights="rank")
        shares = cross_val_predict(
            make_pipeline(*steps), X, y, cv=LeaveOneOut(), method="predict_proba"
        )
        assert score == pytest.approx(np.log(shares[np.arange(len(y)), y]).mean(), abs=1e-9)
