import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score, sensitivity_score, specificity_score
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from sklearn_fuzzy import LAMDA, MEMBAS, SignatureCV
from sklearn_fuzzy.datasets import make_cohort
from sklearn_fuzzy.study import run_study

DATA = make_cohort(90, 40, n_informative=4, effect=0.6)
METRICS = {
    "sensitivity": sensitivity_score,
    "specificity": specificity_score,
    "geometric_mean": geometric_mean_score,
}


@pytest.mark.parametrize("positive", [1, 3])
def test_a_study_reports_imbalanced_learns_metrics_of_all_held_out_calls(positive):
    quick = {"permutations": 0, "random_signatures": 0, "baselines": False, "n_jobs": 1}
    study = run_study(
        DATA.expression, DATA.clinical, target="grade", positive=positive, repeats=2, **quick
    )
    truth = np.tile(DATA.clinical["grade"] == positive, 2).astype(int)
    calls = study.evaluation.repeat_predictions.ravel()
    for name, metric in METRICS.items():
        expected = metric(truth, calls, average="binary")
        assert study.results["held_out"][name] == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS.values())
def test_the_metrics_score_a_search(metric):
    X, y = DATA.expression, np.where(DATA.clinical["grade"] == 1, "low", "other")
    folds, sizes, options = StratifiedKFold(3), [2, 10], {"pos_label": "low", "average": "binary"}
    scorer = make_scorer(metric, **options)
    search = SignatureCV(MEMBAS(), LAMDA(), sizes=sizes, exigencies=[1.0], cv=folds, scoring=scorer)
    search.fit(X, y)
    for size, score in zip(sizes, search.cv_results_["score"], strict=True):
        calls = cross_val_predict(make_pipeline(MEMBAS(size), LAMDA()), X, y, cv=folds)
        assert score == pytest.approx(metric(y, calls, **options))
