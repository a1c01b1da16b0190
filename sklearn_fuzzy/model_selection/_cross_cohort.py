"""Performance of single-cohort and combined signatures in every cohort."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .. import io
from .._base.cohorts import (
    concatenate_cohorts,
    group_rows,
    merge_signatures,
    normalize_cohort,
    select_feature_indices,
)
from .._base.components import compute_scores_and_calls
from .._base.design import StudyDesign, read_design
from .._base.fitting import clone_with_seed, convert_input, fit_clone
from .._base.folds import Split, check_held_out, make_splits
from .._base.targets import ClassTarget
from .._parallel import run_tasks
from .._table import Table, as_table, get_declared_types
from ..classification import ANFISClassifier
from ..exceptions import InputError
from ..feature_selection import FuzzyRoughSelector
from ._evaluation import Evaluation, FoldResult

UNION, META = "union", "meta"
LEFT_OUT_UNION, LEFT_OUT_META = "union, cohort left out", "meta, cohort left out"
_COMBINED_ROWS = [UNION, META, LEFT_OUT_UNION, LEFT_OUT_META]


@dataclass(frozen=True, eq=False, repr=False)
class CrossCohortTables:
    """Result of `cross_cohort_tables`, in which no estimate uses a training sample.

    Each table has a row a signature and a column a scored cohort. With strata, its rows and
    the keys of ``signatures`` are pairs of a stratum and a signature.

    Attributes
    ----------
    evaluations : DataFrame of Evaluation
        Each cell's scores, CIs and selection frequencies, in the order that
        the cohort's samples have in ``X``; NaN for a cohort that a stratum lacks.
    signatures : dict
        The features of each cohort's signature, of the union and of the meta-signature,
        selected on all the samples: for use on new patients.
    """

    evaluations: pd.DataFrame
    signatures: dict[Any, np.ndarray]

    @property
    def error(self) -> pd.DataFrame:
        """Proportion of samples misclassified."""
        return 1 - self.metric("accuracy")

    @property
    def balanced_error(self) -> pd.DataFrame:
        """Mean of the classes' errors, which is 0.5 for two classes by chance."""
        return 1 - self.metric("balanced_accuracy")

    @property
    def auc(self) -> pd.DataFrame:
        """Area under the ROC curve."""
        return self.metric("auc")

    def metric(self, name: str) -> pd.DataFrame:
        """Tabulate any of `Evaluation.metrics`."""
        return self.evaluations.map(lambda cell: cell.metrics[name], na_action="ignore")

    def __repr__(self) -> str:
        return f"Cross-validated balanced error\n{self.balanced_error.round(3)}"


class _Cohort(NamedTuple):
    raw: Table
    normalized: Table
    target: ClassTarget
    design: StudyDesign


class _Job(NamedTuple):
    cohorts: dict[Any, _Cohort]
    selector: Any
    classifier: Any
    normalizer: Any
    signatures: dict[Any, np.ndarray]


