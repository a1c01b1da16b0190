"""Record of a fitted LAMDA in a signature file. Its lists have one entry for each prototype."""

from collections.abc import Collection
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec
import numpy as np

from .. import classification
from .._base.records import (
    Label,
    NonEmptyList,
    NonNegative,
    Positive,
    Proportion,
    Record,
    check_distinct,
    check_lengths,
    collect_field,
    encode_classes,
    set_fitted_attributes,
)
from .._fuzzy.memberships import BINOMIAL, BINOMIAL_DISTANCE, FREQUENCY, GAUSSIAN, SIMILARITY
from .._fuzzy.sigmoid import Sigmoid
from .._fuzzy.summary import Prototypes, compute_level_starts
from .._names import label_text
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Schema, Table
from ..exceptions import InputError


class _Feature(Record, frozen=True, tag_field="membership"):
    form: ClassVar[int]
    kind: ClassVar[int] = NUMERIC
    name: str
    weight: Positive

    def get_parameters(self) -> list[list[float]]:
        """Get the centers and any extents, or the frequencies of each level."""
        raise NotImplementedError


class SigmoidScaling(Record, frozen=True):
    """Logistic curve that is applied to a feature before ``low`` and ``span``."""

    median: float
    scale: Positive


class _Scaled(_Feature, frozen=True, kw_only=True):
    low: float
    span: Positive
    sigmoid: SigmoidScaling | None = None


class Gaussian(_Scaled, frozen=True, tag="gaussian"):
    form = GAUSSIAN
    means: list[float]
    sds: list[NonNegative]

    def get_parameters(self) -> list[list[float]]:
        return [self.means, self.sds]


class Binomial(_Scaled, frozen=True, tag="binomial"):
    form = BINOMIAL
    means: list[float]

    def get_parameters(self) -> list[list[float]]:
        return [self.means]


class BinomialDistance(Binomial, frozen=True, tag="binomial_distance"):
    form = BINOMIAL_DISTANCE


class Similarity(_Scaled, frozen=True, tag="similarity"):
    form, kind = SIMILARITY, INTERVAL
    lowers: list[float]
    uppers: list[float]

    def get_parameters(self) -> list[list[float]]:
        return [self.lowers, self.uppers]


class Frequency(_Feature, frozen=True, tag="frequency"):
    form, kind = FREQUENCY, CATEGORICAL
    frequencies: dict[str, list[Proportion]]

    def get_parameters(self) -> list[list[float]]:
        return list(self.frequencies.values())


AnyFeature = Gaussian | Binomial | BinomialDistance | Similarity | Frequency


class Prototype(Record, frozen=True):
    label: Label = msgspec.field(name="class")
    weight: NonNegative


