"""Controls for a cross-validated result: permutations, random signatures, and ranking once."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut
from sklearn.utils import check_random_state

from .._base.fitting import choose_backend, clone_with_seed, convert_input
from .._base.permutations import Permutation, PermutationScheme
from .._parallel import run_tasks
from .._parameters import check_number
from .._settings.outcome import SIGNIFICANCE_LEVEL
from .._table import Table, as_table, get_declared_types
from .._table.columns import check_same_rows
from ..exceptions import InputError
from ._cross_evaluate import CrossValidation
from ._evaluation import Evaluation
from ._null_comparison import NullComparison

Measurement = float | tuple[float, float]
Statistics = Mapping[str, Callable[[Evaluation], Measurement]]


def permutation_test(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    n_permutations: int = 99,
    statistics: Statistics | None = None,
    evaluation: Evaluation | None = None,
    n_repeats: int = 1,
    cv: Any = None,
    groups: Any = None,
    strata: Any = None,
    pos_label: Any = None,
    horizon: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> NullComparison:
    """Test a whole procedure, by rerunning it with the outcomes permuted against the features.

    Each outcome keeps its folds, so every run is stratified alike. Outcomes are permuted within
    a patient whose outcomes differ, and otherwise between patients of any sample count.

    Parameters
    ----------
    estimator : classifier, risk model or pipeline
        Whole procedure, with its gene selection and tuning.
    X, y
        As in `cross_evaluate`.
    n_permutations : int, default=99
        The smallest possible p-value is ``1 / (n_permutations + 1)``.
    statistics : mapping of str to callable, optional
        Further statistics: functions of an `Evaluation` that return a value which is higher for
        a better result, or an (estimate, standard error) pair whose null value is 0. Index other
        outcomes, such as follow-up, with its ``outcome_rows``.
    evaluation : Evaluation, optional
        Result of `cross_evaluate` for the same estimator and data, whose estimates are then the
        ones tested. It also gives the folds, groups, strata, positive class and horizon.
    n_repeats : int, default=1
        Repeats of the default folds, or of those of ``evaluation``, in each permutation.
    cv : int, splitter or list of splits, optional
        Folds of every run, without ``evaluation``; by default five shuffled stratified folds.
    groups : array-like of shape (n_samples,), optional
        Patient of each sample.
    strata : array-like of shape (n_samples,), optional
        Outcomes are permuted, and samples are ranked, only within a stratum, so that a
        difference between batches or cohorts does not count as signal.
    pos_label, horizon, n_jobs, random_state
        As in `cross_evaluate`.

    Returns
    -------
    NullComparison
        ``infer("auc")``, or ``infer("c_index")`` for survival, gives the usual verdict.

    Warns
    -----
    UserWarning
        If the design allows too few distinct permutations to reach ``p <= 0.05``.
    """
    check_number("n_permutations", n_permutations, low=1, integer=True)
    check_number("n_repeats", n_repeats, low=1, integer=True)
    random = check_random_state(random_state)
    options = {"groups": groups, "strata": strata, "pos_label": pos_label, "horizon": horizon}
    validation = CrossValidation.from_inputs(
        estimator,
        X,
        y,
        cv=cv if evaluation is None else evaluation.take_repeats(n_repeats).splits,
        n_repeats=n_repeats,
        random_state=random,
        **options,
    )
    if evaluation is None:
        evaluation = validation.evaluate_folds(n_jobs)
    else:
        _check_same_study(validation, evaluation, cv)
        validation = replace(validation, target=evaluation.target, design=evaluation.design)
    observed = _measure_statistics(evaluation, statistics or {})
    target = validation.target
    scheme = PermutationScheme(target.outcome_codes, validation.design)
    permutations = scheme.draw_permutations(n_permutations, random)
    controls = run_tasks(
        _run_permutation,
        (validation, statistics or {}),
        permutations,
        n_jobs=n_jobs,
        description="Permutations",
        short_run=choose_backend(validation.estimator, validation.data),
    )
    result = replace(
        _compare_runs(evaluation, observed, controls),
        n_distinct=scheme.count_distinct(),
        n_unchanged=sum(
            target.take(p.feature_rows).is_equivalent(target.take(p.outcome_rows))
            for p in permutations
        ),
        n_repeats=n_repeats if len(validation.splits) < len(evaluation.splits) else None,
    )
    if result.min_p_value > SIGNIFICANCE_LEVEL >= 1 / (n_permutations + 1):
        warnings.warn(
            f"The design allows only {result.n_distinct} distinct permutations of the outcome, "
            f"so the p-value could not be below {result.min_p_value:.2g}, whatever the signal.",
            stacklevel=2,
        )
    return result


def random_signature_test(
    evaluation: Evaluation,
    classifier: Any,
    X: Any,
    *,
    size: int | None = None,
    n_signatures: int = 99,
    statistics: Statistics | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> NullComparison:
    """Compare a signature's cross-validated result with that of random features.

    In breast cancer many random gene sets are prognostic, so a result above chance does not
    show that the selected genes are special.

    Parameters
    ----------
    evaluation : Evaluation
        Result of `cross_evaluate` for the signature. It gives the outcome, design and folds.
    classifier : classifier or risk model
        Fitted to each random set, without selection.
    X : array or DataFrame of shape (n_samples, n_columns)
        Features to draw from. Constant and empty features are never drawn.
    size : int, optional
        Features in a set; by default the median size of the evaluation's signatures.
    n_signatures : int, default=99
        Number of sets.
    statistics, n_jobs, random_state
        As in `permutation_test`.

    Returns
    -------
    NullComparison
        ``p_values`` ranks the signature among the random sets.
    """
    check_number("n_signatures", n_signatures, low=1, integer=True)
    table = as_table(X, get_declared_types(classifier))
    check_same_rows(X=table, evaluation=evaluation.outcome_rows)
    if size is None:
        if not evaluation.signatures:
            raise InputError("size is required: the evaluated estimator selects no features.")
        size = int(np.median([len(signature) for signature in evaluation.signatures]))
    check_number("size", size, low=1, high=len(table.schema), integer=True)
    evaluation.target.check_estimator(classifier)
    random = check_random_state(random_state)
    classifier = clone_with_seed(classifier, random)
    validation = CrossValidation(
        classifier, None, evaluation.target, evaluation.design, evaluation.splits
    )
    candidates = _find_varying_features(table)
    draws = (np.sort(random.permutation(candidates)[:size]) for _ in range(n_signatures))
    controls = run_tasks(
        _run_random_signature,
        (validation, statistics or {}),
        map(table.select_features, draws),
        n_jobs=n_jobs,
        description="Random signatures",
        short_run=choose_backend(classifier, table.select_features(candidates[:size])),
    )
    return _compare_runs(evaluation, _measure_statistics(evaluation, statistics or {}), controls)


def rank_once(
    selector: Any,
    classifier: Any,
    X: Any,
    y: Any,
    *,
    n_shuffles: int = 19,
    cv: Any = None,
    pos_label: Any = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> NullComparison:
    """Select on all samples and cross-validate only the classifier, on true and permuted labels.

    The result is **optimistically biased**: on wide tables it is as high for permuted labels as
    for true ones. It serves only to compare with publications that used this protocol.

    Parameters
    ----------
    selector : selector or pipeline
        Selector with its size set.
    classifier : classifier
        Cross-validated on the selected features.
    X, y, pos_label, n_jobs, random_state
        As in `cross_evaluate`.
    n_shuffles : int, default=19
        Number of permutations; at least one.
    cv : int, splitter or list of splits, optional
        Leave-one-out by default.

    Returns
    -------
    NullComparison
        ``observed["accuracy"]`` beside ``null["accuracy"]``, and so for the other metrics.
    """
    check_number("n_shuffles", n_shuffles, low=1, integer=True)
    random = check_random_state(random_state)
    cv = LeaveOneOut() if cv is None else cv
    selection = CrossValidation.from_inputs(
        selector, X, y, cv=cv, pos_label=pos_label, random_state=random
    )
    selection.target.check_estimator(classifier)
    classifier = clone_with_seed(classifier, random)
    rows = np.arange(len(selection.target))
    scheme = PermutationScheme(selection.target.outcome_codes, selection.design)
    evaluation, *controls = run_tasks(
        _evaluate_preselected,
        (selection, classifier),
        [Permutation(rows, rows), *scheme.draw_permutations(n_shuffles, random)],
        n_jobs=n_jobs,
        description="Ranking once",
    )
    return _compare_runs(evaluation, evaluation.metrics, [run.metrics for run in controls])


def _check_same_study(validation: CrossValidation, evaluation: Evaluation, cv: Any) -> None:
    """Refuse arguments that contradict those with which ``evaluation`` was computed."""
    if cv is not None:
        raise InputError("Give evaluation or cv, not both.")
    given, used = validation.design, evaluation.design
    matches = {
        "y": np.array_equal(validation.target.values, evaluation.y),
        "groups": given.groups is None or np.array_equal(given.groups, used.patients),
        "strata": given.strata is None or np.array_equal(given.strata, used.stratum_codes),
    }
    for name, is_equal in matches.items():
        if not is_equal:
            raise InputError(f"evaluation was not computed with the given {name}.")


def _find_varying_features(table: Table) -> np.ndarray:
    lower, upper = table.get_bounds()
    return np.flatnonzero(
        (np.fmin.reduce(lower) < np.fmax.reduce(lower))
        | (np.fmin.reduce(upper) < np.fmax.reduce(upper))
    )


def _run_permutation(
    job: tuple[CrossValidation, Statistics], permutation: Permutation
) -> dict[str, Measurement]:
    validation, statistics = job
    evaluation = validation.apply_permutation(permutation).evaluate_folds()
    evaluation = replace(evaluation, outcome_rows=permutation.outcome_rows)
    return _measure_statistics(evaluation, statistics)


def _run_random_signature(
    job: tuple[CrossValidation, Statistics], features: Table
) -> dict[str, Measurement]:
    validation, statistics = job
    data = convert_input(validation.estimator, features)
    return _measure_statistics(replace(validation, data=data).evaluate_folds(), statistics)


def _evaluate_preselected(job: tuple[CrossValidation, Any], permutation: Permutation) -> Evaluation:
    selection, classifier = job[0].apply_permutation(permutation), job[1]
    selector = selection.fit_estimator()
    data = convert_input(classifier, selector.transform(selection.data))
    return replace(selection, estimator=classifier, data=data).evaluate_folds()


def _measure_statistics(evaluation: Evaluation, statistics: Statistics) -> dict[str, Measurement]:
    if reserved := sorted(statistics.keys() & evaluation.metrics.keys()):
        raise InputError(f"statistics must not reuse the name of a metric; got {reserved}.")
    return evaluation.metrics | {name: measure(evaluation) for name, measure in statistics.items()}


def _compare_runs(
    evaluation: Evaluation,
    observed: Mapping[str, Measurement],
    controls: list[dict[str, Any]],
) -> NullComparison:
    estimates, standard_errors = {}, {}
    for name in observed:
        values = np.array([run.get(name, np.nan) for run in (observed, *controls)], dtype=float)
        if values.ndim == 2:
            values, standard_errors[name] = values.T
        estimates[name] = values
    return NullComparison(
        {name: float(values[0]) for name, values in estimates.items()},
        {name: values[1:] for name, values in estimates.items()},
        evaluation,
        standard_errors,
    )
