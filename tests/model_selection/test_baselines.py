import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from sklearn_fuzzy._base.design import read_design
from sklearn_fuzzy._base.targets import read_target
from sklearn_fuzzy.exceptions import InputError
from sklearn_fuzzy.model_selection import _baselines, evaluate_baselines
from sklearn_fuzzy.model_selection._baseline_models import CLASS_BASELINES, SURVIVAL_BASELINES, Fold
from sklearn_fuzzy.model_selection._baseline_tuning import make_tuning_folds
from sklearn_fuzzy.model_selection._fold_space import FoldSpace
from sklearn_fuzzy.preprocessing import CountNormalizer, StratumCenterer
from sklearn_fuzzy.survival import make_survival_target

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

TRAIN, TEST = np.arange(45), np.arange(45, 60)


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    y = (np.arange(60) % 3 == 0).astype(int)
    X = rng.normal(size=(60, 200)) + np.outer(y, np.arange(200) < 30)
    X = X * rng.lognormal(0, 3, 200) + 1e4
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def make_survival(X, seed=0):
    rng = np.random.default_rng(seed)
    risk = np.nan_to_num(StandardScaler().fit_transform(X[:, :3])).sum(axis=1)
    return make_survival_target(rng.exponential(np.exp(-risk)), rng.random(len(X)) < 0.8)


def make_fold(X, y, train=TRAIN, test=TEST):
    columns = np.column_stack([X, np.full((len(X), 2), [0.1, np.nan])]).T.copy()
    space = FoldSpace(columns, train, train)
    return Fold(space, space, read_target(X, y), None, train, test, 0)


def compute_decisions(name, setting, X, y):
    """Return the test rows' decisions, and the data as scikit-learn standardizes it."""
    baseline = (CLASS_BASELINES | SURVIVAL_BASELINES)[name]
    (decisions,) = baseline.compute_decisions(make_fold(X, y), [setting])
    scaled = make_pipeline(SimpleImputer(), StandardScaler()).fit(X[TRAIN]).transform(X)
    return decisions[:, 1] - decisions[:, 0] if decisions.shape[1] == 2 else decisions, scaled


@pytest.mark.parametrize(("width", "class_count"), [(10, 2), (200, 2), (200, 3)])
@pytest.mark.parametrize(
    ("name", "setting", "model"),
    [
        ("linear_svm", (None, 3), SVC(kernel="linear", C=3)),
        ("rbf_svm", (0.25, 10), SVC(gamma=0.25, C=10)),
        ("logistic", (1, 10), LogisticRegression(C=10, tol=1e-8)),
    ],
)
def test_kernel_models_equal_scikit_learn_on_all_genes(
    cohort, width, class_count, name, setting, model
):
    X, y = cohort[0], cohort[1] if class_count == 2 else np.arange(60) % 3
    actual, scaled = compute_decisions(name, setting, X[:, :width], y)
    scaled /= np.sqrt(width)
    model.set_params(class_weight="balanced").fit(scaled[TRAIN], y[TRAIN])
    expected = model.decision_function(scaled[TEST])
    if class_count > 2:
        actual, expected = softmax(actual, axis=1), softmax(expected, axis=1)
    np.testing.assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize("class_count", [2, 3])
def test_elastic_net_equals_scikit_learn(cohort, class_count):
    X, y = cohort[0], cohort[1] if class_count == 2 else np.arange(60) % 3
    actual, scaled = compute_decisions("elastic_net", 0.2, X, y)
    weights = 45 / class_count / np.bincount(y[TRAIN])[y[TRAIN]]
    residuals = weights[:, None] * (np.eye(class_count)[y[TRAIN]] - 1 / class_count)
    l1 = 0.2 * np.abs(scaled[TRAIN].T @ residuals).max()
    model = LogisticRegression(C=0.5 / l1, l1_ratio=0.5, solver="saga", tol=1e-6, max_iter=9999)
    if model.penalty == "l2":  # scikit-learn before 1.8
        model.set_params(penalty="elasticnet")
    expected = model.fit(scaled[TRAIN], y[TRAIN], weights).predict_proba(scaled[TEST])
    actual = softmax(np.column_stack([0 * actual, actual]) if class_count == 2 else actual, axis=1)
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_cox_baselines_equal_scikit_survival(cohort):
    X, y = cohort[0], make_survival(cohort[0])
    ridge, scaled = compute_decisions("ridge_cox", (1, 3), X, y)
    lasso, _ = compute_decisions("lasso_cox", 0.5, X, y)
    path = CoxnetSurvivalAnalysis(l1_ratio=1, n_alphas=5, alpha_min_ratio=0.5, tol=1e-10)
    for actual, model in [(ridge, CoxPHSurvivalAnalysis(alpha=200 / 3)), (lasso, path)]:
        predicted = model.fit(scaled[TRAIN], y[TRAIN]).predict(scaled)
        assert predicted[TEST].std() > 0.1
        expected = predicted[TEST] - np.median(predicted[TRAIN])
        np.testing.assert_allclose(actual[:, 0], expected, atol=0.02)


