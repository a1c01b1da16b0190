"""SurvivalLAMDA: score the risk of an event by adequacy to a poor-prognosis prototype."""

from copy import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._base.design import StudyDesign, read_design
from .._base.outcomes import Prognosis, SurvivalMixin, assign_classes, read_prognosis
from .._base.records import Label, Record
from .._base.risk_model import fit_risk_model
from .._table import FeatureTypes, Schema, Table, TableMixin, read_table
from ..classification import LAMDA

_FOLD_COUNT = 5


class SurvivalLAMDA(SurvivalMixin, TableMixin, BaseEstimator):
    """Score the risk of an event from right-censored follow-up.

    Each patient's membership in "poor prognosis" is the Kaplan-Meier probability that a random
    patient outlives this one. The patient counts with that weight in the poor prototype of a
    `LAMDA`, and with its complement in the good one. The risk score is the poor prototype's
    share of the adequacy.

    Parameters
    ----------
    exigency, membership, connective, scaling, shrinkage, feature_weights, feature_types
        Options of `LAMDA`, with the same defaults.

    Attributes
    ----------
    classifier_ : LAMDA
        Fitted classifier, whose class 1 is poor prognosis.
    risk_model_ : RiskModel
        Cox model of cross-validated risk scores, with Breslow's baseline hazard.

    See Also
    --------
    SurvivalSignatureCV : Select the features too, and calibrate the whole procedure.
    LAMDA : Fit the same model to class labels.

    References
    ----------
    .. [1] docs/mathematics/lamda.md defines the membership in poor prognosis.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_fuzzy import SurvivalLAMDA
    >>> X = [[6.0], [5.0], [4.0], [3.0], [2.0], [1.0]]
    >>> y = np.array([(1, 1), (0, 2), (1, 3), (1, 4), (0, 5), (0, 6)], "bool, float")
    >>> SurvivalLAMDA().fit(X, y).score(X, y)
    1.0
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        exigency: float = 1.0,
        membership: str = "gaussian",
        connective: str = "geometric",
        scaling: str = "minmax",
        shrinkage: float = 0.0,
        feature_weights: Any = None,
        feature_types: FeatureTypes = "auto",
    ) -> None:
        self.exigency = exigency
        self.membership = membership
        self.connective = connective
        self.scaling = scaling
        self.shrinkage = shrinkage
        self.feature_weights = feature_weights
        self.feature_types = feature_types

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the prototypes, and calibrate the survival curves on cross-validated scores.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features. NaN is a missing value.
        y : structured array of shape (n_samples,)
            Event indicator and time, as in scikit-survival.
        sample_weight : array-like of shape (n_samples,), default=None
            Frequency weights for the risk score. The curves count each sample of positive
            weight once.
        groups : array-like of shape (n_samples,), default=None
            Patient of each sample. The samples of one patient stay in one fold.

        Returns
        -------
        self : object
            Fitted model.
        """
        table = read_table(self, X, reset=True, check_values=False)
        prognosis, design = read_prognosis(table, y, sample_weight), read_design(table, groups)
        if design.strata is not None:
            prognosis = replace(prognosis, strata=design.strata)
        self.classifier_ = self._fit_classifier(table, prognosis)
        self.risk_model_ = fit_risk_model(prognosis, self._cross_predict(table, prognosis, design))
        return self

    def fit_scores(self, X: Any, prognosis: Prognosis) -> Self:
        """Learn the prototypes only, for a signature search, which sets ``risk_model_`` itself."""
        table = read_table(self, X, reset=True, check_values=False)
        self.classifier_ = self._fit_classifier(table, prognosis)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the risk score of each sample, from 0 to 1; higher means an earlier event."""
        table = read_table(self, X, reset=False, check_values=False)
        return self._get_classifier().predict_proba(table)[:, 1]

    def explain(self, X: Any) -> Any:
        """Compute each feature's contribution to the logit of each risk score, as a frame."""
        table = read_table(self, X, reset=False, check_values=False)
        return self._get_classifier().explain(table)

    def export_state(self, schema: Schema, classes: list[Label]) -> Record:
        """Record the model for a signature file, as a LAMDA whose second class is high risk."""
        return self._get_classifier().export_state(schema, classes)

    def supports_path(self) -> bool:
        """Return whether `predict_path` is available under the current parameters."""
        return self.feature_types == "auto" and self._make_classifier().supports_path()

    def predict_path(
        self, training: Table, prognosis: Prognosis, test: Table, sizes: np.ndarray, exigencies: Any
    ) -> np.ndarray:
        """Score ``test`` as `LAMDA.predict_path` does, with poor prognosis as the only class."""
        inputs = *assign_classes(training, prognosis), test, sizes, exigencies
        return self._make_classifier().predict_path(*inputs)[:, :, 1:]

    def _get_classifier(self) -> LAMDA:
        classifier = copy(self.classifier_)
        classifier.exigency = self.exigency  # As in LAMDA, it acts only in prediction.
        return classifier

    def _make_classifier(self) -> LAMDA:
        # The tables that it is given carry their types.
        return LAMDA(**{**self.get_params(deep=False), "feature_types": "auto"})

    def _fit_classifier(self, table: Table, prognosis: Prognosis) -> LAMDA:
        return self._make_classifier().fit(*assign_classes(table, prognosis))

    def _cross_predict(self, table: Table, prognosis: Prognosis, design: StudyDesign) -> np.ndarray:
        """Score each sample by the other folds, which take turns along the follow-up times."""
        _, first_rows, patients = np.unique(design.patients, return_index=True, return_inverse=True)
        order = np.lexsort((prognosis.time[first_rows], prognosis.event[first_rows]))
        folds = np.where(prognosis.weights > 0, np.argsort(order)[patients] % _FOLD_COUNT, -1)
        scores = np.where(folds < 0, np.nan, 0.5)
        for fold in range(_FOLD_COUNT):
            train, test = (folds != fold) & (folds >= 0), folds == fold
            if train.any() and test.any():
                classifier = self._fit_classifier(table.take(train), prognosis.take(train))
                scores[test] = classifier.predict_proba(table.take(test))[:, 1]
        return scores
