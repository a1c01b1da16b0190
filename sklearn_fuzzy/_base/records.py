"""Shared parts of the records of a signature file: strict fields, and features by name."""

from collections.abc import Collection, Iterable, Sequence, Sized
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from .._names import find_duplicate_names, quote_names
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Table
from ..exceptions import InputError

Label = str | int | float | bool
Positive = Annotated[float, msgspec.Meta(gt=0)]
NonNegative = Annotated[float, msgspec.Meta(ge=0)]
Proportion = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=1, le=2**53)]
_Item = TypeVar("_Item")
NonEmptyList = Annotated[list[_Item], msgspec.Meta(min_length=1)]

KIND_NAMES = {NUMERIC: "number", INTERVAL: "interval", CATEGORICAL: "category"}
MEASURED = (NUMERIC, INTERVAL)


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Object of the file, as in docs/signature-format.md. A released field never changes."""


def check_distinct(what: str, names: Iterable[Any]) -> None:
    """Reject repeated ``names``."""
    if repeated := find_duplicate_names(names):
        raise InputError(f"These {what} are repeated: {quote_names(repeated)}")


def check_lengths(length: int, each: str, lists: Iterable[Sized | None]) -> None:
    """Reject a list that does not have ``length`` entries."""
    if any(values is not None and len(values) != length for values in lists):
        raise InputError(f"Each list must have one entry for each {each}, {length} in all")


def encode_classes(labels: Sequence[Label], classes: list[Label]) -> np.ndarray:
    """Find the index of each label among the classes, all of which must occur."""
    if set(labels) != set(classes):
        raise InputError(
            f"The classifier's classes ({quote_names(dict.fromkeys(labels))}) are not the "
            f"signature's ({quote_names(classes)})"
        )
    return np.array([classes.index(label) for label in labels])


def select_features(table: Table, inputs: Iterable[tuple[str, Collection[int]]]) -> Table:
    """Select features by name, in order. Each comes with the kinds that it may have."""
    indices = {name: index for index, name in enumerate(table.schema.names)}
    selected = []
    for name, kinds in inputs:
        if name not in indices:
            raise InputError(f"The feature {name!r} is used, but no input or step provides it")
        if (kind := int(table.schema.kinds[indices[name]])) not in kinds:
            expected = " or ".join(KIND_NAMES[kind] for kind in kinds)
            raise InputError(
                f"The {KIND_NAMES[kind]} {name!r} is used where a {expected} is needed"
            )
        selected.append(indices[name])
    return table.select_features(selected)


def set_fitted_attributes(estimator: Any, table: Table, **attributes: Any) -> Any:
    """Set fitted attributes, as if ``estimator`` had learnt them from ``table``."""
    vars(estimator).update(attributes, schema_=table.schema, n_features_in_=table.shape[1])
    return estimator


def collect_field(records: Iterable[Record], field: str) -> np.ndarray:
    """Collect one numeric field of several records in an array."""
    return np.array([getattr(record, field) for record in records], dtype=float)