def test_forest_agrees_with_scikit_learn_on_an_interaction():
    X = np.random.default_rng(0).lognormal(size=(400, 4))
    y, split = (X[:, 0] > 1) ^ (X[:, 1] > 1), (np.arange(200), np.arange(200, 400))
    forest = evaluate_baselines(X, y, [split], names=["random_forest"], random_state=0)
    expected = (
        RandomForestClassifier(50, random_state=0).fit(X[:200], y[:200]).predict_proba(X[200:])
    )
    assert np.corrcoef(forest["random_forest"].scores[200:], expected[:, 1])[0, 1] > 0.95
    assert forest["random_forest"].metrics["auc"] > 0.97


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_neighbors_equal_scikit_learn_with_equal_priors(cohort, metric):
    X, y = cohort
    actual, scaled = compute_decisions("knn", (metric, 5), X, y)
    model = KNeighborsClassifier(5, metric=metric).fit(scaled[TRAIN], y[TRAIN])
    low, high = (model.predict_proba(scaled[TEST]) / np.bincount(y[TRAIN])).T
    np.testing.assert_allclose(actual, (high - low) / (high + low))


def test_shrunken_centroid_equals_its_formula(cohort):
    X, y = cohort
    actual, scaled = compute_decisions("shrunken_centroid", 0.5, X, y)
    classes = [scaled[TRAIN][y[TRAIN] == code] for code in (0, 1)]
    s = np.sqrt(sum(len(rows) * rows.var(axis=0) for rows in classes) / (45 - 2))
    s += np.median(s)
    distances = []
    for rows in classes:
        m = np.sqrt(1 / len(rows) - 1 / 45)
        d = rows.mean(axis=0) / (m * s)
        centroid = m * s * np.sign(d) * np.maximum(abs(d) - np.sort(abs(d))[-15], 0)
        distances.append(np.sum(((scaled[TEST] - centroid) / s) ** 2, axis=1))
    np.testing.assert_allclose(actual, (distances[0] - distances[1]) / 2, atol=1e-4)


def test_baselines_learn_nothing_from_other_test_samples(cohort):
    X, y = cohort
    options = {"splits": [(TRAIN, TEST)], "random_state": 0}
    before = evaluate_baselines(X, y, clinical=X[:, :3], **options)
    X[50:], y[45:] = X[50:] * 3, 1 - y[45:]
    after = evaluate_baselines(X, y, clinical=X[:, :3], **options)
    assert list(before) == list(CLASS_BASELINES)
    for name, result in before.items():
        np.testing.assert_allclose(result.scores[45:50], after[name].scores[45:50], atol=1e-5)


def test_clinical_baselines_find_a_category_among_noise_genes():
    rng = np.random.default_rng(1)
    y = np.resize(["relapse", "well", "well"], 60)
    genes = pd.DataFrame(rng.normal(size=(60, 1000))).add_prefix("g")
    genes = genes.assign(size_lower=genes.g0 - 1, size_upper=genes.g0 + 1, site="one")
    clinical = pd.DataFrame({"node": np.where(y == "well", "no", "yes"), "age": rng.random(60)})
    clinical.iloc[:2] = None
    splits = StratifiedKFold(2).split(genes, y)
    results = evaluate_baselines(
        genes, y, splits, clinical=clinical, pos_label="relapse", random_state=0
    )
    for name, result in results.items():
        assert result.pos_label == "relapse"
        assert (result.metrics["auc"] > 0.9) == name.startswith("clinical")


def test_multiclass_baselines_accept_a_class_of_one_sample():
    X, y = load_wine(return_X_y=True)
    y[0] = -1
    odd = np.arange(len(y)) % 2 == 1
    for result in evaluate_baselines(X, y, [(odd, ~odd), (~odd, odd)], random_state=0).values():
        assert result.metrics["accuracy"] > 0.85


@pytest.mark.parametrize("X", [np.zeros((4, 9)), np.array([[0.0], [1], [0], [1]])])
def test_folds_too_small_to_tune_still_give_scores(X):
    y = [0, 1, 0, 1]
    for result in evaluate_baselines(X, y, [([0, 1], [2, 3]), ([2, 3], [0, 1])]).values():
        assert result.metrics["auc"] == (1 if X.any() else 0.5)


