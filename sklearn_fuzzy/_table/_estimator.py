"""Input validation and output formatting for estimators."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..exceptions import InputError
from ._conversion import encode_values, get_column_names, is_frame, unwrap_input
from ._inference import append_new_levels, check_no_unnamed_bounds, infer_schema
from ._schema import FeatureTypes, Schema
from ._table import Table


class TableMixin:
    """Mixin for an estimator that reads ``X`` with `read_table`, and so also takes a `Table`."""

    schema_: Schema
    n_features_in_: int
    feature_names_in_: np.ndarray

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags

    def _accepts_table(self) -> bool:
        return True


def _is_pipeline(estimator: Any) -> bool:
    return hasattr(type(estimator), "named_steps")  # Importing Pipeline takes 0.1 s.


def accepts_table(estimator: Any) -> bool:
    """Return whether the estimator, or every step of a pipeline, takes a `Table` as ``X``."""
    if _is_pipeline(estimator):
        return all(accepts_table(step) for _, step in estimator.steps)
    return isinstance(estimator, TableMixin) and estimator._accepts_table()


def get_declared_types(estimator: Any) -> FeatureTypes:
    """Return the ``feature_types`` of the first step or nested estimator that sets them."""
    if _is_pipeline(estimator):
        return get_declared_types(estimator.steps[0][1])
    if isinstance(estimator, TableMixin) and hasattr(estimator, "feature_types"):
        return estimator.feature_types
    parts = (getattr(estimator, name, None) for name in ("selector", "estimator", "classifier"))
    declared = (get_declared_types(part) for part in parts if part is not None)
    return next((types for types in declared if types != "auto"), "auto")


def as_table(X: Any, feature_types: FeatureTypes = "auto") -> Table:
    """Convert and check ``X`` once, ahead of a loop over folds."""
    return _infer_table(X, feature_types, get_column_names(X), check_values=True)


def read_table(estimator: Any, X: Any, *, reset: bool, check_values: bool = True) -> Table:
    """Validate ``X`` for an estimator, as scikit-learn would but fast on wide frames.

    With ``reset`` it sets ``schema_``, ``n_features_in_`` and ``feature_names_in_``;
    otherwise it checks ``X`` against them. A caller that passes ``check_values=False`` must
    call `Table.check_values` if it encounters infinity or an inverted interval.
    """
    if reset:
        names = get_column_names(X)
        table = _infer_table(X, get_declared_types(estimator), names, check_values)
        if isinstance(X, Table) and X.named:
            names = X.schema.columns
        # If this fit fails, an earlier fit's arrays must not reach a kernel with the new schema.
        for attribute in [name for name in vars(estimator) if name[0] != "_" and name[-1] == "_"]:
            delattr(estimator, attribute)
        estimator.schema_ = table.schema
        estimator.n_features_in_ = X.shape[1] if is_frame(X) else table.shape[1]
        if names is not None:
            estimator.feature_names_in_ = names
        return table

    check_is_fitted(estimator, "schema_")
    schema = estimator.schema_
    if isinstance(X, Table):
        if schema.is_equivalent(X.schema):
            return X
        X = X.to_native()
    names, known = get_column_names(X), getattr(estimator, "feature_names_in_", None)
    data = unwrap_input(X, allow_text=bool(schema.levels))
    same_names = names is known or np.array_equal(names, known)  # type: ignore[arg-type]
    if not same_names or data.shape[1] != estimator.n_features_in_:
        # Only to raise scikit-learn's own errors and warnings.
        validate_data(estimator, X if is_frame(X) else data, reset=False, skip_check_array=True)
    return _build_table(X, data, schema, names is not None, check_values)


def extend_schema(estimator: Any, X: Any) -> Schema:
    """Return the fitted schema, extended by the new categories of another training batch."""
    read_table(estimator, X, reset=False, check_values=False)
    if not estimator.schema_.levels:
        return estimator.schema_
    native = X.to_native() if isinstance(X, Table) else X
    return append_new_levels(estimator.schema_, unwrap_input(native, allow_text=True))


def read_output(X: Any, schema: Schema) -> Table:
    """Read back a table of ``schema`` as `format_output` wrote it."""
    if isinstance(X, Table):
        return X
    names, data = get_column_names(X), unwrap_input(X, allow_text=bool(schema.levels))
    renamed = schema.given_names is not None and names is not None
    if data.shape[1] != schema.n_columns or (renamed and np.any(names != schema.columns)):
        raise InputError(
            f"X must have the {schema.n_columns} columns that transform returns, in that order."
        )
    return _build_table(X, data, replace(schema, whole_intervals=()), names is not None, True)


def format_output(table: Table, X: Any) -> Table | pd.DataFrame | np.ndarray:
    """Convert a transformer's result to the container type that matches its input ``X``."""
    if isinstance(X, Table):
        return table
    return table.to_frame() if is_frame(X) or not table.schema.all_numeric else table.values


def get_named_schema(estimator: Any, input_features: Any) -> Schema:
    """Return the fitted schema, renamed by the argument of ``get_feature_names_out``."""
    names = OneToOneFeatureMixin.get_feature_names_out(estimator, input_features)
    schema = estimator.schema_
    if input_features is None or hasattr(estimator, "feature_names_in_"):
        return schema
    return schema.rename_columns(names)


def _infer_table(
    X: Any, feature_types: FeatureTypes, names: np.ndarray | None, check_values: bool
) -> Table:
    if isinstance(X, Table):
        if feature_types in ("auto", X.schema.declared):
            return X
        X = X.to_native()
        names = get_column_names(X)
    data = unwrap_input(X, allow_text=feature_types not in ("auto", "numeric", "interval"))
    if feature_types == "auto" and names is None and isinstance(data, np.ndarray):
        check_no_unnamed_bounds(data)
    schema = infer_schema(data, names, feature_types, X.columns if is_frame(X) else None)
    return _build_table(X, data, schema, names is not None, check_values)


def _build_table(X: Any, data: Any, schema: Schema, named: bool, check_values: bool) -> Table:
    index = X.index if isinstance(X, pd.DataFrame) else None
    table = Table(encode_values(data, schema), schema, index, named)
    if check_values:
        table.check_values()
    return table
