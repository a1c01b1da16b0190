"""Frames and arrays as typed numeric tables, and the naming convention of interval bounds."""

from ._estimator import (
    TableMixin,
    accepts_table,
    as_table,
    extend_schema,
    format_output,
    get_declared_types,
    get_named_schema,
    read_output,
    read_table,
)
from ._schema import (
    CATEGORICAL,
    INTERVAL,
    NUMERIC,
    FeatureTypes,
    Schema,
    find_bound_pairs,
    get_bound_names,
)
from ._table import Table

__all__ = [
    "CATEGORICAL",
    "INTERVAL",
    "NUMERIC",
    "FeatureTypes",
    "Schema",
    "Table",
    "TableMixin",
    "accepts_table",
    "as_table",
    "extend_schema",
    "find_bound_pairs",
    "format_output",
    "get_bound_names",
    "get_declared_types",
    "get_named_schema",
    "read_output",
    "read_table",
]
