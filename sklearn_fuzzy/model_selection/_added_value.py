"""Risk models fitted inside the training folds of an evaluation: calibration and added value."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._base.covariates import describe_covariates, encode_covariates
from .._base.folds import get_repeat_indices
from .._base.risk_model import fit_risk_model, fit_risk_model_to_terms
from .._base.targets import ClassTarget
from ..exceptions import InputError
from ._evaluation import Evaluation, FoldResult


@dataclass(frozen=True, eq=False)
class AddedValue:
    """Result of `evaluate_added_value`.

    Attributes
    ----------
    clinical, combined : Evaluation
        Models without and with the signature's score, on the same folds.
    clinical_probabilities, combined_probabilities : ndarray
        Their cross-validated probabilities, in the shape that `calibrate` returns.
    """

    clinical: Evaluation
    combined: Evaluation
    clinical_probabilities: np.ndarray
    combined_probabilities: np.ndarray


class _FoldScores(NamedTuple):
    repeat: int
    train: np.ndarray
    test: np.ndarray
    train_scores: np.ndarray
    test_scores: np.ndarray


def calibrate(evaluation: Evaluation) -> np.ndarray:
    """Convert the cross-validated scores of an evaluation to calibrated probabilities.

    Each fold has its own calibration, fitted to the scores that its training samples received in
    the inner folds of the search. For an estimator without an inner search, it is fitted to the
    scores that they received in the other outer folds.

    Parameters
    ----------
    evaluation : Evaluation
        Result of `cross_evaluate`.

    Returns
    -------
    ndarray of shape (n_repeats, n_samples, n_classes) or (n_repeats, n_samples)
        Probability of each class, or of an event by the horizon. NaN where a sample was not tested.

    See Also
    --------
    assess_calibration : Compare the probabilities with the outcomes.
    """
    probabilities = np.full(evaluation.all_scores.shape, np.nan)
    for fold in _iterate_folds(evaluation):
        model = fit_risk_model(evaluation.target.take(fold.train), fold.train_scores)
        probabilities[fold.repeat, fold.test] = model.predict_probability(fold.test_scores)
    return probabilities


def evaluate_added_value(evaluation: Evaluation, covariates: Any) -> AddedValue:
    """Cross-validate a model of clinical covariates, without and with the signature's score.

    The models are logistic, multinomial or Cox. The combined model is trained on the same scores
    as in `calibrate`, so that it does not overrate the signature.

    Parameters
    ----------
    evaluation : Evaluation
        Result of `cross_evaluate`, or one permutation of `permutation_test`. In a permutation,
        the covariates move with the outcomes, so that only the genes lose their association.
    covariates : DataFrame of shape (n_samples, n_covariates)
        Numbers and categories, in the order of the samples. Missing values are imputed with the
        mean of the training fold.

    Returns
    -------
    AddedValue
        ``result.combined.compare(result.clinical)`` gives the added value.
    """
    target, frame = evaluation.target, pd.DataFrame(covariates)
    if len(frame) != len(target):
        raise InputError(f"covariates has {len(frame)} rows; the evaluation has {len(target)}.")
    described = describe_covariates(frame)
    terms = encode_covariates(described, frame)[evaluation.outcome_rows]

    def evaluate_model(uses_score: bool) -> tuple[Evaluation, np.ndarray]:
        results, probabilities = [], np.full(evaluation.all_scores.shape, np.nan)
        for fold in _iterate_folds(evaluation):
            train_scores, train_terms = fold.train_scores if uses_score else None, terms[fold.train]
            training = target.take(fold.train)
            model = fit_risk_model_to_terms(training, train_scores, described, train_terms)
            fitted = model.predict_from_terms(train_scores, train_terms)
            scores = model.predict_from_terms(fold.test_scores, terms[fold.test])
            probabilities[fold.repeat, fold.test] = model.convert_to_probability(scores)
            if isinstance(target, ClassTarget):
                # Dividing by the class proportions gives calls that weight the classes equally.
                calls = np.argmax(scores / np.nanmean(fitted, axis=0), axis=1)
            else:
                calls = (scores > np.nanmedian(fitted)).astype(np.intp)
            results.append(FoldResult(scores, calls))
        splits = evaluation.splits
        return Evaluation.from_folds(target, evaluation.design, splits, results), probabilities

    clinical, clinical_probabilities = evaluate_model(uses_score=False)
    combined, combined_probabilities = evaluate_model(uses_score=True)
    return AddedValue(clinical, combined, clinical_probabilities, combined_probabilities)


def _iterate_folds(evaluation: Evaluation) -> Iterator[_FoldScores]:
    repeats = get_repeat_indices(evaluation.splits, len(evaluation.target))
    for index, (train, test) in enumerate(evaluation.splits):
        scores, inner = evaluation.all_scores[repeats[index]], evaluation.inner_scores[index]
        train_scores = scores[train] if inner is None else inner
        if np.isnan(train_scores).all():
            raise InputError(
                f"The training samples of fold {index} have no out-of-fold scores. Use a cv that "
                "tests every sample, or an estimator with an inner search, such as SignatureCV."
            )
        yield _FoldScores(repeats[index], train, test, train_scores, scores[test])
