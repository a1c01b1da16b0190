"""Cross-validated accuracy of MEMBAS and LAMDA beside baselines tuned on the same folds.

python -m benchmarks.accuracy [expression|tables] [reserved|development]
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from sklearn_fuzzy import LAMDA, MEMBAS, SignatureCV, cross_evaluate, evaluate_baselines
from sklearn_fuzzy.model_selection import stability_index

from .tasks import Task, expression_tasks, load_table_tasks

SHRINKAGE, STABILITY_SIZE = 0.5, 50
LAMDA_GRID = {"n_prototypes": [1, 3, 10, 30], "feature_weights": [None, "learned"]}


def make_f_test_search(classifier: Any) -> Any:
    search = SignatureCV(SelectKBest(), classifier, sizes=[10, 30, 100])
    return make_pipeline(SimpleImputer(), StandardScaler(), search)


def measure_expression_task(task: Task) -> dict[str, float]:
    X = task.X.dropna(axis=1, thresh=len(task.X) // 2).to_numpy()
    parts = MEMBAS(shrinkage=SHRINKAGE), LAMDA(shrinkage=SHRINKAGE, feature_weights="rank")
    ours = cross_evaluate(SignatureCV(*parts, balance_classes=False), X, task.y, random_state=0)
    options: dict[str, Any] = {"cv": ours.splits, "random_state": 0, "n_jobs": 2}
    others = {
        "papers' search": SignatureCV(MEMBAS(), size_rule="best", balance_classes=False),
        "F-test + SVM": make_f_test_search(SVC(class_weight="balanced")),
        "F-test + kNN": make_f_test_search(KNeighborsClassifier(9, weights="distance")),
    }
    results = {"MEMBAS search": ours}
    results |= {name: cross_evaluate(model, X, task.y, **options) for name, model in others.items()}
    results |= evaluate_baselines(X, task.y, ours.splits, random_state=0, n_jobs=2)
    row = {name: result.metrics["auc"] for name, result in results.items()}
    filled = SimpleImputer().fit_transform(X)
    selectors = {
        "stability": (MEMBAS(STABILITY_SIZE, shrinkage=SHRINKAGE), X),
        "F-test stability": (SelectKBest(k=STABILITY_SIZE), filled),
    }
    for name, (selector, data) in selectors.items():
        fits = (selector.fit(data[train], task.y[train]) for train, _ in ours.splits)
        row[name] = stability_index([fit.get_support(indices=True) for fit in fits], X.shape[1])
    return row


def measure_table_task(task: Task) -> dict[str, float]:
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
        sparse_threshold=0,
    )
    kind = StratifiedKFold if task.groups is None else StratifiedGroupKFold
    n_folds = min(5, np.unique(task.y, return_counts=True)[1].min())
    inner = kind(max(n_folds - 1, 2), shuffle=True, random_state=0)

    def make_grid_search(model: Any, grid: dict[str, list[Any]]) -> GridSearchCV:
        return GridSearchCV(model, grid, scoring="balanced_accuracy", cv=inner)

    gammas = [factor / task.X.shape[1] for factor in (0.1, 0.3, 1, 3)]
    svm = make_grid_search(SVC(class_weight="balanced"), {"C": [0.3, 1, 10, 100], "gamma": gammas})
    bounds_as_numbers = dict.fromkeys(task.X.filter(regex="_(lower|upper)$"), "numeric")
    models = {
        "LAMDA tuned": make_grid_search(
            LAMDA(shrinkage=1, feature_types=bounds_as_numbers), LAMDA_GRID
        ),
        "LAMDA": LAMDA(),
        "RBF SVM": make_pipeline(encode, svm),
        "kNN": make_pipeline(
            encode, make_grid_search(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 9, 15]})
        ),
    }
    if bounds_as_numbers:
        models["LAMDA tuned, as intervals"] = make_grid_search(LAMDA(shrinkage=1), LAMDA_GRID)
    options: dict[str, Any] = {"groups": task.groups, "random_state": 0, "n_jobs": 2}
    return {
        name: cross_evaluate(model, task.X, task.y, **options).metrics["balanced_accuracy"]
        for name, model in models.items()
    }


def main(kind: str = "expression", part: str = "reserved") -> None:
    warnings.simplefilter("ignore")
    load_tasks, measure = (
        (expression_tasks, measure_expression_task)
        if kind == "expression"
        else (load_table_tasks, measure_table_task)
    )
    table = pd.DataFrame({task.name: measure(task) for task in load_tasks(part)}).T
    table.loc["mean"] = table.mean(skipna=False)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
