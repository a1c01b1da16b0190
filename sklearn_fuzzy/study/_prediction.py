"""Apply a signature to one cohort."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._cohorts import Source
from .._names import Note, find_name
from .._prediction.models import TrainedModel
from .._prediction.scoring import load_cohort, score_cohort
from .._reporting import prediction_text
from .._reporting.files import (
    check_no_input_overwrite,
    check_writable,
    convert_to_json_types,
    format_json,
    write_files_atomically,
)
from .._reporting.text import RESEARCH_NOTICE, wrap_paragraphs
from .._settings.prediction import PredictionSettings
from ..exceptions import InputError
from ..signature import Signature

if TYPE_CHECKING:
    from .._prediction.assessment import Assessment

_COMPANION_SUFFIXES = ("report.html", "results.json", "explanation.csv", "explanation.html")


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """Result of `run_prediction`.

    Attributes
    ----------
    calls : DataFrame
        One row for each sample, as from `sklearn_fuzzy.signature.Signature.predict`.
    typed_notes : list
        The `notes`, each with its ``text`` apart from its ``samples``.
    signature : Signature
        Signature that was applied: after an alignment, the aligned one.
    explanations : dict of str to DataFrame
        Contributions of the features, for each sample that was asked for.
    validation : object or None
        Given classes or follow-up, the typed ``results`` and the ``samples`` they come from.
    input_files : tuple of Path
        Files that were read, which `save` refuses to replace.
    """

    calls: pd.DataFrame
    typed_notes: list[Note]
    signature: Signature
    explanations: dict[str, pd.DataFrame]
    validation: "Assessment | None" = None
    input_files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<Prediction: {prediction_text.describe_calls(self.calls, self.signature.classes)}>"

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out or assumed."""
        return list(map(str, self.typed_notes))

    @property
    def results(self) -> dict[str, Any] | None:
        """Estimates of the validation, as in ``NAME-results.json``; None without outcomes."""
        if self.validation is None:
            return None
        results = self.validation.results
        return {
            "verdict": prediction_text.describe_verdict(results),
            **convert_to_json_types(results),
        }

    def summary(self) -> str:
        """Describe the calls, the notes and the findings in plain text."""
        blocks = [[prediction_text.describe_calls(self.calls, self.signature.classes), *self.notes]]
        if self.validation is not None:
            results = self.validation.results
            verdict = prediction_text.describe_verdict(results)
            blocks.append([verdict, *prediction_text.describe_findings(results)])
        explanations = (
            prediction_text.format_explanation(self.calls, sample, table)
            for sample, table in self.explanations.items()
        )
        return "\n\n".join([wrap_paragraphs(*blocks), *explanations, RESEARCH_NOTICE])

    def report(self) -> str:
        """Render the validation report: one HTML page that holds no sample name or path."""
        from .._reporting.prediction import build_prediction_report

        if self.validation is None:
            raise InputError("A validation report needs a target, or time and event.")
        return build_prediction_report(self.validation, self.signature).render_html()

    def save(self, path: str | PathLike[str]) -> list[Path]:
        """Write the calls as CSV, and any report and explanation beside them: all or none.

        Parameters
        ----------
        path : path
            Beside ``NAME.csv`` go ``NAME-report.html``, ``NAME-results.json``,
            ``NAME-explanation.csv`` and ``NAME-explanation.html``. Those that this prediction does
            not have are removed, since they would describe earlier calls.

        Returns
        -------
        list of Path
            Files written.
        """
        path = Path(path)
        if path.exists() and not path.is_file():
            raise InputError(f"Cannot write {path}: it exists, and is not an ordinary file.")
        path = path.resolve() if path.is_symlink() else path
        companions = self._render_companions()
        files = {path.name: self.calls} | {f"{path.stem}-{n}": c for n, c in companions.items()}
        written = [path.parent / name for name in files]
        check_no_input_overwrite(self.input_files, written)
        stale = [path.with_name(f"{path.stem}-{suffix}") for suffix in _COMPANION_SUFFIXES]
        inputs = {file.resolve() for file in self.input_files}
        write_files_atomically(
            path.parent, files, [f.name for f in stale if f.resolve() not in inputs]
        )
        return written

    def _render_companions(self) -> dict[str, Any]:
        files: dict[str, Any] = {}
        if self.validation is not None:
            files |= {"report.html": self.report(), "results.json": format_json(self.results)}
        if self.explanations:
            from .._reporting.prediction import build_explanation_report

            page = build_explanation_report(self.calls, self.explanations, self.typed_notes)
            files["explanation.csv"] = pd.concat(self.explanations, names=["sample"]).reset_index()
            files["explanation.html"] = page.render_html()
        return files


def run_prediction(
    signature: Signature | str | PathLike[str],
    expression: Source,
    clinical: Source | None = None,
    *,
    out: str | PathLike[str] | None = None,
    **settings: Any,
) -> Prediction:
    """Call a cohort's samples by a signature, and validate it given classes or follow-up.

    Parameters
    ----------
    signature : Signature or path
        Such as a study's ``signature.json`` or ``combined.json``.
    expression : DataFrame, AnnData or path
        New samples. A frame has one row for each, and is indexed by sample name.
    clinical : DataFrame, path or list of them, optional
        Their classes, follow-up and covariates, matched by sample name.
    out : path, optional
        CSV file for the calls; see `Prediction.save`.
    **settings
        Options of `PredictionSettings`.

    Returns
    -------
    Prediction

    See Also
    --------
    run_validation : Several signatures on several cohorts.
    """
    options = PredictionSettings(**settings)
    if out is not None:
        check_writable(Path(out).parent)
    model = TrainedModel.load(signature)
    cohort = load_cohort([model], expression, clinical, options)
    if cohort.checked.outcome is not None and cohort.training is None:
        model = model.with_training_samples()
    applied, X, calls, notes, scored = score_cohort(model, cohort)
    assert isinstance(applied, TrainedModel)
    explanations = {
        name: applied.signature.explain(
            X, name, identifiers=cohort.identifiers, scale=options.scale
        )
        for name in (find_name(name, X.index.tolist(), "sample") for name in options.explain)
    }
    assessment = None
    if scored is not None:
        # The statistics take longer to import than a prediction without outcomes takes to run.
        from .._prediction.assessment import assess_cohort

        assessment = assess_cohort(scored, options, applied.signature.provenance)
        observed, notes = scored.samples.outcome.observed.to_numpy(), assessment.notes
        calls = calls.assign(observed=observed, validated=assessment.validated)
    tables = clinical if isinstance(clinical, list | tuple) else [clinical]
    inputs = list_files([signature, expression, *tables, *options.input_files])
    prediction = Prediction(calls, notes, applied.signature, explanations, assessment, inputs)
    if out is not None:
        prediction.save(out)
    return prediction


def list_files(sources: Iterable[Any]) -> tuple[Path, ...]:
    """List the absolute paths of the sources that are files."""
    return tuple(Path(path).absolute() for path in sources if isinstance(path, str | PathLike))
