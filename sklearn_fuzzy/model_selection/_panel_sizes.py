"""Cross-validated performance against the size of the panel."""

from collections.abc import Iterable
from copy import copy
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._base.components import apply_transformers, get_selected_features
from .._base.fitting import choose_backend, fit_clone, take_rows
from .._base.folds import Split
from .._parallel import run_tasks
from ..exceptions import InputError
from ._cross_evaluate import CrossValidation
from ._evaluation import Evaluation, FoldResult
from ._search_base import BaseSignatureSearch


def evaluate_panel_sizes(
    estimator: Any,
    X: Any,
    y: Any,
    splits: Any,
    *,
    groups: Any = None,
    sizes: Iterable[int] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> dict[int, Evaluation]:
    """Cross-validate a signature search at each fixed panel size, on the same outer folds.

    Each result equals that of `cross_evaluate` with ``sizes=[size]``, but the sizes share one
    search in each fold. Choosing the best of these estimates makes it optimistic.

    Parameters
    ----------
    estimator : SignatureCV, SurvivalSignatureCV or a pipeline that ends in one
        Procedure to evaluate.
    X : array or DataFrame of shape (n_samples, n_columns)
        Features.
    y : array-like of shape (n_samples,)
        Two or more classes, or a structured array of (event, time).
    splits : list of (train, test) arrays, int or splitter
        Outer folds, such as the ``splits`` of an `Evaluation`.
    groups : array-like of shape (n_samples,), default=None
        Patient of each sample.
    sizes : list of int, default=None
        Panel sizes. None means the selector's default sizes and those that the search lists.
    n_jobs : int, default=None
        Number of folds to run at once.
    random_state : int or RandomState, default=None
        Seeds the folds, and each ``random_state`` that the estimator leaves at None.

    Returns
    -------
    evaluations : dict of int to Evaluation
        Evaluation of each size, in ascending order.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_fuzzy import SignatureCV, evaluate_panel_sizes
    >>> X, y = load_wine(return_X_y=True)
    >>> curve = evaluate_panel_sizes(SignatureCV(), X, y, 3, sizes=[1, 5], random_state=0)
    >>> curve[5].metrics["auc"] > curve[1].metrics["auc"]
    True
    """
    inputs = CrossValidation.from_inputs(
        estimator, X, y, cv=splits, groups=groups, random_state=random_state
    )
    search = _get_search(inputs.estimator)
    search.sizes = search.list_curve_sizes(inputs.data.shape[1]) if sizes is None else list(sizes)
    folds = run_tasks(
        _run_fold,
        inputs,
        inputs.splits,
        n_jobs=n_jobs,
        description="Panel sizes",
        short_run=choose_backend(inputs.estimator, inputs.data),
    )
    # A filter may leave fewer features in some folds than in others.
    shared_sizes = sorted(set.intersection(*map(set, folds)))
    outer = inputs.target, inputs.design, inputs.splits
    return {
        size: Evaluation.from_folds(*outer, [fold[size] for fold in folds]) for size in shared_sizes
    }


def _get_search(estimator: Any) -> BaseSignatureSearch:
    search = estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator
    if not isinstance(search, BaseSignatureSearch):
        raise InputError(
            "estimator must be a SignatureCV, a SurvivalSignatureCV or a pipeline that ends in "
            f"one; got {type(search).__name__}."
        )
    return search


def _replace_search(estimator: Any, step: Any) -> Any:
    if not isinstance(estimator, Pipeline):
        return step
    pipeline = copy(estimator)
    pipeline.steps = [*estimator.steps[:-1], (estimator.steps[-1][0], step)]
    return pipeline


def _run_fold(inputs: CrossValidation, split: Split) -> dict[int, FoldResult]:
    target, design = inputs.target.take(split[0]), inputs.design.take(split[0])
    preprocessing = _replace_search(inputs.estimator, "passthrough")
    if isinstance(preprocessing, Pipeline):
        preprocessing = fit_clone(preprocessing, take_rows(inputs.data, split[0]), target, design)

    def transform_rows(rows: np.ndarray) -> Any:
        return apply_transformers(preprocessing, take_rows(inputs.data, rows))

    search, results = _get_search(inputs.estimator), {}
    for size, model in search.fit_each_size(
        transform_rows(split[0]), target.values, design
    ).items():
        inner_scores = inputs.target.align_scores(model.out_of_fold_scores_, model)
        scores, calls = inputs.target.predict_fold(model, transform_rows, split, inner_scores)
        signature = get_selected_features(_replace_search(preprocessing, model))
        results[size] = FoldResult(scores, calls, signature, inner_scores)
    return results
