"""Fitted models that are saved as plain JSON, and score other cohorts."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd

from .. import io
from .._base.decision import AnyDecisionRule, Cutoffs, ThresholdRule
from .._base.records import Label, collect_field
from .._base.risk_model import RiskModel
from .._names import Note, find_name, label_text, match_names, quote_names
from .._parameters import check_option
from .._table.labels import check_same_samples
from ..exceptions import InputError
from ..preprocessing import StratumCentering
from ._alignment import Alignment
from ._batch import Batch
from ._document import Document, build_input_schema, decode_document, encode_document
from ._explanation import explain_sample
from ._matching import Identifiers, as_frame, list_possible_columns
from ._platform import adapt_to_platform, convert_input_scale, get_input_scale
from ._shift_check import FILLED, OFF_SCALE

MIN_COVERAGE = 0.7
MAX_BYTES = 100_000_000
_MEAN_TOLERANCE = 1e-3


class CohortWarning(UserWarning):
    """Some features or samples of a new cohort could not be used."""


@dataclass(frozen=True, repr=False)
class Signature:
    """Fitted model, reduced to the features that it uses.

    Make one with `from_estimator` or `load`. It holds numbers and names only: no code, and no
    sample's name or profile.

    Examples
    --------
    >>> from sklearn_fuzzy import SignatureCV, datasets
    >>> from sklearn_fuzzy.signature import Signature
    >>> cohort = datasets.make_cohort(60, 100)
    >>> X, y = cohort.expression, cohort.clinical["grade"] == 3
    >>> signature = Signature.from_estimator(SignatureCV(sizes=[5]).fit(X, y), X, y)
    >>> signature.predict(X[signature.columns]).columns.tolist()
    ['sample', 'score', 'call', 'equivocal', 'probability', 'note']
    """

    _document: Document

    @classmethod
    def from_estimator(
        cls,
        model: Any,
        X: Any,
        y: Any,
        *,
        pos_label: Any = None,
        class_names: Mapping[Any, Label] | None = None,
        threshold: float | None = None,
        zone: tuple[float, float] | None = None,
        error_rate: float | None = None,
        horizon: float | None = None,
        rule: AnyDecisionRule | None = None,
        scale: str | None = None,
        provenance: Mapping[str, Any] | None = None,
    ) -> Self:
        """Record a fitted model.

        Parameters
        ----------
        model : fitted estimator
            `LAMDA`, `SurvivalLAMDA`, `ANFISClassifier` or `NeuroFuzzyClassifier`, alone or in any
            nesting of pipelines, searches and this package's cut-off classifiers. The earlier
            steps may be samplers, selectors and this package's transformers.
        X, y
            The training data, of which a few statistics a feature are kept. An array's features
            are named ``x0``, ``x1``...
        pos_label : label, optional
            The class that the score refers to, of two. By default the model's, or the second.
        class_names : mapping, optional
            Other names for the labels of ``y``.
        threshold : float, optional
            The lowest score of a positive call. By default the model's, or 0.5.
        zone : (float, float), optional
            The equivocal scores. By default the model's, or within 0.02 of the threshold.
        error_rate : float, optional
            The rate of confident wrong calls that ``zone`` was learnt for.
        horizon : float, optional
            For survival, the time of the predicted risk; by default about the median follow-up.
        rule : object, optional
            A study's decision rule with its calibration, in place of the model's own.
        scale : {"log", "linear", "counts", "ct"}, optional
            The scale of ``X``; by default what the model's first step converts from.
        provenance : mapping, optional
            Any plain JSON that says where the signature comes from.

        Returns
        -------
        Signature

        Raises
        ------
        ValueError
            If a step cannot be saved.
        """
        from ._export import ExportOptions, export_model

        options = ExportOptions(
            pos_label,
            class_names or {},
            threshold,
            zone,
            error_rate,
            horizon,
            rule,
            scale,
            provenance or {},
        )
        return cls(export_model(model, X, y, options))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read and check a file from `save`, or a study's ``signature.json``.

        Raises
        ------
        ValueError
            If it is no valid signature, or is in a newer format.
        """
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise InputError(
                    f"This is too large for a signature: the limit is {MAX_BYTES:,} bytes."
                )
            return cls(decode_document(Path(path).read_text(encoding="utf-8-sig")))
        except UnicodeDecodeError:
            raise InputError(
                f"{path}: This is not a signature file, which is UTF-8 text."
            ) from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file, whole or not at all."""
        io.write_text(path, self.to_json())

    def to_json(self) -> str:
        """Encode the text of the file."""
        return encode_document(self._document)

    def with_covariates(self, model: RiskModel, rule: AnyDecisionRule) -> Self:
        """Combine the score with covariates by ``model``, and call its output by ``rule``."""
        return type(self)(self._document.replace_fields(combination=model, decision=rule))

    @property
    def task(self) -> str:
        """Kind of target: "binary", "multiclass" or "survival"."""
        return self._document.decision.task

    @property
    def features(self) -> list[str]:
        """Names of the features that the classifier reads."""
        return [name for name, _ in self._document.classifier.list_inputs()]

    @property
    def covariate_names(self) -> list[str]:
        """Names of the clinical columns that a combined model also needs."""
        combination = self._document.combination
        return [] if combination is None else combination.covariate_names

    @property
    def columns(self) -> list[str]:
        """Columns that a cohort should have: the features or their probes, and any references."""
        required = [source for source in self._document.inputs if not source.optional]
        return build_input_schema(required).columns.tolist() + self.covariate_names

    @property
    def control_columns(self) -> list[str]:
        """Further genes that sharpen the scale check, if a cohort has them."""
        return [source.name for source in self._document.inputs if source.optional]

    def possible_columns(self, identifiers: Identifiers = None) -> list[str]:
        """List `columns`, `control_columns`, and the other names that a cohort may give them."""
        return list_possible_columns(self._document.inputs, identifiers) + self.covariate_names

    @property
    def classes(self) -> list[Label]:
        """Class labels in the order of `predict_proba`, or the risk groups."""
        return list(self._document.classes)

    @property
    def pos_label(self) -> Label | None:
        """Class or risk group that the score refers to; None with more than two classes."""
        decision = self._document.decision
        if isinstance(decision, ThresholdRule):
            return decision.positive
        return self.classes[1] if self.task == "survival" else None

    @property
    def rule(self) -> Cutoffs:
        """Named tuple of the ``threshold``, and the ``low`` and ``high`` end of the zone."""
        if (cutoffs := self._document.decision.default_cutoffs) is None:
            raise AttributeError("Only a signature of two classes has a threshold.")
        return cutoffs

    @property
    def horizon(self) -> float | None:
        """Time that the probability of a survival signature refers to."""
        model = self._risk_model
        return None if model is None or model.baseline is None else model.baseline.horizon

    @property
    def scale(self) -> str:
        """Scale of the values that the signature expects: "log", "linear", "counts" or "ct"."""
        return get_input_scale(self._document)

    @property
    def provenance(self) -> dict[str, Any]:
        """Description of where the signature comes from."""
        return dict(self._document.provenance)

    @property
    def _risk_model(self) -> RiskModel | None:
        return self._document.combination or self._document.decision.calibration

    def __repr__(self) -> str:
        return f"<Signature of {quote_names(self.features)} for {quote_names(self.classes)}>"

    def predict(
        self,
        X: Any,
        *,
        align: str | None = None,
        identifiers: Identifiers = None,
        min_coverage: float = MIN_COVERAGE,
        scale: str = "auto",
        horizon: float | None = None,
    ) -> pd.DataFrame:
        """Call each sample of a cohort, after checking that the signature fits it.

        Parameters
        ----------
        X : DataFrame
            One row for each sample. Columns are matched by name, and the others are ignored.
        align : {None, "cohort"}, default=None
            ``"cohort"`` is short for ``signature.align(X).predict(X)``. Without it, a sample
            has the same score alone as in any batch.
        identifiers : mapping or Series, optional
            The gene of each probe, if ``X`` and the signature name their features differently.
        min_coverage : float, default=0.7
            The share of `features` that ``X`` must provide.
        scale : {"auto", "log", "linear", "counts", "ct"}, default="auto"
            The scale of ``X``. "auto" means the signature's own `scale`.
        horizon : float, optional
            For survival, the time of the predicted risk; by default `horizon`.

        Returns
        -------
        DataFrame
            One row for each sample: ``sample``, ``score``, ``call``, ``equivocal``, a calibrated
            ``probability`` if the signature has one, and ``note``, which says why a sample has no
            call. More than two classes each add a ``score_`` and a ``probability_`` column.
            ``attrs["notes"]`` has sentences for the reader, and ``attrs["missing"]`` the
            features that ``X`` lacks.

        Raises
        ------
        ValueError
            If too many features are missing, or ``X`` is on another scale than training was.

        Warns
        -----
        CohortWarning
            If features are missing, or some samples get no call.
        """
        check_option("align", align, [None, "cohort"])
        X, document = as_frame(X), self._document
        if align:
            options: dict[str, Any] = {"min_coverage": min_coverage, "scale": scale}
            document = self.align(X, identifiers=identifiers, **options)._document
        batch = Batch.from_frame(convert_input_scale(document, scale), X, identifiers, min_coverage)
        reasons, notes = _check_batch(batch)
        scores, probabilities = self._score_batch(batch, X, horizon)
        is_withheld = reasons != ""
        if probabilities is not None:
            probabilities[is_withheld] = np.nan
        calls = document.decision.tabulate_calls(X.index, scores, document.classes, probabilities)
        if is_withheld.any():
            calls["call"] = np.where(is_withheld, np.array(None), calls["call"].astype(object))
            calls["equivocal"] |= is_withheld
        calls["note"] = reasons
        notes += map(Note, _describe_assumptions(batch.document))
        calls.attrs = {
            "notes": list(map(str, notes)),
            "typed_notes": notes,
            "missing": batch.missing,
        }
        return calls

    def predict_proba(
        self, X: Any, *, identifiers: Identifiers = None, scale: str = "auto"
    ) -> np.ndarray:
        """Compute the scores as samples x `classes`, with NaN for a sample that gets no call.

        ``X`` must provide every one of `features`. The arguments and the checks are those of
        `predict`. A survival signature returns one risk score for each sample.
        """
        X = as_frame(X)
        batch = Batch.from_frame(convert_input_scale(self._document, scale), X, identifiers, 1.0)
        reasons = _check_batch(batch)[0]
        scores = self._score_batch(batch, X, None)[0]
        scores[np.isin(reasons, [OFF_SCALE, FILLED])] = np.nan
        return scores

    def explain(
        self, X: Any, sample: Any, *, identifiers: Identifiers = None, scale: str = "auto"
    ) -> pd.DataFrame:
        """Compute what each feature adds to the log-odds of one sample's score.

        For LAMDA this is `sklearn_fuzzy.LAMDA.explain`. For fuzzy rules it is how far the
        log-odds fall when the feature is left out.

        Parameters
        ----------
        X, identifiers, scale
            As in `predict`.
        sample : str
            The name of a row of ``X``.

        Returns
        -------
        DataFrame
            One row for each feature, the largest ``contribution`` first, with the sample's
            ``value`` and each class's training mean. ``attrs["class"]`` is the class that a
            positive contribution favors: `pos_label`, or the call among more than two.
        """
        X = as_frame(X)
        names = list(map(label_text, X.index))
        index = names.index(find_name(sample, names, "sample"))
        batch = Batch.from_frame(convert_input_scale(self._document, scale), X, identifiers, 0.0)
        if reason := batch.check_samples()[0][index]:
            raise InputError(
                f"The sample {names[index]!r} has no score to explain: it has {reason}."
            )
        scores = batch.document.compute_scores(batch.features.take([index]))
        label = self.classes[scores.argmax()] if self.pos_label is None else self.pos_label
        table = explain_sample(batch.document, batch.aligned.take([index]), label)
        table.attrs["class"] = label
        return table

    def was_trained_on(self, X: Any, *, identifiers: Identifiers = None) -> bool:
        """Test whether ``X`` is the whole of the training data, by its size and its means.

        A signature cannot recognise single patients: `sklearn_fuzzy.io.find_repeats` does that,
        given the training data. The arguments are those of `predict`.
        """
        training = self._document.training
        if len(X) != sum(training.class_sizes):
            return False
        unaligned = msgspec.structs.replace(self._document, alignment=None)
        values = pd.DataFrame(Batch.from_frame(unaligned, as_frame(X), identifiers, 0.0).values)
        shifts = (values.mean() - collect_field(training.features, "mean")).abs()
        is_close = shifts <= _MEAN_TOLERANCE * collect_field(training.features, "sd")
        return bool(shifts.notna().any() and is_close[shifts.notna()].all())

    def align(
        self,
        X: Any,
        y: Any = None,
        *,
        keep: Collection[str] = (),
        identifiers: Identifiers = None,
        min_coverage: float = MIN_COVERAGE,
        scale: str = "auto",
    ) -> Self:
        """Fit the signature to another platform, by each feature's mean and SD there.

        Parameters
        ----------
        X : DataFrame
            Samples from that platform: at least 20, or 10 with labels.
        y : array-like, optional
            Their classes; samples of no class of the signature are left out. Without labels,
            ``X`` is assumed to have a case mix like that of training.
        keep : collection of str, default=()
            Features whose unit is the same everywhere, such as age, to leave as they are.
        identifiers, min_coverage
            As in `predict`.
        scale : {"auto", "log", "linear", "counts", "ct"}, default="auto"
            The scale of ``X``, which the aligned signature then expects. "auto" detects it, but
            never assumes Ct values.

        Returns
        -------
        Signature
            One for that platform, which can be saved, and scores later samples one at a time.
        """
        X = as_frame(X)
        has_references = any(hasattr(step, "references") for step in self._document.preparation)
        if scale == "auto" and (self._document.scale is not None or has_references):
            detected = io.detect_scale(X)
            scale = detected.scale if detected.is_conclusive else scale
        document = adapt_to_platform(self._document, X, scale)
        measured = [feature.name for feature in document.training.features]
        kept = [find_name(name, measured, "numeric feature") for name in keep]
        prepared, codes = Batch.from_frame(document, X, identifiers, min_coverage).aligned, None
        if y is not None:
            check_same_samples(X, y, "y")
            if len(codes := _encode_labels(y, self.classes)) != len(X):
                raise InputError(f"X has {len(X)} samples, but y has {len(codes)} labels.")
            prepared, codes = prepared.take(codes >= 0), codes[codes >= 0]
        alignment = Alignment.fit(document.training, prepared, codes, kept)
        is_normalized = any(hasattr(step, "references") for step in document.preparation)
        if is_normalized and any(line.log for line in alignment.features):
            raise InputError("The values look unlogged. Reference genes need their log2.")
        return type(self)(document.replace_fields(alignment=alignment))

    def _score_batch(
        self, batch: Batch, X: pd.DataFrame, horizon: float | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Compute the scores that the rule reads, and the probabilities if there is a model."""
        scores, model = batch.document.compute_scores(batch.features), self._risk_model
        if model is None:
            return scores, None
        if self._document.combination is None:
            return scores, model.predict_probability(scores, horizon=horizon)
        found = match_names(self.covariate_names, X.columns)
        if missing := [name for name in self.covariate_names if name not in found]:
            raise InputError(
                f"The combined model needs the covariates {quote_names(missing)}. Give them with "
                "--clinical, or use signature.json, which needs the genes alone."
            )
        covariates = io.normalize_missing(X[list(found.values())].set_axis(list(found), axis=1))
        probabilities = model.predict_probability(scores, covariates, horizon)
        return model.predict_scores(scores, covariates), probabilities