class Lamda(Record, frozen=True, tag_field="type", tag="lamda"):
    connective: Literal["geometric", "minmax", "product", "lukasiewicz", "hamacher", "3pi"]
    exigency: Proportion
    prototypes: NonEmptyList[Prototype]
    features: NonEmptyList[AnyFeature]
    class_offsets: list[Annotated[float, msgspec.Meta(le=0)]] | None = None

    def __post_init__(self) -> None:
        check_distinct("features", (feature.name for feature in self.features))
        lists = (values for feature in self.features for values in feature.get_parameters())
        check_lengths(len(self.prototypes), "prototype", lists)
        if len({feature.form for feature in self.features if feature.kind == NUMERIC}) > 1:
            raise InputError("All numbers must have the same membership")
        if len({f.sigmoid is None for f in self.features if isinstance(f, _Scaled)}) > 1:
            raise InputError("Either all numbers and intervals have a sigmoid, or none has")
        check_lengths(len({row.label for row in self.prototypes}), "class", [self.class_offsets])

    @classmethod
    def from_fitted(cls, lamda: Any, schema: Schema, classes: list[Label]) -> Self:
        """Record a fitted LAMDA, without the features that have no effect on it."""
        features = (
            _export_feature(lamda, schema, j)
            for j in np.flatnonzero(lamda.feature_weights_).tolist()
        )
        labels = [classes[code] for code in lamda.prototype_classes_]
        prototypes = list(map(Prototype, labels, lamda.prototype_weights_.tolist()))
        offsets = lamda.class_offsets_.tolist() if lamda.class_offsets_.any() else None
        exigency = float(lamda.exigency)
        return cls(lamda.connective, exigency, prototypes, [f for f in features if f], offsets)

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        """List the features that the model reads, with the kinds that each may have."""
        return [(feature.name, [feature.kind]) for feature in self.features]

    def restore_estimator(self, table: Table, classes: list[Label]) -> Any:
        """Build the fitted estimator for a ``table`` of the features that it reads."""
        sigmoid = self._restore_sigmoid()
        scaling = "minmax" if sigmoid is None else "sigmoid"
        return set_fitted_attributes(
            classification.LAMDA(
                exigency=self.exigency, connective=self.connective, scaling=scaling
            ),
            table,
            classes_=np.array(classes, dtype=object),
            class_offsets_=np.array(self.class_offsets or [0.0] * len(classes)),
            sigmoid_=sigmoid,
            prototypes_=self._restore_prototypes(table.schema),
            prototype_classes_=encode_classes([row.label for row in self.prototypes], classes),
            prototype_weights_=collect_field(self.prototypes, "weight"),
            feature_weights_=collect_field(self.features, "weight"),
        )

    def _restore_sigmoid(self) -> Sigmoid | None:
        curves = [getattr(feature, "sigmoid", None) for feature in self.features]
        pairs = [(curve.median, curve.scale) if curve else (np.nan, np.nan) for curve in curves]
        return Sigmoid(*np.transpose(pairs)) if any(curves) else None

    def _restore_prototypes(self, schema: Schema) -> Prototypes:
        starts, count = compute_level_starts(schema), len(self.prototypes)
        lows, spans = np.full((2, len(schema)), np.nan)
        centers, extents = np.full((2, count, len(schema)), np.nan)
        frequencies = np.empty((count, starts[-1]))
        for j, feature in enumerate(self.features):
            if isinstance(feature, Frequency):
                for column, level in enumerate(schema.levels[j], starts[j]):
                    frequencies[:, column] = feature.frequencies.get(level, np.nan)
            else:
                lows[j], spans[j] = feature.low, feature.span
                centers[:, j], extents[:, j] = (
                    feature.get_parameters()[0],
                    feature.get_parameters()[-1],
                )
        forms = np.array([feature.form for feature in self.features], dtype=np.int8)
        return Prototypes(forms, lows, spans, centers, extents, frequencies, starts)


def _export_feature(lamda: Any, schema: Schema, j: int) -> AnyFeature | None:
    """Record feature ``j``, unless it was constant in training or unobserved in some class."""
    fitted, head = lamda.prototypes_, (schema.names[j], float(lamda.feature_weights_[j]))
    form = fitted.forms[j]
    if form == FREQUENCY:
        columns = fitted.frequencies[:, fitted.level_starts[j] : fitted.level_starts[j + 1]].T
        seen = {
            label_text(level): column.tolist()
            for level, column in zip(schema.levels[j], columns, strict=True)
            if not np.isnan(column).any()
        }
        return Frequency(*head, seen) if seen else None
    if np.isnan(fitted.spans[j]):
        return None
    scaling: dict[str, Any] = {"low": float(fitted.lows[j]), "span": float(fitted.spans[j])}
    if lamda.sigmoid_ is not None:
        scaling["sigmoid"] = SigmoidScaling(*(float(part[j]) for part in lamda.sigmoid_))
    centers, extents = fitted.centers[:, j].tolist(), fitted.extents[:, j].tolist()
    if form in (GAUSSIAN, SIMILARITY):
        return (Gaussian if form == GAUSSIAN else Similarity)(*head, centers, extents, **scaling)
    return (Binomial if form == BINOMIAL else BinomialDistance)(*head, centers, **scaling)
