"""SurvivalSignatureCV: choose the size of a prognostic signature by cross-validation."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._base.components import get_final_step
from .._base.design import StudyDesign
from .._base.outcomes import Prognosis, SurvivalMixin, read_prognosis
from .._base.risk_model import fit_risk_model
from .._base.survival_metrics import compute_c_index
from .._table import Table
from ..exceptions import InputError
from ..survival import SurvivalLAMDA
from ._search_base import BaseSignatureSearch
from ._search_grid import SearchGrid
from ._search_score import PooledPredictions


class SurvivalSignatureCV(SurvivalMixin, BaseSignatureSearch):
    """Choose a prognostic signature's size by cross-validation, then refit.

    This is `SignatureCV` for right-censored follow-up. The features are selected anew in each
    fold, and the survival curves are calibrated on the out-of-fold risk scores.

    Parameters
    ----------
    selector : selector or pipeline, default=None
        Any selector that has a size and takes a survival ``y``. None means
        `ForwardMarginSelector`.
    classifier : risk model or pipeline, default=None
        Any estimator whose ``predict`` gives a risk score. None means a `SurvivalLAMDA` that
        suits the selector.
    sizes, exigencies, memberships : list, default=None
        Candidates, as in `SignatureCV`.
    cv : int, splitter or list of splits, default=None
        None means five shuffled folds, stratified by the event indicator.
    scoring : "c_index" or callable, default=None
        None means Harrell's C-index. A callable is a scorer, ``scoring(model, X, y)``, that
        calls ``model.predict``.
    size_rule : {"auto", "best", "steady", "compact"}, default="auto"
        Rule that chooses among the candidates, as in `SignatureCV`.
    n_jobs : int, default=None
        Number of folds to run at once.
    random_state : int or RandomState, default=None
        Seeds the default folds, and each ``random_state`` that the parts leave at None.

    Attributes
    ----------
    best_size_, best_exigency_, best_score_, best_estimator_, selected_features_
        Chosen candidate and its refit, as in `SignatureCV`. ``best_score_`` is optimistic.
    cv_results_ : dict of arrays
        For each candidate: ``size``, ``exigency`` and ``score``.
    out_of_fold_scores_ : ndarray of shape (n_samples,)
        The chosen candidate's risk score of each training sample, from the folds that tested it.
    risk_model_ : RiskModel
        Cox model of the out-of-fold scores, with Breslow's baseline hazard.

    See Also
    --------
    SurvivalLAMDA : Default risk model.
    SignatureCV : Search a signature for class labels.

    References
    ----------
    .. [1] docs/mathematics/forward-selection.md defines the selection for follow-up.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import SurvivalSignatureCV
    >>> X = np.random.default_rng(0).normal(size=(60, 200))
    >>> y = np.empty(60, dtype=[("event", bool), ("time", float)])
    >>> y["event"], y["time"] = X[:, 0] > -1, np.exp(X[:, 7])
    >>> SurvivalSignatureCV(sizes=[1, 5], random_state=0).fit(X, y).selected_features_
    array(['x7'], dtype=object)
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
        size_rule: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.selector, self.classifier = selector, classifier
        self.sizes, self.exigencies, self.memberships = sizes, exigencies, memberships
        self.cv, self.scoring, self.size_rule = cv, scoring, size_rule
        self.n_jobs, self.random_state = n_jobs, random_state

    def predict(self, X: Any) -> np.ndarray:
        """Predict the risk score of each sample; a higher score means an earlier event."""
        signature = self._select_signature(X)
        return self.best_estimator_[-1].predict(signature)

    def _read_target(
        self, table: Table, y: Any, design: StudyDesign
    ) -> tuple[Prognosis, Prognosis]:
        if not (callable(self.scoring) or self.scoring in (None, "c_index")):
            raise InputError(f'scoring must be "c_index" or a callable; got {self.scoring!r}.')
        prognosis = replace(read_prognosis(table, y), strata=design.strata)
        return prognosis, prognosis

    def _make_default_predictor(self, options: dict[str, Any]) -> SurvivalLAMDA:
        # Prognostic effects are too weak to gain from decorrelated prototypes.
        options.pop("correlation_shrinkage", None)
        return SurvivalLAMDA(**options)

    def _score_candidates(self, pooled: PooledPredictions) -> dict[str, np.ndarray]:
        target, risks = pooled.target, pooled.scores[:, 0]
        if not callable(self.scoring):
            return {"score": compute_c_index(target.event, target.time, risks, pooled.strata)}
        placeholder = np.empty((len(target), 1))
        models = (SimpleNamespace(predict=lambda X, risk=risk: risk) for risk in risks)
        return {"score": np.array([self.scoring(m, placeholder, target.values) for m in models])}

    def _fit_predictor(self, grid: SearchGrid, predictor: Any, signature: Any) -> Any:
        self.risk_model_ = fit_risk_model(grid.outcome, self.out_of_fold_scores_)
        if isinstance(predictor, SurvivalLAMDA):
            predictor.fit_scores(signature, grid.outcome)
        else:
            predictor = grid.fit_part(predictor, signature)
        # Its own folds would not repeat the selection, and would overstate the hazard ratio.
        if isinstance(final := get_final_step(predictor), SurvivalLAMDA):
            final.risk_model_ = self.risk_model_
        return predictor
