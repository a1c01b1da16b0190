"""Predictions of one fold for every signature size and exigency, from as few fits as possible."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import Pipeline

from .._base.components import apply_transformers, compute_scores_and_calls, get_final_step
from .._base.design import StudyDesign
from .._base.fitting import convert_input, fit_clone, take_rows
from .._base.folds import Split
from .._base.outcomes import Prognosis
from .._base.selector import RankingSelector
from .._parallel import run_in_threads, run_tasks
from .._table import Table, accepts_table, as_table
from ..exceptions import InputError

_SIZE_PARAMETERS = ("n_features_to_select", "k", "max_features")

# Scores (sizes x exigencies x classes x samples) and predicted class codes. A risk score is
# the only class, and has code 0.
FoldPredictions = tuple[np.ndarray, np.ndarray]


def find_parameter(estimator: Any, names: tuple[str, ...]) -> str | None:
    """Find the full name of the last parameter, at any depth, that has one of ``names``."""
    if names[0] in vars(estimator):  # get_params inspects a signature, which is slow.
        return names[0]
    parameters = estimator.get_params()
    for name in names:
        if name in parameters:
            return name
        if nested := [key for key in parameters if key.endswith(f"__{name}")]:
            return nested[-1]
    return None


@dataclass
class SearchGrid:
    """Selector and predictor, the ascending sizes and exigencies to try, and the data.

    ``outcome`` is `Labels` for classes and a `Prognosis` for survival.
    """

    selector: Any
    predictor: Any
    sizes: np.ndarray
    exigencies: np.ndarray
    table: Table
    outcome: Any
    design: StudyDesign
    splits: list[Split]

    def __post_init__(self) -> None:
        # With a ranker, one ranking and one fit in each fold serve every size.
        self._ranker: Any = None
        if _is_nested(self.selector) and getattr(self.predictor, "supports_path", bool)():
            selector, rows = self.make_selector(self.sizes[-1]), [train for train, _ in self.splits]
            self._ranker = selector.make_fold_ranker(self.table, self.outcome, rows)

    def make_selector(self, size: int) -> Any:
        """Clone the selector with its size set."""
        return _copy_with(self.selector, self._size_parameter, int(size))

    def make_predictor(self, exigency: float) -> Any:
        """Clone the predictor with its exigency set, if it has one."""
        return _copy_with(self.predictor, self._exigency_parameter, float(exigency))

    def fit_part(self, part: Any, data: Any, rows: np.ndarray | None = None) -> Any:
        """Fit a clone of a selector or predictor on ``rows`` of ``data``, by default on all."""
        outcome, design = self.outcome, self.design
        if rows is not None:
            data, outcome, design = take_rows(data, rows), outcome.take(rows), design.take(rows)
        return fit_clone(part, data, outcome.values, design)

    def refit_selector(self, size: int) -> tuple[Any, Any]:
        """Fit the selector on all rows; return it, and its output as the predictor reads it."""
        selector = self.make_selector(size)
        is_table = accepts_table(selector) and accepts_table(self.predictor)
        data = self._selector_data if is_table else self.table.to_native()
        if self._ranker:
            selector = self._ranker.fit_selector(selector.set_output(transform="default"))
        else:
            selector = self.fit_part(selector, data)
        return selector, selector.transform(data)

    def predict_folds(self, n_jobs: int | None) -> FoldPredictions:
        """Predict the test rows of every split, concatenated along the last axis."""
        options: dict[str, Any] = {"n_jobs": n_jobs, "description": "Search"}
        if self._ranker:
            folds = run_in_threads(
                SearchGrid._predict_path, self, range(len(self.splits)), **options
            )
        else:
            folds = run_tasks(SearchGrid._predict_by_refitting, self, self.splits, **options)
        scores, calls = (np.concatenate(parts, axis=-1) for parts in zip(*folds, strict=True))
        return scores, calls

    @cached_property
    def _size_parameter(self) -> str:
        name = find_parameter(self.selector, _SIZE_PARAMETERS)
        if name is None:
            raise InputError(
                f"selector must have a size to search, one of {', '.join(_SIZE_PARAMETERS)}; "
                f"{type(self.selector).__name__} has none."
            )
        return name

    @cached_property
    def _exigency_parameter(self) -> str | None:
        return find_parameter(self.predictor, ("exigency",))

    @cached_property
    def _selector_data(self) -> Any:
        return convert_input(self.selector, self.table)

    def _predict_path(self, fold: int) -> FoldPredictions:
        ranking, (train, test) = self._ranker.rank_fold(fold), self.splits[fold]
        signature, outcome = self.table.select_features(ranking), self.outcome.take(train)
        sizes = np.minimum(self.sizes, len(ranking))
        scores = self.predictor.predict_path(
            signature.take(train), outcome, signature.take(test), sizes, self.exigencies
        )
        classes = getattr(self.outcome, "classes", ())
        if scores.shape[2] < len(classes):  # The training rows lack a class.
            present, scores = scores, np.zeros((*scores.shape[:2], len(classes), len(test)))
            scores[:, :, np.searchsorted(classes, outcome.classes)] = present
        return scores, scores.argmax(axis=2)

    def _predict_by_refitting(self, split: Split) -> FoldPredictions:
        signatures = self._select_signatures(split[0])
        scores, calls = zip(*(self._predict_size(one, *split) for one in signatures), strict=True)
        return np.array(scores), np.array(calls)

    def _select_signatures(self, train: np.ndarray) -> Iterator[Any]:
        """Yield, for each size, all samples' values of the features that ``train`` selects."""
        final, data = get_final_step(self.selector), self._selector_data
        if not (_is_nested(final) or isinstance(final, SelectKBest)):
            for size in self.sizes:
                yield self.fit_part(self.make_selector(size), data, train).transform(data)
            return
        selector = self.fit_part(self.make_selector(self.sizes[-1]), data, train)
        final, data = get_final_step(selector), apply_transformers(selector, data)
        if isinstance(final, SelectKBest):
            yield from (final.set_params(k=int(size)).transform(data) for size in self.sizes)
            return
        table = as_table(data, final.schema_.declared)
        yield from (
            table.select_features(np.sort(final.selected_indices_[:size])) for size in self.sizes
        )

    def _predict_size(
        self, signature: Any, train: np.ndarray, test: np.ndarray
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        data = signature
        if isinstance(signature, Table) and not accepts_table(self.predictor):
            # scikit-learn validates a frame many times slower than an array.
            needs_frame = not signature.schema.all_numeric or _selects_by_name(self.predictor)
            data = signature.to_frame() if needs_frame else signature.values
        model, scores, calls = None, [], []
        for exigency in self.exigencies:
            if model is not None and hasattr(get_final_step(model), "predict_path"):
                get_final_step(model).set_params(exigency=exigency)  # It acts only in prediction.
            else:
                model = self.fit_part(self.make_predictor(exigency), data, train)
            if isinstance(self.outcome, Prognosis):
                score, call = model.predict(take_rows(data, test))[:, None], np.zeros_like(test)
            else:
                classes = self.outcome.classes
                score, call = compute_scores_and_calls(model, take_rows(data, test), classes)
            scores.append(score.T)
            calls.append(call)
        return scores, calls


def _copy_with(estimator: Any, name: str | None, value: Any) -> Any:
    """Copy an unfitted ``estimator``, and set its parameter ``name`` unless that is None."""
    parameters = vars(estimator)
    has_parts = any(hasattr(part, "fit") for part in parameters.values())
    if name and name in parameters and accepts_table(estimator) and not has_parts:
        model = copy(estimator)  # Without nested estimators this equals the slower clone.
        setattr(model, name, value)
        return model
    return clone(estimator).set_params(**({name: value} if name else {}))


def _is_nested(selector: Any) -> bool:
    """Return whether a smaller selection of ``selector`` is the start of a larger one."""
    return isinstance(selector, RankingSelector) and hasattr(selector, "n_features_to_select")


def _selects_by_name(predictor: Any) -> bool:
    """Return whether ``predictor`` may read column names, as a column transformer does."""
    return isinstance(predictor, Pipeline) and any(
        hasattr(step, "transformers") or hasattr(step, "feature_types")
        for _, step in predictor.steps
    )
