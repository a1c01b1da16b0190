"""Standard models on the same folds as a signature, to see whether it outperforms them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._base.design import StudyDesign, read_design
from .._base.fitting import clone_with_seed, convert_input, fit_clone, take_rows
from .._base.folds import Split, check_held_out, make_splits
from .._base.regression import compute_log_softmax
from .._base.targets import ClassTarget, SurvivalTarget, Target, read_target
from .._parallel import run_tasks
from .._parameters import check_option
from .._table import as_table
from .._table.columns import check_same_rows
from ..exceptions import InputError
from ._baseline_models import CLASS_BASELINES, SURVIVAL_BASELINES, Baseline, Fold
from ._baseline_tuning import make_tuning_folds, tune_and_decide
from ._evaluation import Evaluation, FoldResult
from ._fold_space import FoldSpace, encode_columns

BASELINE_TITLES = {
    name: baseline.title for name, baseline in (CLASS_BASELINES | SURVIVAL_BASELINES).items()
}
# Keeps the cost of the inner products linear in the number of samples.
_MAX_ANCHOR_COUNT = 500


class _Job(NamedTuple):
    """Inputs of every fold; `data` is encoded already if there is no preprocessor."""

    baselines: dict[str, Baseline]
    preprocessor: Any
    data: Any
    clinical: np.ndarray
    target: Target
    design: StudyDesign
    seed: int


def evaluate_baselines(
    X: Any,
    y: Any,
    splits: Iterable[Split],
    *,
    preprocessor: Any = None,
    clinical: Any = None,
    groups: Any = None,
    strata: Any = None,
    pos_label: Any = None,
    horizon: float | None = None,
    names: Sequence[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> dict[str, Evaluation]:
    """Evaluate standard models, each imputed, scaled and tuned inside the training folds.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_columns)
        Features. Missing values, categories and intervals are allowed.
    y : array-like of shape (n_samples,)
        Two or more classes, which the models weight equally, or a structured survival array.
    splits : list of (train, test) arrays
        Folds, such as the ``splits`` of the `Evaluation` to compare with.
    preprocessor : transformer or pipeline, optional
        Applied to ``X`` first, and refitted in each training fold; `CountNormalizer`, for example.
    clinical : DataFrame of shape (n_samples, n_variables), optional
        Adds the baseline "clinical" and, for classes, "clinical_and_genes".
    groups, strata, pos_label, horizon
        As in `cross_evaluate`. The tuning folds also follow ``groups`` and ``strata``, and Cox
        models have a baseline hazard for each stratum.
    names : list of str, optional
        Baselines to run; by default all. For classes they are "linear_svm", "rbf_svm", "knn",
        "shrunken_centroid", "logistic", "elastic_net" and "random_forest". For survival they are
        "ridge_cox" and "lasso_cox". The clinical ones can be named too.
    n_jobs : int, optional
        Folds to run at once, in threads unless a joblib backend is active.
    random_state : int or RandomState, optional
        Seeds the tuning folds and the forest.

    Returns
    -------
    dict of str to Evaluation
        Class scores lie between 0 and 1, and are not calibrated probabilities.

    Notes
    -----
    With more than 500 training samples, the SVMs and the neighbors use 500 of them, and the
    ridge models use all of them on at most 500 components.
    """
    data = as_table(X) if preprocessor is None else convert_input(preprocessor, X)
    target = read_target(X, y, pos_label=pos_label, horizon=horizon)
    design = read_design(X, groups, strata)
    check_same_rows(X=data, y=y, clinical=clinical)
    baselines = _select_baselines(target, names, clinical is not None)
    splits = make_splits(splits, target, design, random_state=random_state)
    check_held_out(splits, design)
    seed = check_random_state(random_state).randint(2**31 - 1)
    job = _Job(
        baselines,
        None if preprocessor is None else clone_with_seed(preprocessor, seed),
        encode_columns(data) if preprocessor is None else data,
        np.zeros((1, len(target))) if clinical is None else encode_columns(as_table(clinical)),
        target,
        design,
        seed,
    )
    folds = run_tasks(
        _run_fold, job, splits, n_jobs=n_jobs, description="Baselines", short_run="threads"
    )
    return {
        name: Evaluation.from_folds(target, design, splits, [fold[name] for fold in folds])
        for name in baselines
    }


def _select_baselines(
    target: Target, names: Sequence[str] | None, has_clinical: bool
) -> dict[str, Baseline]:
    registry = SURVIVAL_BASELINES if isinstance(target, SurvivalTarget) else CLASS_BASELINES
    available = [name for name in registry if has_clinical or "clinical" not in name]
    selected = available if names is None else list(names)
    for name in selected:
        if name in registry and name not in available:
            raise InputError(f"The baseline {name!r} needs clinical variables: pass clinical.")
        check_option("Each of names", name, available)
    return {name: registry[name] for name in selected}


def _run_fold(job: _Job, split: Split) -> dict[str, FoldResult]:
    train, test = split
    target, columns = job.target, job.data
    if job.preprocessor is not None:
        training = take_rows(job.data, train), target.take(train), job.design.take(train)
        columns = encode_columns(
            as_table(fit_clone(job.preprocessor, *training).transform(job.data))
        )
    anchors = _choose_anchors(train, target.stratification_codes[train], job.seed)
    spaces = FoldSpace(columns, train, anchors), FoldSpace(job.clinical, train, anchors)
    outer = Fold(*spaces, target, job.design.strata, train, test, job.seed)
    present = np.unique(target.stratification_codes[train])
    if isinstance(target, ClassTarget) and len(present) < 2:
        raise InputError("A training fold of splits has only one class.")
    inner = make_tuning_folds(outer, job.design)
    results = {}
    for name, baseline in job.baselines.items():
        decisions = tune_and_decide(baseline, outer, inner)
        if isinstance(target, ClassTarget):
            scores = np.zeros((len(test), len(target.labels.classes)))
            scores[:, present] = np.exp(compute_log_softmax(decisions))
            results[name] = FoldResult(scores, scores.argmax(axis=1))
        else:
            results[name] = FoldResult(decisions[:, 0], (decisions[:, 0] > 0).astype(np.intp))
    return results


def _choose_anchors(train: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
    """Choose all training rows, or a random subset that takes the classes in turn."""
    if len(train) <= _MAX_ANCHOR_COUNT:
        return train
    rng, ranks = np.random.default_rng(seed), np.empty(len(train))
    for code, size in enumerate(np.bincount(codes)):
        ranks[codes == code] = rng.permutation(size)
    return train[np.sort(np.argsort(ranks, kind="stable")[:_MAX_ANCHOR_COUNT])]
