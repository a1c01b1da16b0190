"""Fitting any estimator on one fold, without a leak between a patient's samples."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import lru_cache, partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from .._parallel import Backend
from .._table import Table, TableMixin, accepts_table, as_table, get_declared_types
from ..exceptions import InputError
from .design import StudyDesign, read_design
from .targets import Target

# On a smaller table a fit is mostly Python code, and threads only contend for the GIL.
_MIN_CELL_COUNT_FOR_THREADS = 1_000_000
# Takes an estimator class. Inspecting it in every fold would cost a tenth of a small fit.
_has_groups_parameter: Callable[[type], bool] = lru_cache(
    partial(has_fit_parameter, parameter="groups")
)


def convert_input(estimator: Any, X: Any) -> Any:
    """Convert ``X`` once to the form that the estimator reads fastest and `take_rows` takes."""
    if accepts_table(estimator):
        return as_table(X, get_declared_types(estimator))
    if isinstance(X, Table):
        return X.to_native()
    if issparse(X):
        return X.tocsr()
    return X if hasattr(X, "shape") else np.asarray(X)


def take_rows(data: Any, rows: np.ndarray) -> Any:
    """Select rows by index from a table, a frame, an array or a sparse matrix."""
    return data.take(rows) if isinstance(data, Table | pd.DataFrame | pd.Series) else data[rows]


def fit_clone(estimator: Any, X: Any, y: Any, groups: Any = None) -> Any:
    """Fit a clone, passing ``groups`` to every part that splits the samples.

    ``y`` may be a `Target`, and ``groups`` a `StudyDesign`. This package's estimators receive
    the design, and others the patient codes. An estimator is refused if one of its splits would
    divide a patient's samples, or if a part of it is frozen.
    """
    _check_not_frozen(estimator)
    return fit_in_place(clone(estimator), X, y, groups)


def fit_in_place(model: Any, X: Any, y: Any, groups: Any = None) -> Any:
    """Fit ``model`` itself, as `fit_clone` fits a clone."""
    y = y.values if isinstance(y, Target) else y
    if isinstance(X, Table) and hasattr(model, "set_output"):
        model.set_output(transform="default")  # A Table must reach the next step unchanged.
    design = None if groups is None else read_design(X, groups)
    if design is None or not (design.has_patient_ids or design.strata is not None):
        return model.fit(X, y)
    if design.has_patient_ids and _has_foreign_splitter(model):
        with config_context(enable_metadata_routing=True):
            if _is_routed(model) and not _find_unrouted_splitter(model):
                return model.fit(X, y, groups=design.patients)
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **_collect_group_parameters(model, design))


def clone_with_seed(estimator: Any, random_state: Any) -> Any:
    """Clone an estimator, drawing each ``random_state`` that is None from the one given."""
    _check_not_frozen(estimator)
    model = clone(estimator)
    if random_state is not None:
        generator = check_random_state(random_state)
        for name, value in sorted(model.get_params().items()):
            if name.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{name: int(generator.randint(2**31 - 1))})
    return model


def copy_unfitted(estimator: Any) -> Any:
    """Copy an unfitted estimator of this package, several times as fast as `clone`.

    Tables among its parameters, such as a probe map, are shared, since fitting only reads them.
    """
    parameters = (value for part in _iterate_parts(estimator) for value in vars(part).values())
    shared = (value for value in parameters if isinstance(value, Mapping | pd.Series | np.ndarray))
    return deepcopy(estimator, {id(value): value for value in shared})


def apply_stateless_steps(estimator: Any, data: Any) -> tuple[Any, Any]:
    """Apply a pipeline's leading stateless steps once, and return the rest with its input.

    Only this package's steps qualify, because they transform each sample by itself.
    """
    while isinstance(data, Table) and isinstance(estimator, Pipeline) and len(estimator) > 1:
        if get_tags(estimator[0]).requires_fit:
            break
        estimator, data = estimator[1:], fit_clone(estimator[0], data, None).transform(data)
    return estimator, data


def choose_backend(estimator: Any, data: Any) -> Backend:
    """Choose the fastest backend for a small number of fits.

    Other libraries' estimators run in processes, because some share one random generator.
    """
    parts = (part for part in _iterate_parts(estimator) if not isinstance(part, Pipeline))
    if not (isinstance(data, Table) and all(map(accepts_table, parts))):
        return "processes"
    return "threads" if data.shape[0] * data.shape[1] >= _MIN_CELL_COUNT_FOR_THREADS else "serial"


def _iterate_children(value: Any) -> Iterator[Any]:
    """Yield the estimators among the parameters of an estimator, or in a container of them."""
    if isinstance(value, dict):
        value = list(value.values())
    elif not isinstance(value, list | tuple):
        # get_params inspects the signature of __init__, which costs as much as a small fit.
        value = [item for name, item in vars(value).items() if not name.endswith("_")]
    for item in value:
        if hasattr(item, "get_params"):
            yield item
        elif isinstance(item, list | tuple | dict) and not _is_flat_data(item):
            yield from _iterate_children(item)


def _is_flat_data(container: list | tuple | dict) -> bool:
    """Detect a long container of names or numbers, such as a probe map, from its first item."""
    items = container.values() if isinstance(container, dict) else container
    return len(container) > 100 and np.isscalar(next(iter(items)))


def _iterate_parts(estimator: Any) -> Iterator[Any]:
    yield estimator
    for child in _iterate_children(estimator):
        yield from _iterate_parts(child)


def _check_not_frozen(estimator: Any) -> None:
    if any(isinstance(part, FrozenEstimator) for part in _iterate_parts(estimator)):
        raise InputError(
            "The estimator contains a FrozenEstimator, which is not refitted in each fold and may "
            "have been trained on the test samples. Pass the unfitted estimator."
        )


def _is_splitter(estimator: Any) -> bool:
    """Return whether an estimator cross-validates inside ``fit``."""
    return "cv" in vars(estimator)


def _has_foreign_splitter(estimator: Any) -> bool:
    """Return whether a part can receive groups only through metadata routing."""
    if isinstance(estimator, Pipeline):
        return any(map(_has_foreign_splitter, _iterate_children(estimator)))
    return not isinstance(estimator, TableMixin) and any(
        map(_is_splitter, _iterate_parts(estimator))
    )


def _is_routed(estimator: Any, method: str = "fit") -> bool:
    try:
        return bool(get_routing_for_object(estimator).consumes(method, ["groups"]))
    except NotImplementedError:  # A few estimators, such as AdaBoost, refuse all routing.
        return False


def _splits_by_group(estimator: Any) -> bool:
    return hasattr(cv := vars(estimator).get("cv"), "split") and _is_routed(cv, "split")


def _find_unrouted_splitter(estimator: Any) -> Any:
    """Find a part whose splits would ignore groups under metadata routing, or return None."""
    splitters = list(filter(_is_splitter, _iterate_parts(estimator)))
    if not splitters:
        return None
    if not _is_routed(estimator):
        return splitters[-1]
    if isinstance(estimator, TableMixin):
        return None  # It calls fit_clone for its own parts.
    if _is_splitter(estimator) and not _splits_by_group(estimator):
        return estimator
    found = map(_find_unrouted_splitter, _iterate_children(estimator))
    return next((part for part in found if part is not None), None)


def _collect_group_parameters(estimator: Any, design: StudyDesign) -> dict[str, Any]:
    """Collect the ``fit`` parameters that pass the design on without metadata routing."""
    if isinstance(estimator, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in estimator.steps
            if hasattr(step, "fit")
            for key, value in _collect_group_parameters(step, design).items()
        }
    if isinstance(estimator, TableMixin) and _has_groups_parameter(type(estimator)):
        return {"groups": design}
    is_grouped = _splits_by_group(estimator)
    if design.groups is not None:
        for part in filter(_is_splitter, _iterate_parts(estimator)):
            if not (part is estimator and is_grouped):
                raise InputError(_describe_ungrouped_splits(part, estimator))
    takes_groups = is_grouped or _has_groups_parameter(type(estimator))
    return {"groups": design.patients} if takes_groups and design.has_patient_ids else {}


def _describe_ungrouped_splits(part: Any, parent: Any) -> str:
    name = type(part).__name__
    if isinstance(part, TableMixin) or _splits_by_group(part):
        cause = f"{type(parent).__name__} does not pass groups on to it"
    else:
        cv = part.cv if part.cv is None or isinstance(part.cv, Integral) else type(part.cv).__name__
        cause = f"its cv={cv} ignores groups. Set cv=StratifiedGroupKFold()"
    return f"{name} would split the samples of one group across its inner folds: {cause}."
