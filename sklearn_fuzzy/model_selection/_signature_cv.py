"""SignatureCV: choose the size of a classifier's signature by cross-validation."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from .._base.components import apply_transformers, get_final_step
from .._base.design import StudyDesign
from .._base.outcomes import read_classes
from .._base.targets import Target, read_target
from .._parameters import check_number, check_option
from .._table import Table
from .._table.labels import Labels
from ..classification import LAMDA
from ..exceptions import InputError
from ._search_base import BaseSignatureSearch
from ._search_grid import SearchGrid
from ._search_offsets import apply_class_offsets, estimate_class_offsets
from ._search_score import SCORE_TOLERANCE, PooledPredictions, check_scoring, score_candidates


def _classifier_has(method: str) -> Callable[["SignatureCV"], bool]:
    return lambda search: hasattr(
        LAMDA if search.classifier is None else get_final_step(search.classifier), method
    )


class SignatureCV(ClassifierMixin, BaseSignatureSearch):
    """Choose a signature's size and the exigency by cross-validation, then refit.

    The features are selected anew in each fold. The out-of-fold predictions are pooled and
    scored once, so any score works under leave-one-out. Prediction warns of samples that lie
    far outside the training range.

    Parameters
    ----------
    selector : selector or pipeline, default=None
        Any selector with a size: ``n_features_to_select``, ``k`` or ``max_features``. None
        means `ForwardMarginSelector`.
    classifier : classifier or pipeline, default=None
        None means a `LAMDA` that suits the selector. After `ForwardMarginSelector` it has
        ``scaling="sigmoid"``, ``shrinkage=0.5`` and ``correlation_shrinkage="auto"``, and after
        `MEMBAS` it has the selector's membership and shrinkage.
    sizes : list of int, default=None
        None means 5, 10, 20, 30 and 50, and also 100 for a selector other than
        `ForwardMarginSelector`. For 30 features or fewer it means every size.
    exigencies : list of float, default=None
        None means 1 after `ForwardMarginSelector`, and otherwise 0.5, 0.75 and 1.
    memberships : list of str, default=None
        Memberships to choose among as well, such as ``["binomial", "gaussian"]``.
    cv : int, splitter or list of splits, default=None
        By default five shuffled stratified folds, or fewer if a class is smaller.
    scoring : str or scorer, default=None
        ``"auc"`` (the default), ``"balanced_accuracy"``, ``"accuracy"``, ``"sensitivity"``,
        ``"specificity"`` or any scikit-learn scorer.
    min_specificity : float, default=None
        Choose the best sensitivity among the candidates that are at least this specific.
    size_rule : {"auto", "best", "steady", "compact"}, default="auto"
        ``"best"`` takes the best score; ties go to the smaller size, then the larger exigency.
        ``"steady"`` keeps the size nearest 50 and the largest exigency, unless the best AUC is
        significantly higher or a smaller size equals it. ``"compact"`` takes the smallest size
        that is non-inferior to the largest. On the default grid and score with over 30 features,
        ``"auto"`` is compact for `ForwardMarginSelector` and otherwise steady. Else it is best.
    balance_classes : bool, default=True
        Whether to shift a LAMDA's scores if one class is much smaller than another, so that the
        threshold of 0.5 serves both. The shift is learned from the out-of-fold scores.
    pos_label : label, default=None
        The positive class of two; by default the later in sorted order.
    n_jobs : int, default=None
        Folds to run at once.
    random_state : int or RandomState, default=None
        Seeds the default folds, and each ``random_state`` that the parts leave at None.

    Attributes
    ----------
    best_size_ : int
        Chosen size.
    best_exigency_ : float or None
        Chosen exigency.
    best_score_ : float
        The chosen candidate's search score. It is optimistic: `cross_evaluate` measures
        performance.
    best_estimator_ : Pipeline
        The selector and the classifier, refitted on all samples.
    selected_features_ : ndarray of str
        The signature, best first.
    cv_results_ : dict of arrays
        For each candidate: ``size``, ``exigency``, ``score``, ``error``, ``sensitivity`` and
        ``specificity``, and ``membership`` if searched. They precede any shift by
        ``balance_classes``.
    out_of_fold_scores_ : ndarray of shape (n_samples, n_classes)
        The chosen candidate's scores of each training sample, from the folds that tested it.

    See Also
    --------
    SurvivalSignatureCV : Search a signature for censored follow-up.
    cross_evaluate : Estimate the performance of the whole search.

    References
    ----------
    .. [1] Hedjazi et al., "Symbolic data analysis to defy low signal-to-noise ratio in
       microarray data for breast cancer prognosis".

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_fuzzy import SignatureCV
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> len(SignatureCV(sizes=[2, 4], random_state=0).fit(X, y).selected_features_)
    4
    """

    def __init__(
        self,
        selector: Any = None,
        classifier: Any = None,
        *,
        sizes: Any = None,
        exigencies: Any = None,
        memberships: Any = None,
        cv: Any = None,
        scoring: Any = None,
        min_specificity: float | None = None,
        size_rule: str = "auto",
        balance_classes: bool = True,
        pos_label: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.selector = selector
        self.classifier = classifier
        self.sizes = sizes
        self.exigencies = exigencies
        self.memberships = memberships
        self.cv = cv
        self.scoring = scoring
        self.min_specificity = min_specificity
        self.size_rule = size_rule
        self.balance_classes = balance_classes
        self.pos_label = pos_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each sample with the refitted signature."""
        signature = self._select_signature(X)
        return self.best_estimator_[-1].predict(signature)

    @available_if(_classifier_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute the refitted classifier's probabilities, or LAMDA's membership degrees."""
        signature = self._select_signature(X)
        return self.best_estimator_[-1].predict_proba(signature)

    @available_if(_classifier_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the refitted classifier's decision values."""
        signature = self._select_signature(X)
        return self.best_estimator_[-1].decision_function(signature)

    @available_if(_classifier_has("explain"))
    def explain(self, X: Any) -> pd.DataFrame:
        """Compute each selected feature's contribution to each score, as in `LAMDA.explain`."""
        signature, classifier = self._select_signature(X), self.best_estimator_[-1]
        signature = apply_transformers(classifier, signature)
        return get_final_step(classifier).explain(signature, pos_label=self.pos_label)

    def _read_target(self, table: Table, y: Any, design: StudyDesign) -> tuple[Target, Labels]:
        check_scoring(self.scoring)
        check_option("balance_classes", self.balance_classes, [True, False])
        check_number("min_specificity", self.min_specificity, low=0, high=1, optional=True)
        if self.min_specificity is not None and self.scoring not in (None, "sensitivity"):
            raise InputError("min_specificity searches for sensitivity, so leave scoring unset.")
        labels = read_classes(table, y)
        self.classes_ = labels.classes
        return read_target(table, labels, pos_label=self.pos_label), labels

    def _make_default_predictor(self, options: dict[str, Any]) -> LAMDA:
        return LAMDA(**options)

    def _score_candidates(self, pooled: PooledPredictions) -> dict[str, np.ndarray]:
        scoring = self.scoring if self.min_specificity is None else "sensitivity"
        return {
            "error": 1 - pooled.compute_metric("accuracy"),
            "sensitivity": pooled.compute_metric("sensitivity"),
            "specificity": pooled.compute_metric("specificity"),
            "score": score_candidates(scoring, pooled),
        }

    def _uses_rank_metric(self) -> bool:
        return self.min_specificity is None and super()._uses_rank_metric()

    def _get_objective(self) -> np.ndarray:
        objective, specificity = super()._get_objective(), self.cv_results_["specificity"]
        if self.min_specificity is None:
            return objective
        reached = min(self.min_specificity, specificity.max())
        if reached < self.min_specificity:
            warnings.warn(
                f"No candidate reaches min_specificity={self.min_specificity}; the most "
                f"specific, at {reached:.2f}, is used.",
                UserWarning,
                stacklevel=3,
            )
        return np.where(specificity >= reached - SCORE_TOLERANCE, objective, -np.inf)

    def _fit_predictor(self, grid: SearchGrid, predictor: Any, signature: Any) -> Any:
        predictor = grid.fit_part(predictor, signature)
        lamda = get_final_step(predictor)
        # Any other objective has already judged the calls at the unshifted threshold.
        is_by_auc = self.scoring in (None, "auc", "roc_auc") and self.min_specificity is None
        if self.balance_classes and is_by_auc and isinstance(lamda, LAMDA):
            offsets = estimate_class_offsets(self.out_of_fold_scores_, grid.outcome.codes)
            if offsets.any():
                self.out_of_fold_scores_ = apply_class_offsets(self.out_of_fold_scores_, offsets)
                offsets += lamda.class_offsets_
                lamda.class_offsets_ = offsets - offsets.max()
        return predictor
