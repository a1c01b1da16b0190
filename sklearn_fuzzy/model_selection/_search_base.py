"""Base class of the signature searches for classes and for survival."""

import warnings
from abc import ABC, abstractmethod
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags

from .._base.components import get_final_step, get_selected_features
from .._base.design import StudyDesign, read_design
from .._base.fitting import clone_with_seed, convert_input
from .._base.folds import Split, make_splits
from .._base.outcomes import Outcome
from .._base.selector import RankingSelector, SearchDefaults
from .._base.targets import Target
from .._parameters import check_number, check_option
from .._table import Table, TableMixin, accepts_table, read_table
from ..exceptions import InputError
from ..feature_selection import ForwardMarginSelector
from ._search_grid import SearchGrid, find_parameter
from ._search_range import TrainingRange
from ._search_score import SIZE_RULES, PooledPredictions, find_best_candidate

# Up to this many features, every size is searched by default.
_NARROW_FEATURE_COUNT = 30


class BaseSignatureSearch(TableMixin, MetaEstimatorMixin, BaseEstimator, ABC):
    """Cross-validated choice of a selector's size and a predictor's exigency."""

    __metadata_request__fit: ClassVar = {"groups": True}

    selector: Any
    classifier: Any
    sizes: Any
    exigencies: Any
    memberships: Any
    cv: Any
    scoring: Any
    size_rule: str
    n_jobs: int | None
    random_state: Any

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search, and refit the chosen candidate on all the samples.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_columns)
            Numeric, categorical and interval features.
        y : array-like of shape (n_samples,)
            Class labels for `SignatureCV`, or a structured array of (event, time) for
            `SurvivalSignatureCV`.
        groups : array-like of shape (n_samples,), default=None
            Patient of each sample. The samples of one patient stay in one fold.

        Returns
        -------
        self : object
            Fitted search.
        """
        check_option("size_rule", self.size_rule, ["auto", *SIZE_RULES])
        grids, pooled = self._run_search(X, y, groups)
        best = find_best_candidate(self.cv_results_, self._get_objective())
        choose = SIZE_RULES[self._resolve_size_rule()]
        self._refit_best(grids, pooled, choose(self.cv_results_, best, pooled))
        return self

    def fit_each_size(self, X: Any, y: Any, groups: Any = None) -> dict[int, Self]:
        """Search once, and return for each size a copy refitted at that size.

        The parameters are those of `fit`, and this estimator is left unchanged.
        """
        search = clone(self)
        grids, pooled = search._run_search(X, y, groups)
        results, objective = search.cv_results_, search._get_objective()
        models = {size: copy(search) for size in grids[0].sizes.tolist()}
        for size, model in models.items():
            masked = np.where(results["size"] == size, np.maximum(objective, -1e300), -np.inf)
            model._refit_best(grids, pooled, find_best_candidate(results, masked))
        return models

    def make_predictor(self) -> Any:
        """Build the unfitted predictor: a clone of ``classifier``, or the selector's default."""
        if self.classifier is None:
            return self._make_default_predictor(dict(self._get_defaults().lamda_options))
        return clone_with_seed(self.classifier, self.random_state)

    def list_curve_sizes(self, feature_count: int) -> list[int] | None:
        """Merge ``sizes`` with the default sizes, for a curve of performance against size."""
        if self.sizes is None:
            return None
        defaults = _list_default_sizes(feature_count, self._get_defaults())
        return sorted({*defaults.tolist(), *_check_list("sizes", self.sizes)})

    @property
    def substitutes_(self) -> np.ndarray:
        """Substitute of each selected feature, if the refitted selector has them."""
        return get_final_step(self.best_estimator_[0]).substitutes_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        parts = [part for part in (self.selector, self.classifier) if part is not None]
        tags.input_tags.allow_nan = all(get_tags(part).input_tags.allow_nan for part in parts)
        tags.target_tags.required = True
        return tags

    @abstractmethod
    def _read_target(self, table: Table, y: Any, design: StudyDesign) -> tuple[Target, Outcome]:
        """Validate ``y`` and the scoring options."""

    @abstractmethod
    def _make_default_predictor(self, options: dict[str, Any]) -> Any:
        """Build the predictor for ``classifier=None`` from the selector's LAMDA ``options``."""

    @abstractmethod
    def _score_candidates(self, pooled: PooledPredictions) -> dict[str, np.ndarray]:
        """Compute the metric columns of ``cv_results_``, including ``"score"``."""

    @abstractmethod
    def _fit_predictor(self, grid: SearchGrid, predictor: Any, signature: Any) -> Any:
        """Fit a clone of the chosen ``predictor``, with the help of ``out_of_fold_scores_``."""

    def _get_objective(self) -> np.ndarray:
        """Get the value to maximize for each candidate."""
        return np.nan_to_num(self.cv_results_["score"], nan=-np.inf)

    def _uses_rank_metric(self) -> bool:
        """Return whether the objective is the AUC or the C-index, as the size rules assume."""
        return self.scoring in (None, "auc", "roc_auc", "c_index") and self.memberships is None

    def _get_selector(self) -> Any:
        return ForwardMarginSelector() if self.selector is None else self.selector

    def _get_defaults(self) -> SearchDefaults:
        final = get_final_step(self._get_selector())
        return (
            final.get_search_defaults() if isinstance(final, RankingSelector) else SearchDefaults()
        )

    def _run_search(
        self, X: Any, y: Any, groups: Any
    ) -> tuple[list[SearchGrid], PooledPredictions]:
        """Set ``cv_results_``, with one grid for each membership."""
        # This package's selectors check the values as they read them.
        table = read_table(
            self, X, reset=True, check_values=not accepts_table(self._get_selector())
        )
        design = read_design(table, groups)
        target, outcome = self._read_target(table, y, design)
        splits = make_splits(self.cv, target, design, random_state=self.random_state)
        grids = self._make_grids(table, outcome, design, splits)
        rows = np.concatenate([test for _, test in splits])
        scores, calls = zip(*(grid.predict_folds(self.n_jobs) for grid in grids), strict=True)
        pooled = PooledPredictions(
            rows,
            target.take(rows),
            design.take(rows).strata,
            np.reshape(scores, (-1, *scores[0].shape[2:])),
            np.reshape(calls, (-1, len(rows))),
        )
        sizes, exigencies = grids[0].sizes, grids[0].exigencies
        results = {
            "size": np.tile(np.repeat(sizes, len(exigencies)), len(grids)),
            "exigency": np.tile(exigencies, len(sizes) * len(grids)),
            **self._score_candidates(pooled),
        }
        if self.memberships is not None:
            results["membership"] = np.repeat(list(self.memberships), len(sizes) * len(exigencies))
        if np.isnan(results["score"]).all():
            raise InputError(
                "No candidate has a score: the test rows of cv must include samples of each "
                "class, or for survival an event that another sample outlives."
            )
        self.cv_results_ = results
        return grids, pooled

    def _make_grids(
        self, table: Table, outcome: Outcome, design: StudyDesign, splits: list[Split]
    ) -> list[SearchGrid]:
        defaults = self._get_defaults()
        selector = self._get_selector()
        if self.selector is not None:
            selector = clone_with_seed(selector, self.random_state)
        predictor = self.make_predictor()
        if accepts_table(selector) and hasattr(predictor, "feature_types"):
            predictor.feature_types = "auto"  # The selected features bring their types along.
        sizes = self._check_sizes(len(table.schema), defaults)
        exigencies = self._check_exigencies(predictor, defaults)
        pairs = [(selector, predictor)]
        if self.memberships is not None:
            memberships = _check_list("memberships", self.memberships)
            pairs = [_set_membership(selector, predictor, name) for name in memberships]
        return [
            SearchGrid(*pair, sizes, exigencies, table, outcome, design, splits) for pair in pairs
        ]

    def _check_sizes(self, feature_count: int, defaults: SearchDefaults) -> np.ndarray:
        if self.sizes is None:
            return _list_default_sizes(feature_count, defaults)
        for size in (given := _check_list("sizes", self.sizes)):
            check_number("Each of sizes", size, low=1, integer=True)
        if min(given) < defaults.min_size:
            raise InputError(
                f"sizes includes {min(given)}, but the selector has {defaults.min_size} "
                "required_features."
            )
        if max(given) > feature_count:
            warnings.warn(
                f"sizes goes up to {max(given)}, but X has {feature_count} features; the larger "
                "sizes keep all of them.",
                UserWarning,
                stacklevel=5,
            )
        return np.unique(np.minimum(given, feature_count))

    def _check_exigencies(self, predictor: Any, defaults: SearchDefaults) -> np.ndarray:
        if not find_parameter(predictor, ("exigency",)):
            if self.exigencies is not None:
                raise InputError("exigencies is set, but the classifier has no exigency.")
            return np.array([np.nan])
        if self.exigencies is None:
            return np.array(defaults.exigencies)
        for exigency in (given := _check_list("exigencies", self.exigencies)):
            check_number("Each of exigencies", exigency, low=0, high=1)
        return np.unique(np.array(given, dtype=float))

    def _resolve_size_rule(self) -> str:
        if self.size_rule == "auto":
            is_default_grid = self.sizes is None and self.exigencies is None
            is_wide = len(self.schema_) > _NARROW_FEATURE_COUNT
            applies = is_default_grid and is_wide and self._uses_rank_metric()
            return self._get_defaults().size_rule if applies else "best"
        if self.size_rule != "best" and not self._uses_rank_metric():
            raise InputError(
                f"size_rule={self.size_rule!r} compares AUCs or C-indices, so it takes no other "
                "scoring, min_specificity or memberships."
            )
        return self.size_rule

    def _refit_best(self, grids: list[SearchGrid], pooled: PooledPredictions, index: int) -> None:
        """Fit each part alone, as in the folds: a selector's sampler serves only the ranking."""
        results = self.cv_results_
        grid = grids[index * len(grids) // len(results["size"])]
        exigency = float(results["exigency"][index])
        self.best_index_, self.best_size_ = index, int(results["size"][index])
        self.best_score_ = float(results["score"][index])
        self.best_exigency_ = None if np.isnan(exigency) else exigency
        self.out_of_fold_scores_ = pooled.average_by_sample(index, len(grid.table))
        selector, signature = grid.refit_selector(self.best_size_)
        predictor = self._fit_predictor(grid, grid.make_predictor(exigency), signature)
        self.best_estimator_ = Pipeline([("selector", selector), ("classifier", predictor)])
        self.selected_features_ = get_selected_features(self.best_estimator_)
        self._training_range = TrainingRange.from_signature(signature)

    def _select_signature(self, X: Any) -> Any:
        """Apply the refitted selector, and warn of values far outside the training range."""
        table = read_table(self, X, reset=False)
        selector = self.best_estimator_.steps[0][1]
        signature = selector.transform(convert_input(self.best_estimator_, table))
        if not isinstance(X, Table):  # A Table is a fold of the training cohort.
            self._training_range.warn_if_outside(signature)
        return signature


def _list_default_sizes(feature_count: int, defaults: SearchDefaults) -> np.ndarray:
    is_narrow = feature_count <= _NARROW_FEATURE_COUNT
    sizes = range(1, feature_count + 1) if is_narrow else defaults.sizes
    return np.unique(np.clip(sizes, defaults.min_size, feature_count))


def _check_list(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values) or not (items := list(values)):
        raise InputError(f"{name} must be a list of at least one value; got {values!r}.")
    return items


def _set_membership(selector: Any, predictor: Any, membership: str) -> tuple[Any, Any]:
    parts = clone(selector), clone(predictor)
    names = [find_parameter(part, ("membership",)) for part in parts]
    if not any(names):
        raise InputError("memberships is set, but neither selector nor classifier has one.")
    for part, name in zip(parts, names, strict=True):
        part.set_params(**({name: membership} if name else {}))
    return parts
