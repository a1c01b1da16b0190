"""Records of the fitted transformers. A step lists what it changes; the rest passes through."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from .. import preprocessing
from .._base.records import (
    MEASURED,
    NonEmptyList,
    NonNegative,
    Positive,
    Record,
    check_distinct,
    check_lengths,
    collect_field,
    select_features,
    set_fitted_attributes,
)
from .._fuzzy.levels import LEVELS
from .._names import label_text
from .._table import CATEGORICAL, NUMERIC, Schema, Table
from ..exceptions import InputError

_MARKER_COUNT = 100


class Step(Record, frozen=True, tag_field="step"):
    """Fitted transformer, reduced to the features that a signature needs from it."""

    @property
    def is_preparation(self) -> bool:
        """Whether the step belongs to measuring a gene, and so precedes any alignment."""
        return False

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        """List the features that the step reads, with the kinds that each may have."""
        raise NotImplementedError

    def list_outputs(self) -> list[str]:
        """List the features that the step writes."""
        return [name for name, _ in self.list_inputs()]

    def list_optional_inputs(self) -> list[str]:
        """List the inputs that the step can do without."""
        return []

    def transform(self, table: Table) -> Table:
        """Compute the outputs from a table of the inputs."""
        raise NotImplementedError

    def transform_table(self, table: Table) -> Table:
        """Replace the step's inputs in ``table`` by its outputs."""
        return self._replace_inputs(
            table, self.transform(select_features(table, self.list_inputs()))
        )

    def _replace_inputs(self, table: Table, outputs: Table) -> Table:
        check_distinct("features of a step", self.list_outputs())
        replaced = {name for name, _ in self.list_inputs()}.union(self.list_outputs())
        rest = [j for j, name in enumerate(table.schema.names) if name not in replaced]
        return _concatenate_columns(outputs, table.select_features(rest))


class PreparationStep(Step, frozen=True):
    """Step that precedes any alignment."""

    @property
    def is_preparation(self) -> bool:
        """Always true."""
        return True


class Gene(Record, frozen=True):
    name: str
    probes: NonEmptyList[str]


class ProbeMean(PreparationStep, frozen=True, tag="probe_mean"):
    genes: NonEmptyList[Gene]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        probes = schema.names[step.probe_indices_]
        genes = [
            Gene(name, probes[step.probe_genes_ == position].tolist())
            for position, name in enumerate(step.get_output_names(schema))
            if name in required
        ]
        return cls([gene for gene in genes if gene.probes != [gene.name]])

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(probe, [NUMERIC]) for gene in self.genes for probe in gene.probes]

    def list_outputs(self) -> list[str]:
        return [gene.name for gene in self.genes]

    def transform(self, table: Table) -> Table:
        sizes = [len(gene.probes) for gene in self.genes]
        return set_fitted_attributes(
            preprocessing.ProbeCollapser(),
            table,
            genes_=np.array(self.list_outputs(), dtype=object),
            probe_indices_=np.arange(sum(sizes)),
            probe_genes_=np.repeat(np.arange(len(sizes)), sizes),
        ).transform(table)


class Reference(Record, frozen=True):
    name: str
    mean: float


class ReferenceGenes(PreparationStep, frozen=True, tag="reference_genes"):
    references: NonEmptyList[Reference]
    features: NonEmptyList[str]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        names, means = schema.names[step.reference_indices_], step.reference_means_.tolist()
        references = list(map(Reference, names, means))
        return cls(references, schema.names[_find_measured(schema, required)].tolist())

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        shifted: list[tuple[str, Collection[int]]] = [(name, MEASURED) for name in self.features]
        return shifted + [(reference.name, [NUMERIC]) for reference in self.references]

    def list_outputs(self) -> list[str]:
        return self.features

    def transform(self, table: Table) -> Table:
        shifted, references = np.split(np.arange(len(table.schema)), [len(self.features)])
        normalizer = set_fitted_attributes(
            preprocessing.ReferenceGeneNormalizer(),
            table,
            reference_indices_=references,
            reference_means_=collect_field(self.references, "mean"),
        )
        return normalizer.transform(table).select_features(shifted)


class SignedLog(Step, frozen=True, tag="signed_log"):
    log: bool
    baseline: float
    positive_scale: Positive
    negative_scale: Positive
    features: NonEmptyList[str]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        names = schema.names[_find_measured(schema, required)].tolist()
        scales = step.positive_scale_, step.negative_scale_
        return cls(bool(step.log), step.baseline_, *scales, names)

    @property
    def is_preparation(self) -> bool:
        return self.log

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(name, MEASURED) for name in self.features]

    def transform(self, table: Table) -> Table:
        return set_fitted_attributes(
            preprocessing.SignedLogNormalizer(log=self.log),
            table,
            baseline_=self.baseline,
            positive_scale_=self.positive_scale,
            negative_scale_=self.negative_scale,
        ).transform(table)


