"""Choice of each baseline's setting inside one training fold."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._base.design import StudyDesign
from .._base.folds import make_splits
from .._base.metrics import compute_metric
from .._base.regression import sort_risk_sets, sum_risk_sets
from .._base.targets import SurvivalTarget
from ..exceptions import InputError
from ._baseline_models import Baseline, Fold

# Further tuning folds add little once this many samples have been tested.
_TUNING_SAMPLE_COUNT = 400
# A path ends after this many penalties without a better score.
_N_ITER_NO_CHANGE = 4


def make_tuning_folds(outer: Fold, design: StudyDesign) -> list[Fold]:
    """Split the training rows, until enough are tested; return no folds if they are too few."""
    train, codes = outer.train, outer.target.stratification_codes
    try:
        splits = make_splits(
            None, outer.target.take(train), design.take(train), random_state=outer.seed
        )
    except InputError:
        return []
    folds: list[Fold] = []
    for fit_rows, test_rows in splits:
        fold = replace(outer, train=train[fit_rows], test=train[test_rows])
        anchors = outer.genes.anchors[fold.anchor_indices]
        is_complete = np.isin(codes[train], codes[anchors]).all()
        if is_complete and sum(len(other.test) for other in folds) < _TUNING_SAMPLE_COUNT:
            folds.append(fold)
    return folds


def tune_and_decide(baseline: Baseline, outer: Fold, inner: Sequence[Fold]) -> np.ndarray:
    """Choose a setting on the inner folds, refit, and return the outer fold's decisions."""
    settings = baseline.settings
    best, scale = len(settings) // 2, 1.0
    if inner and len(settings) > 1:
        best_score, compute_score = -np.inf, _make_scorer(outer, inner)
        iterators = [baseline.compute_decisions(fold, settings) for fold in inner]
        for index, parts in enumerate(zip(*iterators, strict=True)):
            decisions = np.concatenate(parts)
            if (score := compute_score(decisions)) > best_score + 1e-12:
                best, best_score = index, score
                # Class scores are pooled over the outer folds, so they need one scale.
                scale = 2 * np.sqrt(decisions.var(axis=1).mean())
            elif baseline.is_path and index - best >= _N_ITER_NO_CHANGE:
                break
    first = 0 if baseline.is_path else best
    *_, decisions = baseline.compute_decisions(outer, settings[first : best + 1])
    return decisions / (scale or 1.0)


def _make_scorer(outer: Fold, inner: Sequence[Fold]) -> Callable[[np.ndarray], float]:
    """Make the function that scores the concatenated decisions of the inner folds."""
    rows = np.concatenate([fold.test for fold in inner])
    target, strata = outer.target, None if outer.strata is None else outer.strata[rows]
    if isinstance(target, SurvivalTarget):
        folds = np.repeat(np.arange(len(inner)), [len(fold.test) for fold in inner])
        folds += 0 if strata is None else len(inner) * strata
        order, *risk_sets = sort_risk_sets(target.event[rows], target.time[rows], folds)
        no_terms = np.empty((len(rows), 0))
        return lambda decisions: sum_risk_sets(decisions[order, 0], no_terms, *risk_sets)[0]
    codes = target.stratification_codes
    truth = np.searchsorted(np.unique(codes[outer.train]), codes[rows])

    def score_classes(decisions: np.ndarray) -> float:
        centered = decisions - decisions.mean(axis=1, keepdims=True)
        predictions = truth, centered.T, decisions.argmax(axis=1), 1, strata
        # The AUC alone would ignore the decision threshold.
        return np.nansum([compute_metric(m, *predictions) for m in ("auc", "balanced_accuracy")])

    return score_classes
