"""The study of one cohort or several, and its files."""

import logging
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from .. import _cohorts, datasets
from .._base.decision import Cutoffs
from .._discovery import Discovery, discover_signature
from .._methods.procedure import check_methods
from .._parallel import start_workers
from .._parameters import check_option
from .._reporting import files
from .._reporting.study_report import build_study_report
from .._reporting.study_text import describe_verdict, format_summary
from .._settings.examples import EXAMPLES
from .._settings.study import StudySettings
from ..exceptions import InputError
from ..model_selection import Evaluation
from ..signature import Signature

_MIN_PERMUTATIONS_FOR_WORKERS = 50
_LOGGER = logging.getLogger(__name__)
_MAIN_FILES = ("results.json", "predictions.csv", "signature.csv", "signature.json", "report.html")
# The settings that say what a signature predicts; none of them holds a path.
_PROVENANCE_SETTINGS = (
    *("method", "seed", "target", "negative", "event_within", "time_unit"),
    *("sensitivity", "sampler"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Study:
    """Result of `run_study`."""

    _discovery: Discovery
    _inputs: tuple[Any, ...] = ()

    @cached_property
    def results(self) -> dict[str, Any]:
        """Every estimate, as in ``results.json``."""
        results = self._discovery.results
        return {"verdict": describe_verdict(results)} | files.convert_to_json_types(results)

    @property
    def predictions(self) -> pd.DataFrame:
        """One row for each sample, as in ``predictions.csv``."""
        return self._discovery.predictions

    @property
    def repeat_predictions(self) -> pd.DataFrame:
        """One row for each training sample and repeat, as in ``repeat_predictions.csv``."""
        return self._discovery.repeat_predictions

    @property
    def signature(self) -> pd.DataFrame:
        """One row for each feature, best first, as in ``signature.csv``."""
        return self._discovery.signature

    @property
    def model(self) -> Pipeline:
        """Final model, fitted to all training samples. Of two classes, 1 is the positive one."""
        return self._discovery.model

    @property
    def rule(self) -> Cutoffs | None:
        """Final ``threshold``, and ``low`` and ``high`` end of the zone; None for multiclass."""
        return self._discovery.rule.default_cutoffs

    @property
    def evaluation(self) -> Evaluation:
        """Cross-validation of the procedure."""
        return self._discovery.evaluation

    @property
    def baselines(self) -> dict[str, Evaluation]:
        """Cross-validation of each baseline and compared method."""
        return self._discovery.baselines

    @property
    def cohort(self) -> "_cohorts.StudyCohort":
        """Input as it was matched and checked."""
        return self._discovery.cohort

    @property
    def origin(self) -> "_cohorts.Origin":
        """Where the training samples were read from, as in ``training.json``."""
        return self.cohort.origin

    def __repr__(self) -> str:
        return f"<Study of {self.results['n_samples']} samples. {self.results['verdict']}>"

    def summary(self) -> str:
        """Format the answer as a few paragraphs of plain text."""
        return format_summary(self._discovery.results)

    def report(self) -> str:
        """Render the report as one HTML page that needs no other file."""
        return build_study_report(self._discovery).render_html()

    def to_signature(self, *, combined: bool = False) -> Signature:
        """Convert the final model to portable form, as in ``signature.json``.

        Parameters
        ----------
        combined : bool, default=False
            Return the model of the signature and the covariates, as in ``combined.json``.
        """
        if not combined:
            return self._signature
        if self._discovery.combined is None:
            raise InputError("A combined model needs a study with covariates.")
        return self._signature.with_covariates(*self._discovery.combined)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the result files: all of them, or on a failure none.

        Parameters
        ----------
        folder : path
            Output directory, which is created if need be. Files of an earlier study in it are
            replaced or removed, and other files are left alone.
        """
        contents: dict[str, str | pd.DataFrame] = {
            "predictions.csv": self.predictions,
            "repeat_predictions.csv": self.repeat_predictions,
            "signature.csv": self.signature,
            "signature.json": self.to_signature().to_json(),
            _cohorts.ORIGIN_FILE: files.format_json(self.origin),
        }
        if self._discovery.combined is not None:
            contents["combined.json"] = self.to_signature(combined=True).to_json()
        contents |= build_study_report(self._discovery).collect_files()
        files.write_output_directory(Path(folder), self.results, contents, self._inputs)

    @cached_property
    def _signature(self) -> Signature:
        discovery, results = self._discovery, self.results
        provenance = {key: results[key] for key in ("verdict", "held_out", "versions")}
        provenance["settings"] = {key: results["settings"][key] for key in _PROVENANCE_SETTINGS}
        provenance |= {key: results[key] for key in ("strata", "gene_list_origin")}
        return Signature.from_estimator(
            discovery.model,
            discovery.table.take(self.cohort.is_trained),
            self.cohort.target,
            class_names=dict(enumerate(discovery.call_names)),
            rule=discovery.rule,
            scale=self.cohort.scale.scale,
            provenance=provenance,
        )


def run_study(
    expression: Any = None,
    clinical: Any = None,
    *,
    cohorts: Any = None,
    out: str | PathLike[str] | None = None,
    description: str | None = None,
    **settings: Any,
) -> Study:
    """Find a signature, and estimate how well the procedure that found it predicts.

    Parameters
    ----------
    expression : DataFrame, AnnData or path
        Features. A frame has one row for each sample, and is indexed by sample name.
    clinical : DataFrame, path or list of them, optional
        Outcome and other variables, matched by sample name. Without it they are taken out of
        ``expression``.
    cohorts : DataFrame or path, optional
        In place of those two, a table of cohorts to train on, leaving each out in turn.
    out : path, optional
        Output directory to save the results in.
    description : str, optional
        Sentence on the data, for the top of the report.
    **settings
        Options of `StudySettings`: at least ``target``, or ``time`` and ``event``.

    Returns
    -------
    Study
        Results, predictions, signature and final model.
    """
    options = StudySettings(**settings)
    check_methods(options)
    if (expression is None) == (cohorts is None) or not (cohorts is None or clinical is None):
        raise InputError("Give either expression, with or without clinical, or cohorts.")
    tables = clinical if isinstance(clinical, list) else [clinical]
    inputs = expression, *tables, cohorts, options.genes, options.probe_map, *options.candidates
    paths = tuple(Path(path).absolute() for path in inputs if isinstance(path, str | PathLike))
    if out is not None:
        files.check_writable(Path(out))
        files.check_no_input_overwrite(paths, (Path(out, name) for name in _MAIN_FILES))
    is_long = options.permutations is None or options.permutations >= _MIN_PERMUTATIONS_FOR_WORKERS
    with start_workers(options.n_jobs if is_long else 1, discover_signature.__module__):
        if cohorts is None:
            cohort = _cohorts.load_study_cohort(expression, clinical, options)
        else:
            cohort = _cohorts.load_pooled_cohort(cohorts, options)
        sample_count, feature_count = len(cohort.target), cohort.n_features
        _LOGGER.info("Training on %d samples and %d features...", sample_count, feature_count)
        study = Study(discover_signature(cohort, options, description, cohorts is not None), paths)
    if out is not None:
        study.save(out)
    return study


def run_example(name: str, *, out: str | PathLike[str] | None = None, **settings: Any) -> Study:
    """Run the study of a built-in cohort.

    Parameters
    ----------
    name : {"transbig", "gbsg2", "simulated"}
        Grade 1 against 3 in a real cohort; recurrence within five years from real clinical
        features; grade 1 against 3 in simulated data.
    out : path, optional
        Output directory to save the results in.
    **settings
        Any of `StudySettings`, in place of the example's own. ``target=None`` gives a survival
        study.

    Returns
    -------
    Study
    """
    check_option("example", name, EXAMPLES)
    loader, defaults = EXAMPLES[name]
    if settings.keys() & {"target", "event_within"}:
        outcome = ("target", "positive", "negative", "event_within")
        defaults = {key: value for key, value in defaults.items() if key not in outcome}
    data = getattr(datasets, loader)()
    return run_study(
        data.expression, data.clinical, out=out, description=data.description, **defaults | settings
    )
