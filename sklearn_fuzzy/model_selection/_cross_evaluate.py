"""Outer loop, which estimates how well a whole procedure predicts new patients."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import clone

from .._base.components import get_final_step, get_selected_features
from .._base.design import StudyDesign, read_design
from .._base.fitting import (
    apply_stateless_steps,
    choose_backend,
    clone_with_seed,
    convert_input,
    copy_unfitted,
    fit_in_place,
    take_rows,
)
from .._base.folds import Split, check_held_out, make_splits
from .._base.permutations import Permutation
from .._base.targets import Target, read_target
from .._parallel import run_tasks
from .._table import Table
from ..exceptions import InputError
from ._evaluation import Evaluation, FoldResult

N_REPEATS = 5

TargetType = TypeVar("TargetType", bound=Target)


@dataclass(frozen=True, eq=False)
class TrainingSet(Generic[TargetType]):
    """Estimator from `clone_with_seed`, with its validated data."""

    estimator: Any
    data: Any
    target: TargetType
    design: StudyDesign

    def fit_estimator(self, rows: np.ndarray | None = None) -> Any:
        """Fit a clone of the estimator on ``rows``, by default on all samples."""
        model = (copy_unfitted if isinstance(self.data, Table) else clone)(self.estimator)
        if rows is None:
            return fit_in_place(model, self.data, self.target, self.design)
        data = take_rows(self.data, rows)
        return fit_in_place(model, data, self.target.take(rows), self.design.take(rows))


@dataclass(frozen=True, eq=False)
class CrossValidation(TrainingSet[Target]):
    """Inputs of the outer loop, which the controls vary without validating them again."""

    splits: list[Split]

    @classmethod
    def from_inputs(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        cv: Any,
        n_repeats: int = 1,
        groups: Any = None,
        strata: Any = None,
        pos_label: Any = None,
        horizon: float | None = None,
        random_state: Any = None,
    ) -> Self:
        """Validate the arguments of `cross_evaluate`, and draw the seeds and the folds."""
        estimator = clone_with_seed(estimator, random_state)
        data = convert_input(estimator, X)
        target = read_target(data, y, pos_label=pos_label, horizon=horizon).with_defaults()
        target.check_estimator(estimator)
        design = read_design(data, groups, strata)
        _check_not_confounded(target, design)
        splits = make_splits(cv, target, design, n_repeats=n_repeats, random_state=random_state)
        check_held_out(splits, design)
        return cls(*apply_stateless_steps(estimator, data), target, design, splits)

    def apply_permutation(self, permutation: Permutation) -> Self:
        """Pair the features with permuted outcomes."""
        return replace(
            self,
            data=take_rows(self.data, permutation.feature_rows),
            target=self.target.take(permutation.outcome_rows),
            design=self.design.take(permutation.feature_rows),
            splits=permutation.map_splits(self.splits),
        )

    def evaluate_folds(self, n_jobs: int | None = 1) -> Evaluation:
        """Run every fold."""
        folds = run_tasks(
            CrossValidation.run_fold,
            self,
            self.splits,
            n_jobs=n_jobs,
            description="Cross-validation",
            short_run=choose_backend(self.estimator, self.data),
        )
        return Evaluation.from_folds(self.target, self.design, self.splits, folds)

    def run_fold(self, split: Split) -> FoldResult:
        """Fit the estimator on the training rows, and score the test rows."""
        train = split[0]
        model = self.fit_estimator(train)
        inner_scores = self._get_inner_scores(model, len(train))
        take_data = partial(take_rows, self.data)
        scores, calls = self.target.predict_fold(model, take_data, split, inner_scores)
        return FoldResult(scores, calls, get_selected_features(model), inner_scores)

    def _get_inner_scores(self, model: Any, sample_count: int) -> np.ndarray | None:
        # A wrapper around the search may change the scale of its scores, and a sampler their rows.
        search = get_final_step(model)
        scores = getattr(search, "out_of_fold_scores_", None)
        if scores is None or len(scores) != sample_count:
            return None
        return self.target.align_scores(scores, search)


def cross_evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    strata: Any = None,
    pos_label: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Evaluation:
    """Refit an estimator in every fold, and score the samples that it was not trained on.

    Parameters
    ----------
    estimator : classifier, risk model or pipeline
        Whole procedure, with its gene selection and tuning. The ``predict`` of a risk model
        must be higher for a worse prognosis.
    X : array or DataFrame of shape (n_samples, n_columns)
        Features.
    y : array-like of shape (n_samples,)
        Two or more classes, or a structured array of (event, time) for survival.
    cv : int, splitter or list of splits, optional
        By default five repeats of five shuffled stratified folds. Leave-one-out works for
        classes, but its pooled AUC is biased low.
    groups : array-like of shape (n_samples,), optional
        Patient of each sample. A patient's samples stay in one fold, here and in any search
        inside the estimator; a splitter that would divide them is refused.
    strata : array-like of shape (n_samples,), optional
        Batch or cohort of each sample. The default folds are balanced over the strata, and the
        AUC and the C-index compare only samples of one stratum.
    pos_label : label, optional
        Positive class of two; by default the later in sorted order.
    horizon : float, optional
        For survival, the time of the AUC and the end of Uno's C-index; by default about the
        median observed time. ``target.horizon`` of the result holds the value used.
    n_jobs : int, optional
        Folds to run at once, through joblib. A short run of this package's estimators starts
        no processes.
    random_state : int or RandomState, optional
        Seeds the default folds, and each ``random_state`` that the estimator leaves at None.

    Returns
    -------
    Evaluation
        Cross-validated ``scores``, ``metrics``, ``intervals`` and ``selection_frequency``.

    See Also
    --------
    permutation_test : Test whether the estimate is above chance.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn_fuzzy import SignatureCV, cross_evaluate
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> cross_evaluate(SignatureCV(), X, y, random_state=0).metrics["auc"] > 0.95
    True
    """
    return CrossValidation.from_inputs(
        estimator,
        X,
        y,
        cv=cv,
        n_repeats=N_REPEATS,
        groups=groups,
        strata=strata,
        pos_label=pos_label,
        horizon=horizon,
        random_state=random_state,
    ).evaluate_folds(n_jobs)


def _check_not_confounded(target: Target, design: StudyDesign) -> None:
    if design.strata is None:
        return
    outcomes = target.outcome_codes
    cell_count = len(np.unique(design.strata * (outcomes.max() + 1) + outcomes))
    if cell_count == len(np.unique(design.strata)):
        raise InputError(
            "strata and y are completely confounded: all samples of a stratum have the same "
            "outcome, so its effect cannot be separated from that of the stratum."
        )