def cross_cohort_tables(
    X: Any,
    y: Any,
    cohorts: Any,
    *,
    selector: Any = None,
    classifier: Any = None,
    normalizer: Any = None,
    groups: Any = None,
    strata: Any = None,
    cv: Any = None,
    check_repeats: bool = True,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> CrossCohortTables:
    """Score each cohort's signature, their union and the meta-signature in every cohort.

    The classifier is cross-validated within the scored cohort. Wherever that cohort helps to
    choose the genes, they are chosen again in each fold, without the scored patients. In the
    two rows marked "cohort left out", both genes and classifier come from the other cohorts.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_columns)
        The samples of all the cohorts.
    y : array-like of shape (n_samples,)
        Their classes. Each cohort needs two samples of every class.
    cohorts : array-like of shape (n_samples,)
        Their cohorts, two or more, with no patient in common.
    selector : estimator, optional
        Any feature selector. By default ``FuzzyRoughSelector(20)``.
    classifier : classifier, optional
        By default `ANFISClassifier`.
    normalizer : transformer, optional
        As in `CohortSelector`. It is fitted to the training folds of the scored cohort, and
        to the whole of a cohort that is left out, without its labels.
    groups : array-like of shape (n_samples,), optional
        Patient of each sample. A patient's samples stay in one fold.
    strata : array-like of shape (n_samples,), optional
        Such as ER status: each is analyzed separately. Samples without one are left out.
    cv : int or splitter, optional
        The folds within each cohort; by default five, shuffled and stratified.
    check_repeats : bool, default=True
        Refuse cohorts in which `find_repeats` is confident of a shared patient.
    n_jobs : int, optional
        Cohorts and folds to run at once, through joblib.
    random_state : int or RandomState, optional
        Seeds the default folds, and each ``random_state`` that the estimators leave at None.

    Returns
    -------
    CrossCohortTables
        The tables ``error``, ``balanced_error`` and ``auc``, and the ``signatures``.
    """
    table = as_table(X, get_declared_types(selector))
    target, design = ClassTarget.from_input(X, y, None, None), read_design(X, groups)
    cohort_rows = group_rows(X, cohorts, "cohorts")
    _check_cohorts(cohort_rows, design)
    if check_repeats:
        _check_no_shared_patients(table, cohort_rows)
    selector = FuzzyRoughSelector(min(20, len(table.schema))) if selector is None else selector
    classifier = ANFISClassifier() if classifier is None else classifier
    estimators = [clone_with_seed(part, random_state) for part in (selector, classifier)]

    def evaluate_rows(rows_by_cohort: dict[Any, np.ndarray]) -> CrossCohortTables:
        parts = {}
        for name, rows in rows_by_cohort.items():
            raw = table.take(rows)
            raw = raw.with_values(raw.values)  # Workers then receive no other cohort's rows.
            normalized = normalize_cohort(raw, normalizer)
            parts[name] = _Cohort(raw, normalized, target.take(rows), design.take(rows))
        job = _Job(parts, estimators[0], estimators[1], normalizer, {})
        return _compute_tables(job, cv, n_jobs, random_state)

    if strata is None:
        if small := _find_small_cohorts(cohort_rows, target):
            raise InputError(f"Cohort {small[0]!r} has under two samples of some class.")
        return evaluate_rows(cohort_rows)
    results = {
        stratum: evaluate_rows(usable)
        for stratum, rows in group_rows(X, strata, "strata", skip_missing=True).items()
        if (usable := _restrict_to_stratum(cohort_rows, stratum, rows, target))
    }
    if not results:
        raise InputError("No stratum has two cohorts with two samples of every class.")
    cells = pd.concat({key: part.evaluations for key, part in results.items()}, names=["stratum"])
    return CrossCohortTables(
        cells.reindex(columns=pd.Index(cohort_rows, name="cohort")),
        {(key, name): s for key, part in results.items() for name, s in part.signatures.items()},
    )


def _check_cohorts(cohort_rows: dict[Any, np.ndarray], design: StudyDesign) -> None:
    if len(cohort_rows) < 2:
        raise InputError(f"cohorts must name two or more cohorts; it has only {list(cohort_rows)}.")
    if reserved := [name for name in _COMBINED_ROWS if name in cohort_rows]:
        raise InputError(f"A cohort cannot be called {reserved[0]!r}, which names a row.")
    if sum(design.take(rows).n_patients for rows in cohort_rows.values()) > design.n_patients:
        raise InputError("A value of groups occurs in two cohorts. Keep each patient in one.")


def _check_no_shared_patients(table: Table, cohort_rows: dict[Any, np.ndarray]) -> None:
    frame = table.to_frame()
    for (name, rows), (other, other_rows) in combinations(cohort_rows.items(), 2):
        shared = io.find_repeats(frame.iloc[rows], frame.iloc[other_rows]).confident
        if len(shared):
            raise InputError(
                f"Cohorts {name!r} and {other!r} seem to share {len(shared)} patients, such as "
                f"samples {shared['sample'][0]!r} and {shared['match'][0]!r}. Keep each in one "
                "cohort: sklearn_fuzzy.io.find_repeats lists them. If they are different "
                "people, pass check_repeats=False."
            )


def _find_small_cohorts(cohort_rows: dict[Any, np.ndarray], target: ClassTarget) -> list[Any]:
    labels = target.labels
    return [
        name
        for name, rows in cohort_rows.items()
        if np.bincount(labels.codes[rows], minlength=len(labels.classes)).min() < 2
    ]


def _restrict_to_stratum(
    cohort_rows: dict[Any, np.ndarray], stratum: Any, stratum_rows: np.ndarray, target: ClassTarget
) -> dict[Any, np.ndarray]:
    """Return the rows of each cohort that can be scored in a stratum; none unless two can."""
    restricted = {name: np.intersect1d(rows, stratum_rows) for name, rows in cohort_rows.items()}
    if small := _find_small_cohorts(restricted, target):
        warnings.warn(
            f"In stratum {stratum!r}, the cohorts {small} have under two samples of some class "
            "and are left out. A stratum needs two cohorts.",
            UserWarning,
            stacklevel=3,
        )
    usable = {name: rows for name, rows in restricted.items() if name not in small}
    return usable if len(usable) > 1 else {}


def _compute_tables(job: _Job, cv: Any, n_jobs: int | None, random_state: Any) -> CrossCohortTables:
    names, splits = list(job.cohorts), {}
    for name, cohort in job.cohorts.items():
        splits[name] = make_splits(cv, cohort.target, cohort.design, random_state=random_state)
        check_held_out(splits[name], cohort.design)
    sources = [*([name] for name in names), names]
    *own, meta = run_tasks(_select_signature, job, sources, n_jobs=n_jobs, description="Signatures")
    job = job._replace(signatures=dict(zip(names, own, strict=True)))
    tasks = [(name, split) for name in names for split in [*splits[name], None]]
    results = iter(run_tasks(_run_fold, job, tasks, n_jobs=n_jobs, description="Cohorts and folds"))

    columns = {}
    for name, cohort in job.cohorts.items():
        folds, left_out = [next(results) for _ in splits[name]], next(results)
        gather_folds = partial(Evaluation.from_folds, cohort.target, cohort.design)
        rows = np.arange(len(cohort.target))
        columns[name] = {
            row: gather_folds(splits[name], [fold[row] for fold in folds]) for row in folds[0]
        } | {row: gather_folds([(rows[:0], rows)], [fold]) for row, fold in left_out.items()}
    cells = pd.DataFrame(columns).reindex([*names, *_COMBINED_ROWS])
    table = job.cohorts[names[0]].raw
    signatures = job.signatures | {UNION: merge_signatures(own, table), META: meta}
    return CrossCohortTables(
        cells.rename_axis(index="signature", columns="cohort"),
        {name: table.schema.names[features] for name, features in signatures.items()},
    )


def _pool_samples(cohorts: list[_Cohort]) -> tuple[Table, np.ndarray, StudyDesign]:
    """Stack the normalized features, the labels and the patients of some cohorts."""
    patients = np.concatenate([cohort.design.patients for cohort in cohorts])
    return (
        concatenate_cohorts([cohort.normalized for cohort in cohorts]),
        np.concatenate([cohort.target.values for cohort in cohorts]),
        replace(cohorts[0].design, patients=patients, strata=None),
    )


def _select_signature(job: _Job, names: list[Any]) -> np.ndarray:
    return select_feature_indices(job.selector, *_pool_samples([job.cohorts[n] for n in names]))


def _run_fold(job: _Job, task: tuple[Any, Split | None]) -> dict[Any, FoldResult]:
    """Score one fold of a cohort by every signature; without a split, the whole cohort."""
    name, split = task
    cohort = job.cohorts[name]
    signatures = {other: features for other, features in job.signatures.items() if other != name}
    others = [job.cohorts[other] for other in signatures]
    if split is None:
        (X_train, y, design), X_test = _pool_samples(others), cohort.normalized
        signatures = {
            LEFT_OUT_UNION: merge_signatures(signatures.values(), X_train),
            LEFT_OUT_META: select_feature_indices(job.selector, X_train, y, design),
        }
    else:
        train, test = split
        table = normalize_cohort(cohort.raw, job.normalizer, train)
        X_train, X_test = table.take(train), table.take(test)
        fold = _Cohort(X_train, X_train, cohort.target.take(train), cohort.design.take(train))
        y, design = fold.target.values, fold.design
        signatures[name] = select_feature_indices(job.selector, X_train, y, design)
        signatures[UNION] = merge_signatures(signatures.values(), X_train)
        signatures[META] = select_feature_indices(job.selector, *_pool_samples([*others, fold]))

    results, classes = {}, cohort.target.labels.classes
    convert_table = partial(convert_input, job.classifier)
    for row, features in signatures.items():
        model = fit_clone(
            job.classifier, convert_table(X_train.select_features(features)), y, design
        )
        predictions = compute_scores_and_calls(
            model, convert_table(X_test.select_features(features)), classes
        )
        results[row] = FoldResult(*predictions, X_train.schema.names[features])
    return results
