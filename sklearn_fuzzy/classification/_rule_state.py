"""Signature-file records of the rule classifiers; a rule's lists have one entry per input."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any, Literal, Self

import msgspec
import numpy as np

from .. import classification
from .._base.records import (
    Label,
    NonEmptyList,
    NonNegative,
    Positive,
    Record,
    check_distinct,
    check_lengths,
    collect_field,
    encode_classes,
    set_fitted_attributes,
)
from .._names import label_text
from .._table import CATEGORICAL, INTERVAL, NUMERIC, Schema, Table
from ..exceptions import InputError
from ._rule_base import NO_LEVEL


class RuleInput(Record, frozen=True):
    """Standardized input: a number, one bound of an interval, or the indicator of a category."""

    feature: str
    low: float
    high: float
    mean: float
    scale: Positive
    bound: Literal["lower", "upper"] | None = None
    category: str | None = None

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise InputError("low must not be above high")

    @property
    def kind(self) -> int:
        """Kind of the feature that the input comes from."""
        if self.category is not None:
            return CATEGORICAL
        return NUMERIC if self.bound is None else INTERVAL


class _Rules(Record, frozen=True, tag_field="type"):
    inputs: NonEmptyList[RuleInput]

    def __post_init__(self) -> None:
        check_distinct("features, or stand apart,", (name for name, _ in self.list_inputs()))

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        """List the required features, each with its allowed kinds."""
        runs = groupby((source.feature, source.kind) for source in self.inputs)
        return [(name, [kind]) for (name, kind), _ in runs]

    def _restore_estimator(
        self,
        estimator: Any,
        table: Table,
        classes: list[Label],
        rules: Sequence[Record],
        **attributes: Any,
    ) -> Any:
        indices = {name: j for j, name in enumerate(table.schema.names)}
        locations = (
            _locate_input(source, table.schema, indices[source.feature]) for source in self.inputs
        )
        columns, levels = np.array(list(locations)).T
        return set_fitted_attributes(
            estimator,
            table,
            classes_=np.array(classes, dtype=object),
            input_columns_=columns,
            input_levels_=levels,
            input_range_=np.array([collect_field(self.inputs, end) for end in ("low", "high")]),
            input_mean_=collect_field(self.inputs, "mean"),
            input_scale_=collect_field(self.inputs, "scale"),
            centers_=collect_field(rules, "centers"),
            widths_=collect_field(rules, "widths"),
            **attributes,
        )


class Output(Record, frozen=True):
    label: Label = msgspec.field(name="class")
    constant: float
    slopes: list[float]


class SugenoRule(Record, frozen=True):
    centers: list[float]
    widths: list[Positive]
    outputs: NonEmptyList[Output]
    bell_exponents: list[Positive] | None = None


class Anfis(_Rules, frozen=True, tag="anfis"):
    rules: NonEmptyList[SugenoRule]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len({rule.bell_exponents is None for rule in self.rules}) > 1:
            raise InputError("Either every rule has bell_exponents, or none has")
        for rule in self.rules:
            slopes = (output.slopes for output in rule.outputs)
            lists = rule.centers, rule.widths, rule.bell_exponents, *slopes
            check_lengths(len(self.inputs), "input", lists)
            check_distinct("classes of a rule", (output.label for output in rule.outputs))

    @classmethod
    def from_fitted(cls, anfis: Any, schema: Schema, classes: list[Label]) -> Self:
        """Record a fitted ANFISClassifier."""
        inputs, rules = _export_inputs(anfis, schema), []
        for r, terms in enumerate(anfis.consequents_):
            outputs = [
                Output(label, constant, slopes or [0.0] * len(inputs))
                for label, (constant, *slopes) in zip(classes, terms.T.tolist(), strict=True)
            ]
            exponents = None if anfis.slopes_ is None else anfis.slopes_[r].tolist()
            premise = anfis.centers_[r].tolist(), anfis.widths_[r].tolist()
            rules.append(SugenoRule(*premise, outputs, exponents))
        return cls(inputs, rules)

    def restore_estimator(self, table: Table, classes: list[Label]) -> Any:
        """Rebuild the fitted estimator for a table of the features in `list_inputs`."""
        consequents = np.empty((len(self.rules), 1 + len(self.inputs), len(classes)))
        for terms, rule in zip(consequents, self.rules, strict=True):
            codes = encode_classes([output.label for output in rule.outputs], classes)
            terms.T[codes] = [[output.constant, *output.slopes] for output in rule.outputs]
        is_bell = self.rules[0].bell_exponents is not None
        return self._restore_estimator(
            classification.ANFISClassifier(),
            table,
            classes,
            self.rules,
            slopes_=collect_field(self.rules, "bell_exponents") if is_bell else None,
            consequents_=consequents,
        )


class ClassRule(Record, frozen=True):
    label: Label = msgspec.field(name="class")
    weight: NonNegative
    centers: list[float]
    widths: list[Positive]
    hedges: list[Positive]


class NeuroFuzzy(_Rules, frozen=True, tag="neuro_fuzzy"):
    rules: NonEmptyList[ClassRule]

    def __post_init__(self) -> None:
        super().__post_init__()
        for rule in self.rules:
            check_lengths(len(self.inputs), "input", (rule.centers, rule.widths, rule.hedges))

    @classmethod
    def from_fitted(cls, fitted: Any, schema: Schema, classes: list[Label]) -> Self:
        """Record a fitted NeuroFuzzyClassifier."""
        parts = fitted.rule_weights_, fitted.centers_, fitted.widths_, fitted.hedges_
        labels = [classes[code] for code in fitted.rule_classes_]
        rules = map(ClassRule, labels, *(part.tolist() for part in parts))
        return cls(_export_inputs(fitted, schema), list(rules))

    def restore_estimator(self, table: Table, classes: list[Label]) -> Any:
        """Rebuild the fitted estimator for a table of the features in `list_inputs`."""
        return self._restore_estimator(
            classification.NeuroFuzzyClassifier(),
            table,
            classes,
            self.rules,
            hedges_=collect_field(self.rules, "hedges"),
            rule_weights_=collect_field(self.rules, "weight"),
            rule_classes_=encode_classes([rule.label for rule in self.rules], classes),
        )


def _export_inputs(fitted: Any, schema: Schema) -> list[RuleInput]:
    features, inputs = schema.column_features, []
    numbers = np.array([*fitted.input_range_, fitted.input_mean_, fitted.input_scale_]).T.tolist()
    for column, level, (low, high, mean, scale) in zip(
        fitted.input_columns_, fitted.input_levels_, numbers, strict=True
    ):
        j = features[column]
        bound: Literal["lower", "upper"] | None = None
        if schema.kinds[j] == INTERVAL:
            bound = "lower" if column == schema.first[j] else "upper"
        category = None if level == NO_LEVEL else label_text(schema.levels[j][level])
        inputs.append(RuleInput(schema.names[j], low, high, mean, scale, bound, category))
    return inputs


def _locate_input(source: RuleInput, schema: Schema, feature: int) -> tuple[int, int]:
    """Return the table column and the level code of an input."""
    column = (schema.second if source.bound == "upper" else schema.first)[feature]
    if source.category is None:
        return column, NO_LEVEL
    levels = schema.levels[feature].tolist()
    if source.category not in levels:
        raise InputError(f"{source.feature!r} has no category {source.category!r}")
    return column, levels.index(source.category)
