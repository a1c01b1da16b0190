"""New samples on their way through a signature: what they lack, and which can be called."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from .._names import Note, quote_names
from .._parameters import check_number
from .._table import CATEGORICAL, Schema, Table
from ..exceptions import InputError
from ._document import Document
from ._matching import Identifiers, read_inputs
from ._range_check import check_range, explain_scale_fault, measure_range_distances
from ._shift_check import FILLED, OFF_SCALE, ShiftCheck

_MIN_SAMPLE_COVERAGE = 0.5
# In a smaller batch, an empty column is those samples' missing values, as it is for one alone.
_MIN_SAMPLES_FOR_COLUMN_CHECKS = 10
_SHOWN_MISSING_COUNT = 50
_SPARSE = "too many missing values"


@dataclass(frozen=True)
class Batch:
    """Samples after alignment, with the features that they lack and notes on the matching."""

    document: Document
    samples: pd.Index
    aligned: Table
    min_coverage: float
    missing: list[str]
    notes: list[Note]

    @classmethod
    def from_frame(
        cls, document: Document, X: pd.DataFrame, identifiers: Identifiers, min_coverage: float
    ) -> Self:
        """Match the columns, and refuse a cohort that lacks too many."""
        check_number("min_coverage", min_coverage, low=0, high=1)
        inputs, is_found, messages = read_inputs(document.inputs, X, identifiers)
        if len(inputs) >= _MIN_SAMPLES_FOR_COLUMN_CHECKS:
            is_found &= ~np.isnan(inputs.compute_midpoints()).all(axis=0)
        missing, total = _find_missing_features(document, inputs.schema, is_found)
        is_optional = np.array([source.optional for source in document.inputs])
        lacking = dict.fromkeys(missing + inputs.schema.names[~is_found & ~is_optional].tolist())
        coverage = f"The data has {total - len(missing):,} of the signature's {total:,} features"
        if len(missing) == total or (total - len(missing)) / total < min_coverage:
            raise InputError(
                f"{coverage}, and needs at least {min_coverage:.0%}. It lacks "
                f"{quote_names(lacking)}. It has names such as {quote_names(X.columns, 3)}; a "
                "table of probes and genes (--probe-map; in Python, identifiers) translates names."
            )
        if lacking:
            names = quote_names(lacking, _SHOWN_MISSING_COUNT)
            messages.insert(0, f"{coverage}. The scores do without the missing {names}.")
        aligned = document.apply_alignment(document.prepare_inputs(inputs))
        return cls(document, X.index, aligned, min_coverage, missing, list(map(Note, messages)))

    @cached_property
    def features(self) -> Table:
        """Features that the classifier reads."""
        return self.document.compute_features(self.aligned)

    @cached_property
    def values(self) -> np.ndarray:
        """Values of the features that the training record summarizes."""
        training = self.document.training
        return training.select_values(self.aligned, training.features)

    def check_samples(self) -> tuple[np.ndarray, list[Note]]:
        """Return why each sample gets no call, or "", and all notes. Refuse a faulty batch."""
        coverages = (~np.isnan(self.features.compute_midpoints())).mean(axis=1)
        min_coverage = min(self.min_coverage, _MIN_SAMPLE_COVERAGE)
        is_sparse = (coverages < min_coverage) | (coverages == 0)
        reasons = np.where(is_sparse, _SPARSE, self._check_scale(~is_sparse))
        if is_sparse.all():
            raise InputError(
                f"No sample has values for {min_coverage:.0%} of the signature's features."
            )
        notes = [*self.notes, *self._check_units()]
        for reason in dict.fromkeys(reasons[reasons != ""]):
            samples = tuple(map(str, self.samples[reasons == reason]))
            notes.append(Note(f"No call for {len(samples):,} sample(s) with {reason}.", samples))
        return reasons, notes

    def _check_scale(self, is_usable: np.ndarray) -> np.ndarray:
        training = self.document.training
        if not training.features:
            return np.full(len(self.samples), "", dtype=object)
        is_off_scale, fault = check_range(self.values, training.features)
        reasons = self._build_shift_check(np.ones_like(is_usable)).find_affected_samples()
        reasons[is_off_scale & (reasons == "")] = OFF_SCALE
        if 2 * np.sum((reasons == FILLED) & is_usable) > is_usable.sum():
            raise InputError(
                "Most samples have zeros, or other values, far below the training range, and "
                "their calls depend on them. Leave unmeasured values empty. If they were measured, "
                "the data is on another scale: use --align cohort or --reference."
            )
        if fault is None and (rows := is_usable & ~is_off_scale).any():
            fault = self._build_shift_check(rows).describe_batch_fault()
        if fault is None and 2 * np.sum((reasons != "") & is_usable) > is_usable.sum():
            fault = "removing the difference would change most of the scores"
        if fault is not None:
            raise InputError(
                f"The data is on another scale than the training data: {fault}. "
                f"{explain_scale_fault(self.values, training.features)} Scored as they are, these "
                "samples would get unreliable calls. State their scale with --scale, or bring them "
                "to the training scale with --align cohort (20 samples or more) or --reference; in "
                "Python, Signature.align."
            )
        return reasons

    def _build_shift_check(self, rows: np.ndarray) -> ShiftCheck:
        document, aligned = self.document, self.aligned.take(rows)
        training, schema = document.training, aligned.schema
        indices = pd.Index(schema.names).get_indexer(pd.Index([f.name for f in training.features]))
        original = self.values[rows]

        def score_values(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # Rows other than the batch's own, such as class means, have no widths or categories.
            is_batch = len(values) == len(original)
            base = aligned.values if is_batch else np.full((len(values), schema.n_columns), np.nan)
            radii = np.nan_to_num(base[:, schema.second] - base[:, schema.first])[:, indices] / 2
            table = base.astype(float)
            table[:, schema.first[indices]] = values - radii
            table[:, schema.second[indices]] = values + radii
            scores = document.compute_scores(document.compute_features(Table(table, schema)))
            return scores, self._compute_calls(scores)

        controls = training.select_values(aligned, training.controls)
        alignment_size = np.inf if document.alignment is None else document.alignment.n_samples
        return ShiftCheck(training, original, controls, score_values, alignment_size)

    def _compute_calls(self, scores: np.ndarray) -> np.ndarray:
        """Compute call codes from the genes alone, with any covariates at their training means."""
        document = self.document
        if (model := document.combination) is not None:
            scores = model.predict_from_terms(scores, None)
        return document.decision.compute_calls(scores, document.classes)

    def _check_units(self) -> list[Note]:
        """Name the features whose medians lie far outside the training range."""
        rows = self.document.training.features
        if len(self.samples) < _MIN_SAMPLES_FOR_COLUMN_CHECKS or not rows:
            return []
        distances = measure_range_distances(pd.DataFrame(self.values).median().to_numpy(), rows)
        names = quote_names(
            row.name for row, d in zip(rows, distances.filled(0), strict=True) if d > 1
        )
        text = f"Most values of {names} are far outside training's. Check the units."
        return [Note(text)] if names else []


def _find_missing_features(
    document: Document, inputs: Schema, is_found: np.ndarray
) -> tuple[list[str], int]:
    """Find the classifier's features that these inputs cannot give, and count all features."""
    # Every step takes a number of 1, and every category has a code 0.
    values = np.where(is_found, inputs.kinds != CATEGORICAL, np.nan)
    placeholder = Table(values[None, inputs.column_features], inputs)
    features = document.compute_features(
        document.apply_alignment(document.prepare_inputs(placeholder))
    )
    return features.schema.names[np.isnan(features.compute_midpoints()[0])].tolist(), len(
        features.schema
    )
