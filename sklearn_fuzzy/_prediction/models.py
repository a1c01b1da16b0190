"""Saved signatures and tables of weights, behind one interface."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .. import io
from .._cohorts import DAYS_PER_UNIT, KnownSamples, load_training_samples
from .._names import Note
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError
from ..signature import CohortWarning, Signature
from .weight_table import WeightTable


class Predictions(NamedTuple):
    """Output of a model; the fields are as in `ScoredSamples` and `ScoredCohort`."""

    calls: pd.DataFrame
    scores: np.ndarray
    probabilities: np.ndarray | None
    missing: list[str]
    notes: list[Note]


class Model(ABC):
    """Fixed rule that scores the samples of a cohort."""

    weight_column: str | None = None

    @property
    @abstractmethod
    def task(self) -> str:
        """Kind of the model: "binary", "multiclass", "survival" or "linear"."""

    @property
    @abstractmethod
    def features(self) -> list[str]:
        """Names of the features that the score depends on."""

    @property
    @abstractmethod
    def call_names(self) -> tuple[str, ...]:
        """Possible calls; of two, the positive or high-risk one is last."""

    @abstractmethod
    def list_columns(self, identifiers: Any) -> list[str]:
        """List the names under which a cohort may provide the features."""

    @abstractmethod
    def predict(
        self, X: pd.DataFrame, identifiers: Any, settings: PredictionSettings
    ) -> Predictions:
        """Score and call the rows of ``X``."""


@dataclass(frozen=True, eq=False)
class TrainedModel(Model):
    """Signature with the file that it came from, and its training samples if they are known."""

    signature: Signature
    file: Path | None = None
    training: KnownSamples | None = None

    @classmethod
    def load(cls, source: Signature | str | PathLike[str]) -> Self:
        """Read a signature file, or wrap a signature."""
        if isinstance(source, Signature):
            return cls(source)
        return cls(Signature.load(source), Path(source))

    def with_training_samples(self) -> Self:
        """Read the training samples through the ``training.json`` beside the file."""
        if self.file is None:
            return self
        return type(self)(
            self.signature, self.file, load_training_samples(self.signature, self.file)
        )

    @property
    def task(self) -> str:
        """Kind of the signature's target."""
        return self.signature.task

    @property
    def features(self) -> list[str]:
        """Names of the features that the score depends on."""
        return self.signature.features

    @property
    def call_names(self) -> tuple[str, ...]:
        """Possible calls; of two, the positive or high-risk one is last."""
        classes = sorted(self.signature.classes, key=lambda name: name == self.signature.pos_label)
        return tuple(map(io.label_text, classes))

    def list_columns(self, identifiers: Any) -> list[str]:
        """List the names under which a cohort may provide the features."""
        return self.signature.possible_columns(identifiers)

    def get_study_option(self, name: str) -> str | None:
        """Return an option of the study that made the signature, if it is recorded as text."""
        settings = self.signature.provenance.get("settings")
        value = settings.get(name) if isinstance(settings, dict) else None
        return value if isinstance(value, str) else None

    def convert_horizon(self, settings: PredictionSettings) -> tuple[float | None, float | None]:
        """Return the horizon in the cohort's unit of time, and in that of the study."""
        units = self.get_study_option("time_unit"), settings.time_unit
        factor = 1.0
        if all(unit in DAYS_PER_UNIT for unit in units):
            factor = DAYS_PER_UNIT[str(units[0])] / DAYS_PER_UNIT[str(units[1])]
        if settings.horizon is not None:
            return settings.horizon, settings.horizon / factor
        horizon = self.signature.horizon
        return None if horizon is None else horizon * factor, horizon

    def predict(
        self, X: pd.DataFrame, identifiers: Any, settings: PredictionSettings
    ) -> Predictions:
        """Score and call the rows of ``X``, after the signature's checks of coverage and scale."""
        horizon = self.convert_horizon(settings)[1] if self.task == "survival" else None
        with warnings.catch_warnings(action="ignore", category=CohortWarning):
            calls = self.signature.predict(
                X,
                identifiers=identifiers,
                min_coverage=settings.min_coverage,
                scale=settings.scale,
                horizon=horizon,
            )

        def read_columns(prefix: str) -> np.ndarray | None:
            names = [f"{prefix}_{name}" for name in self.call_names]
            if self.task == "multiclass":
                return calls[names].to_numpy(float) if names[0] in calls else None
            return calls[prefix].to_numpy(float) if prefix in calls else None

        scores, probabilities = read_columns("score"), read_columns("probability")
        assert scores is not None
        if probabilities is not None and np.isnan(probabilities).all():
            probabilities = None
        return Predictions(
            calls, scores, probabilities, calls.attrs["missing"], calls.attrs["typed_notes"]
        )


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """Table of weights. It has no threshold of its own, so it is cut at the cohort's median."""

    table: WeightTable

    task = "linear"
    call_names = ("low score", "high score")

    @property
    def weight_column(self) -> str:  # type: ignore[override]
        """Heading of the column that gave the weights."""
        return self.table.weight_column

    @property
    def features(self) -> list[str]:
        """First name of each gene."""
        return self.table.features

    def list_columns(self, identifiers: Any) -> list[str]:
        """List the names under which a cohort may provide the genes."""
        return self.table.possible_columns(identifiers)

    def predict(
        self, X: pd.DataFrame, identifiers: Any, settings: PredictionSettings
    ) -> Predictions:
        """Compute the weighted sums, on log expression."""
        scores, missing, notes = self.table.compute_scores(X, identifiers, settings)
        is_high = scores > np.nanmedian(scores)
        calls = pd.DataFrame({"sample": X.index, "score": scores, "equivocal": False})
        calls.insert(2, "call", np.array(self.call_names, dtype=object)[is_high.astype(int)])
        calls["call"] = calls["call"].where(~np.isnan(scores))
        return Predictions(calls, scores, None, missing, notes)


def load_models(sources: Any) -> dict[str, Model]:
    """Load one signature, a sequence of them, or a mapping from names to signatures."""
    if not isinstance(sources, Mapping):
        is_several = isinstance(sources, Sequence) and not isinstance(sources, str)
        sources = list(sources) if is_several else [sources]
        sources = dict(zip(_name_sources(sources), sources, strict=True))
    if not sources:
        raise InputError("Give at least one signature.")
    return {str(name): _load_model(source) for name, source in sources.items()}


def _load_model(source: Any) -> Model:
    is_json = isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".json"
    if is_json or isinstance(source, Signature):
        return TrainedModel.load(source).with_training_samples()
    return LinearModel(WeightTable.read_file(source))


def _name_sources(sources: list[Any]) -> list[str]:
    """Name each file by its stem, with its directory and then a number if that is ambiguous."""
    paths = [Path(s if isinstance(s, str | PathLike) else "signature") for s in sources]
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    names = [
        f"{path.parent.name}/{stem}" if stems.count(stem) > 1 and path.parent.name else stem
        for path, stem in zip(paths, stems, strict=True)
    ]
    counts = Counter(names)
    return [f"{n} ({i})" if counts[n] > 1 else n for i, n in enumerate(names, start=1)]
