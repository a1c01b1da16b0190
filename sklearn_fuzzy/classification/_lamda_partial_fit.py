"""Incremental training of LAMDA, from class summaries that accumulate over batches."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from .._fuzzy.memberships import Membership
from .._fuzzy.sigmoid import Sigmoid
from .._fuzzy.summary import Summary, summarize_classes
from .._table import Schema, extend_schema, read_table
from .._table.labels import encode_labels, read_weights
from ..exceptions import InputError
from ._feature_weights import check_feature_weights


def _supports_partial_fit(model: Any) -> bool:
    required = {"n_prototypes": 1, "scaling": "minmax", "correlation_shrinkage": None}
    for name, expected in required.items():
        if (value := getattr(model, name)) != expected:
            raise AttributeError(f"partial_fit requires {name}={expected!r}; got {value!r}.")
    if isinstance(model.feature_weights, str):
        raise AttributeError(f"partial_fit cannot learn feature_weights={model.feature_weights!r}.")
    return True


class PartialFitMixin:
    """Mixin that gives `LAMDA` its ``partial_fit``."""

    feature_weights: Any
    schema_: Schema
    classes_: np.ndarray
    sigmoid_: Sigmoid | None
    _summary: Summary
    _class_sizes: np.ndarray
    _check_parameters: Callable[..., Membership]
    _build_class_prototypes: Callable[..., None]

    @available_if(_supports_partial_fit)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from another batch; the result equals one ``fit`` on all batches.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`. A batch may lack classes, and bring new categories.
        classes : array-like, optional
            Every class that will occur. Required in the first call.

        Returns
        -------
        self : object
            Fitted classifier.
        """
        membership = self._check_parameters()
        known = self._check_classes(classes)
        found, codes = encode_labels(X, y)
        if not np.isin(found, known).all():
            raise InputError(f"y holds {found.tolist()}, but the classes are {known.tolist()}.")
        codes = np.searchsorted(known, found)[codes]
        earlier = self._summary if hasattr(self, "prototypes_") else None
        weights = read_weights(X, sample_weight, may_be_zero=earlier is not None)
        sizes = np.bincount(codes, weights, len(known))
        if earlier is not None:
            schema = extend_schema(self, X)
            earlier = self._summary = earlier.with_more_levels(self.schema_, schema)
            self.schema_, sizes = schema, sizes + self._class_sizes
            self._build_class_prototypes(membership)  # Stays usable if this batch is refused.
        table = read_table(self, X, reset=earlier is None)
        self.feature_weights_ = check_feature_weights(self.feature_weights, table.schema)
        self._summary = summarize_classes(table, codes, weights, len(known), earlier)
        self.classes_, self._class_sizes = known, sizes
        self.sigmoid_, self.class_offsets_ = None, np.zeros(len(known))
        self._build_class_prototypes(membership)
        return self

    def _check_classes(self, classes: Any) -> np.ndarray:
        known: Any = getattr(self, "classes_", None)
        if classes is None and known is None:
            raise InputError("classes must be passed on the first call to partial_fit.")
        declared = np.unique(known if classes is None else classes)
        if known is not None and not np.array_equal(declared, known):
            raise InputError(
                f"classes={declared.tolist()} differs from the earlier {known.tolist()}."
            )
        if len(declared) < 2:
            raise InputError("classes holds only one class; two or more are needed.")
        return declared
