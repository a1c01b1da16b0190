"""Validate signatures on several cohorts."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from .._cohorts.cohorts_file import read_cohorts_file
from .._prediction.models import load_models
from .._prediction.validation import ValidationRun, validate_signatures
from .._reporting import validation_text
from .._reporting.files import check_writable, convert_to_json_types, write_output_directory
from .._reporting.text import RESEARCH_NOTICE, wrap_paragraphs
from .._reporting.validation import build_validation_report
from .._settings.prediction import PredictionSettings
from ._prediction import list_files


@dataclass(frozen=True, repr=False, eq=False)
class Validation:
    """Result of `run_validation`.

    Attributes
    ----------
    run : object
        Typed ``results``, and the ``assessments`` of each signature in each cohort.
    input_files : tuple of Path
        Files that were read, which `save` refuses to replace.
    """

    run: ValidationRun
    input_files: tuple[Path, ...] = ()

    def __repr__(self) -> str:
        return f"<Validation: {validation_text.describe_validation_verdict(self.run.results)}>"

    @property
    def results(self) -> dict[str, Any]:
        """Every estimate, as in ``results.json``."""
        verdict = validation_text.describe_validation_verdict(self.run.results)
        return {"verdict": verdict, **convert_to_json_types(self.run.results)}

    @property
    def calls(self) -> pd.DataFrame:
        """One row for each cohort, signature and sample, as in ``calls.csv``."""
        return self.run.calls

    @property
    def consensus(self) -> pd.DataFrame | None:
        """Majority call of each patient, as in ``consensus.csv``; None for one signature."""
        return self.run.consensus

    def summary(self) -> str:
        """Describe the findings, each cohort's estimate and any failures in plain text."""
        results = self.run.results
        verdict = validation_text.describe_validation_verdict(results)
        failures = validation_text.list_failures(results)
        return wrap_paragraphs(
            [verdict, *validation_text.describe_validation_findings(results)],
            validation_text.describe_cohorts(results),
            [f"Failed on {cohort} ({names}): {cause}" for cohort, names, cause in failures],
            [RESEARCH_NOTICE],
        )

    def report(self) -> str:
        """Render the report: one HTML page that holds no sample name or path."""
        return build_validation_report(self.run).render_html()

    def save(self, directory: str | PathLike[str]) -> None:
        """Write the results, the calls, the report, ``figures/`` and ``tables/``: all or none.

        Parameters
        ----------
        directory : path
            Output directory. The other outputs of an earlier run in it are removed.
        """
        files = {"calls.csv": self.calls, **build_validation_report(self.run).collect_files()}
        if self.consensus is not None:
            files["consensus.csv"] = self.consensus
        write_output_directory(Path(directory), self.results, files, self.input_files)


def run_validation(
    signatures: Any,
    cohorts: str | PathLike[str] | pd.DataFrame,
    *,
    out: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> Validation:
    """Validate each signature on each cohort, and pool the estimates with random effects.

    Parameters
    ----------
    signatures : signature, sequence of signatures, or mapping of names to signatures
        Each is a `sklearn_fuzzy.signature.Signature` or the path of one, or a fixed linear score:
        a table of ``gene`` and ``weight``, or a Series of weights by gene. The first is compared
        with each of the others.
    cohorts : path or DataFrame
        One row for each cohort: its ``name``, the paths of its ``expression`` and ``clinical``
        tables, and any options of `PredictionSettings`.
    out : path, optional
        Output directory; see `Validation.save`.
    n_jobs : int, optional
        Number of cohorts to read and score at once. By default one, or all that a joblib backend
        such as Dask allows.
    **settings
        Options of `PredictionSettings`, for the cohorts whose rows leave them empty.

    Returns
    -------
    Validation

    Raises
    ------
    InputError
        If the cohorts table or a signature is faulty, or no cohort could be validated. A single
        cohort that fails is reported in the results.

    See Also
    --------
    run_prediction : One signature on one cohort.
    """
    if unknown := settings.keys() - PredictionSettings.__dataclass_fields__.keys():
        raise TypeError(f"run_validation() got an unexpected keyword argument {min(unknown)!r}.")
    if out is not None:
        check_writable(Path(out))
    entries = read_cohorts_file(cohorts)
    tasks = [(entry, entry.build_settings(PredictionSettings, settings)) for entry in entries]
    run = validate_signatures(load_models(signatures), tasks, n_jobs)
    sources = signatures.values() if isinstance(signatures, Mapping) else signatures
    inputs = [
        cohorts,
        signatures,
        *(sources if isinstance(signatures, Mapping | list | tuple) else ()),
    ]
    inputs += [file for entry, own in tasks for file in (*entry.input_files, *own.input_files)]
    validation = Validation(run, list_files(inputs))
    if out is not None:
        validation.save(out)
    return validation
