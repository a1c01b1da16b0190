"""Conversion of LAMDA's ``feature_weights`` option to one weight for each feature."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._fuzzy.margins import select_top_features
from .._parameters import check_option
from .._table import Schema
from ..exceptions import InputError


def compute_weights_from_margins(rule: str, margins: np.ndarray) -> np.ndarray:
    """Compute weights from the MEMBAS ``margins``; the best feature has weight 1."""
    check_option("feature_weights", rule, ["membas", "rank", "learned"])
    ranking = select_top_features(margins, len(margins))[: np.count_nonzero(margins > 0)]
    if not len(ranking):
        return np.ones(len(margins))
    weights = np.zeros(len(margins))
    if rule == "rank":
        weights[ranking] = np.arange(1, len(ranking) + 1) ** -0.5
    else:
        weights[ranking] = margins[ranking] / margins[ranking[0]]
    return weights


def check_feature_weights(weights: Any, schema: Schema) -> np.ndarray:
    """Validate ``weights`` given by index or by feature name; None gives ones."""
    if weights is None:
        return np.ones(len(schema))
    if isinstance(weights, Mapping | pd.Series):
        if missing := [name for name in schema.names if name not in weights]:
            raise InputError(f"feature_weights has no weight for {missing[0]!r}.")
        weights = [weights[name] for name in schema.names]
    values = np.array(weights, dtype=float)
    if values.shape != (len(schema),):
        raise InputError(
            f"feature_weights needs one weight for each of the {len(schema)} features (an "
            f"interval is one); it has shape {values.shape}."
        )
    if not (np.isfinite(values).all() and values.min() >= 0 and values.any()):
        raise InputError("feature_weights must be finite, not negative, and not all zero.")
    return values