class Range(Record, frozen=True):
    name: str
    low: float
    span: Positive


class UnitScale(Step, frozen=True, tag="unit_scale"):
    clip: bool
    features: NonEmptyList[Range]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        ranges = [
            Range(schema.names[j], float(step.lows_[j]), float(step.spans_[j]))
            for j in _find_measured(schema, required)
        ]
        return cls(bool(step.clip), ranges)

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(feature.name, MEASURED) for feature in self.features]

    def transform(self, table: Table) -> Table:
        lows, spans = collect_field(self.features, "low"), collect_field(self.features, "span")
        scaler = preprocessing.IntervalScaler(clip=self.clip)
        return set_fitted_attributes(scaler, table, lows_=lows, spans_=spans).transform(table)


class Noise(Record, frozen=True):
    name: str
    sd: NonNegative
    key: str | None = None


class IntervalWidening(Step, frozen=True, tag="interval_noise"):
    width: Literal["expected", "random"]
    features: NonEmptyList[Noise]
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] | None = None

    def __post_init__(self) -> None:
        if (self.seed is None) != (self.width == "expected"):
            raise InputError("A random width has a seed, and an expected one has none")

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        random = step.width == "random"
        # The draws depend on the names that the step saw: after an array, x0, x1...
        keys = step.schema_.names if random else schema.names
        features = [
            Noise(
                schema.names[j],
                float(step.noise_scales_[j]),
                None if keys[j] == schema.names[j] else keys[j],
            )
            for j in _find_measured(schema, required)
            if schema.kinds[j] == NUMERIC
        ]
        return cls(step.width, features, step.seed_ if random else None)

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(feature.name, [NUMERIC]) for feature in self.features]

    def transform(self, table: Table) -> Table:
        keyed = _rename_features(table, [feature.key or feature.name for feature in self.features])
        noise = set_fitted_attributes(
            preprocessing.IntervalNoise(width=self.width),
            keyed,
            noise_scales_=collect_field(self.features, "sd"),
            seed_=self.seed,
        )
        return _rename_features(noise.transform(keyed), self.list_outputs())


class Centers(Record, frozen=True):
    name: str
    low: float
    medium: float
    high: float

    def __post_init__(self) -> None:
        if self.low > self.medium or self.medium > self.high:
            raise InputError("The centres low, medium and high must be in that order")


class ThreeLevels(Step, frozen=True, tag="three_levels"):
    output: Literal["levels", "labels", "memberships"]
    features: NonEmptyList[Centers]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        sources = {n for n in schema.names if required.intersection(_name_levels(n, step.output))}
        features = [
            Centers(schema.names[j], *step.centers_[:, j].tolist())
            for j in _find_measured(schema, sources)
        ]
        return cls(step.output, features)

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(feature.name, MEASURED) for feature in self.features]

    def list_outputs(self) -> list[str]:
        return [
            name for feature in self.features for name in _name_levels(feature.name, self.output)
        ]

    def transform(self, table: Table) -> Table:
        centers = np.array([collect_field(self.features, level) for level in LEVELS])
        discretizer = preprocessing.FuzzyDiscretizer(output=self.output)
        return set_fitted_attributes(discretizer, table, centers_=centers).transform(table)


class ScaleConversion(PreparationStep, frozen=True, tag="scale_conversion"):
    scale: Literal["linear", "ct"]
    features: NonEmptyList[str]

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        return cls(step.scale, schema.names[_find_measured(schema, required)].tolist())

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(name, MEASURED) for name in self.features]

    def transform(self, table: Table) -> Table:
        converter = preprocessing.ScaleConverter(self.scale)
        return set_fitted_attributes(converter, table).transform(table)


class CountNormalization(ReferenceGenes, frozen=True, tag="count_normalization"):
    """Median of ratios; a reference's ``mean`` is that of its natural logarithm."""

    pseudocount: Positive

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        names, means = schema.names[step.reference_indices_], step.reference_log_means_.tolist()
        features = schema.names[_find_measured(schema, required)].tolist()
        return cls(list(map(Reference, names, means)), features, float(step.pseudocount))

    def transform(self, table: Table) -> Table:
        features, references = np.split(np.arange(len(table.schema)), [len(self.features)])
        normalizer = set_fitted_attributes(
            preprocessing.CountNormalizer(pseudocount=self.pseudocount),
            table,
            reference_indices_=references,
            reference_log_means_=collect_field(self.references, "mean"),
        )
        return normalizer.transform(table).select_features(features)