def test_tuning_folds_keep_groups_whole(cohort):
    X, y = cohort
    groups = np.arange(60) // 3
    train, test = next(GroupKFold(4).split(X, y, groups))
    folds = make_tuning_folds(make_fold(X, y, train, test), read_design(X, groups))
    assert sorted(np.concatenate([fold.test for fold in folds])) == sorted(train)
    for fold in folds:
        assert set(groups[fold.train]).isdisjoint(groups[fold.test])


def test_preprocessor_is_fitted_inside_each_fold():
    X, y = np.random.default_rng(0).normal(size=(40, 3000)), np.arange(40) % 2
    splits, selector = list(StratifiedKFold(4).split(X, y)), SelectKBest(k=30)
    inside, outside = (
        evaluate_baselines(data, y, splits, preprocessor=step, names=["logistic"])["logistic"]
        for data, step in [(X, selector), (selector.fit_transform(X, y), None)]
    )
    assert inside.metrics["auc"] < 0.75 < 0.95 < outside.metrics["auc"]
    constant = evaluate_baselines(X, y, splits, preprocessor=FunctionTransformer(np.zeros_like))
    assert constant["logistic"].metrics["auc"] == 0.5


def test_cox_baselines_compare_patients_within_strata():
    X = np.random.default_rng(0).normal(size=(120, 20))
    y, strata, splits = make_survival(X), np.arange(120) % 2, [(range(80), range(80, 120))]
    options = {"strata": strata, "clinical": X[:, :1], "random_state": 0}
    before = evaluate_baselines(X, y, splits, **options)
    y["time"] *= 100.0**strata
    after = evaluate_baselines(X, y, splits, **options)
    assert list(before) == ["ridge_cox", "lasso_cox", "clinical"]
    assert before["lasso_cox"].metrics["c_index"] > before["clinical"].metrics["c_index"] > 0.55
    for name, result in before.items():
        np.testing.assert_allclose(result.scores, after[name].scores, atol=1e-6)


def test_large_cohorts_need_no_pairwise_matrix(monkeypatch):
    monkeypatch.setattr(_baselines, "_MAX_ANCHOR_COUNT", 50)
    y = np.arange(6000) % 10 == 0
    X = np.random.default_rng(0).normal(size=(6000, 60)) + y[:, None] / 2
    evaluate_baselines(X[:60], y[:60], [(TRAIN, TEST)])
    tracemalloc.start()
    results = evaluate_baselines(X, y, [(range(5000), range(5000, 6000))], random_state=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 6000**2
    assert min(result.metrics["auc"] for result in results.values()) > 0.95


def test_baselines_give_the_same_scores_in_threads(cohort):
    splits = list(StratifiedKFold(4).split(*cohort))
    serial, threaded = (
        evaluate_baselines(*cohort, splits, n_jobs=n, random_state=0) for n in (1, 2)
    )
    for name, result in serial.items():
        np.testing.assert_array_equal(result.scores, threaded[name].scores)


def test_evaluate_baselines_rejects_invalid_input(cohort):
    X, y = cohort
    X, splits = pd.DataFrame(X).rename(index="s{}".format), [(TRAIN, TEST)]
    for options, message in [
        ({"names": ["forest"]}, "got 'forest'"),
        ({"names": ["clinical"]}, "needs clinical variables"),
        ({"clinical": X[:10]}, "clinical has 10"),
        ({"clinical": X[::-1]}, "different orders"),
        ({"groups": np.arange(len(y)) % 2}, "trains on its group"),
    ]:
        with pytest.raises(InputError, match=message):
            evaluate_baselines(X, y, splits, **options)


def test_baselines_find_no_signal_in_depth_or_batch_after_preprocessing():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    batch = np.where(rng.random(80) < 0.8, y, 1 - y)
    means = rng.lognormal(5, 1, 300) * rng.lognormal(0, 0.5, (2, 300))[batch] * (1 + y[:, None])
    counts = pd.DataFrame(rng.poisson(means * rng.lognormal(0, 0.3, means.shape))).add_prefix("g")
    splits = list(StratifiedKFold(4).split(counts, y))
    options = {"names": ["logistic"], "strata": batch, "random_state": 0}
    steps = make_pipeline(CountNormalizer(), StratumCenterer("batch"))
    X = counts.assign(batch=pd.Categorical(batch))
    adjusted = evaluate_baselines(X, y, splits, preprocessor=steps, **options)["logistic"]
    raw = evaluate_baselines(counts, y, splits, **options)["logistic"]
    assert adjusted.metrics["auc"] < 0.75 < 0.95 < raw.metrics["auc"]