def _check_batch(batch: Batch) -> tuple[np.ndarray, list[Note]]:
    reasons, notes = batch.check_samples()
    for note in notes:
        warnings.warn(str(note), CohortWarning, stacklevel=3)
    return reasons, notes


def _encode_labels(y: Any, classes: list[Label]) -> np.ndarray:
    """Find each label's index among the classes, however it is spelled; -1 if it is none."""
    texts, names = list(map(label_text, y)), list(map(label_text, classes))
    spelling = {text: match_names([text], names).get(text) for text in set(texts)}
    codes = {name: code for code, name in enumerate(names)} | {None: -1}
    return np.array([codes[spelling[text]] for text in texts], dtype=np.intp)


def _describe_assumptions(document: Document) -> list[str]:
    notes = [] if document.alignment is None else document.alignment.describe_assumptions()
    notes += [
        f"Training was adjusted for {step.column!r}. A sample that matches a training stratum gets "
        "that stratum's offsets; any other must pass the scale check as it is, or be aligned."
        for step in document.preparation
        if isinstance(step, StratumCentering)
    ]
    if document.decision.error_rates is not None:
        notes.append(
            "The error rate of the equivocal zone holds only for patients and measurements like "
            "those of training."
            if document.alignment is None
            else "No error rate is claimed for the equivocal zone on aligned data."
        )
    return notes