class Offsets(Record, frozen=True):
    name: str
    offsets: list[float]


class Marker(Offsets, frozen=True):
    mean: float
    sd: Positive


class StratumCentering(PreparationStep, frozen=True, tag="stratum_centering"):
    """Offsets of each training stratum, for a sample whose ``markers`` match that stratum.

    Any other sample is left unchanged. Labels are not matched, since another cohort's "batch 1"
    is a different batch.
    """

    column: str
    strata: NonEmptyList[str]
    features: NonEmptyList[Offsets]
    markers: list[Marker]

    def __post_init__(self) -> None:
        rows = (row.offsets for row in (*self.features, *self.markers))
        check_lengths(len(self.strata), "stratum", rows)

    @classmethod
    def from_fitted(cls, step: Any, schema: Schema, required: set[str]) -> Self:
        names, offsets = schema.names, step.offsets_[:, schema.first].T
        means, sds = step.means_[schema.first], step.sds_[schema.first]
        features = [
            Offsets(names[j], offsets[j].tolist()) for j in _find_measured(schema, required)
        ]
        # Evenly spaced genes, because those with the largest offsets may follow the outcome.
        usable = np.flatnonzero((schema.kinds == NUMERIC) & (sds > 1e-6 * np.abs(means)))
        stride = len(usable) // _MARKER_COUNT
        chosen = usable[::stride] if stride else usable[:0]
        markers = [Marker(names[j], offsets[j].tolist(), means[j], sds[j]) for j in chosen]
        strata = list(map(label_text, schema.levels[step.stratum_index_]))
        return cls(step.column, strata, features, markers[:_MARKER_COUNT])

    def list_inputs(self) -> list[tuple[str, Collection[int]]]:
        return [(row.name, MEASURED) for row in (*self.features, *self.markers)]

    def list_outputs(self) -> list[str]:
        return [feature.name for feature in self.features]

    def list_optional_inputs(self) -> list[str]:
        return [marker.name for marker in self.markers]

    def transform_table(self, table: Table) -> Table:
        inputs = select_features(table, self.list_inputs())
        features, markers = np.split(np.arange(len(inputs.schema)), [len(self.features)])
        if self.column in table.schema.names:  # Only the training table, during export, has it.
            codes = select_features(table, [(self.column, [CATEGORICAL])]).values[:, 0]
            codes = np.nan_to_num(codes, nan=-1).astype(np.intp)
        else:
            codes = self._match_strata(inputs.select_features(markers).compute_midpoints())
        outputs = inputs.select_features(features)
        offsets = np.vstack([collect_field(self.features, "offsets").T, np.zeros(len(features))])
        centered = outputs.values - offsets[:, outputs.schema.column_features][codes]
        return self._replace_inputs(table, outputs.with_values(centered))

    def _match_strata(self, values: np.ndarray) -> np.ndarray:
        """Find each sample's most likely stratum, or -1 if none fits better than no offset."""
        if not self.markers:
            return np.full(len(values), -1)
        sds = collect_field(self.markers, "sd")
        deviations = (values - collect_field(self.markers, "mean")) / sds
        offsets = collect_field(self.markers, "offsets") / sds[:, None]
        # Reduction of the squared distance to the training means by each stratum's offsets.
        gains = 2 * np.nan_to_num(deviations) @ offsets - ~np.isnan(deviations) @ offsets**2
        return np.where(gains.max(axis=1) > 0, gains.argmax(axis=1), -1)


TransformerState = (
    ProbeMean
    | ReferenceGenes
    | SignedLog
    | UnitScale
    | IntervalWidening
    | ThreeLevels
    | ScaleConversion
    | CountNormalization
    | StratumCentering
)


def _name_levels(name: str, output: str) -> list[str]:
    return [f"{name}_{level}" for level in LEVELS] if output == "memberships" else [name]


def _find_measured(schema: Schema, required: set[str]) -> list[int]:
    """Find the indices of the required numbers and intervals."""
    measured = schema.kinds != CATEGORICAL
    return [j for j, name in enumerate(schema.names) if name in required and measured[j]]


def _rename_features(table: Table, names: list[str]) -> Table:
    schema = replace(table.schema, given_names=np.array(names, dtype=object))
    return table.with_values(table.values, schema)


def _concatenate_columns(left: Table, right: Table) -> Table:
    first, second = left.schema, right.schema
    levels = first.levels | {len(first) + j: known for j, known in second.levels.items()}
    kinds, names = np.r_[first.kinds, second.kinds], np.r_[first.names, second.names]
    values = np.hstack([left.values, right.values])
    return left.with_values(values, Schema.from_kinds(kinds, names, levels))
