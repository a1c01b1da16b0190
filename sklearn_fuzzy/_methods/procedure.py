"""Build the pipeline that a study's settings stand for."""

from typing import Any

from sklearn.pipeline import Pipeline

from .. import feature_selection, model_selection, preprocessing
from .._parameters import check_option
from .._settings.study import StudySettings
from ..exceptions import InputError
from . import METHODS
from .base import WIDE_TABLE_FEATURE_COUNT, Method, Problem, Step
from .subset import FeatureSubset, LowCountFilter

_CLASS_OPTIONS = ("sampler", "rank_once")
_BINARY_OPTIONS = ("sensitivity", "error_rate")


def check_methods(settings: StudySettings) -> None:
    """Reject an unknown method, and an option that none of the study's methods reads."""
    names = settings.method, *settings.compare
    for name in names:
        check_option("method", name, METHODS)
    if settings.method in settings.compare:
        raise InputError(f"compare names {settings.method!r}, which is the study's own method.")
    supported = {option for name in names for option in METHODS[name].options}
    if settings.required_features:  # The panel of the study itself must hold them.
        supported = set(METHODS[settings.method].options) | supported - {"required_features"}
    for name, method in METHODS.items():
        for option in method.options:
            if settings.is_set(option) and option not in supported:
                raise InputError(f"{option} is an option of the method {name!r}.")


def check_problem(settings: StudySettings, problem: Problem) -> None:
    """Reject a method or an option that does not apply to the cohort."""
    for name in (settings.method, *settings.compare):
        if problem.task not in METHODS[name].tasks:
            raise InputError(f"The method {name!r} does not support a {problem.task} study.")
    unsupported = {"multiclass": _BINARY_OPTIONS, "survival": _BINARY_OPTIONS + _CLASS_OPTIONS}
    for option in unsupported.get(problem.task, ()):
        if settings.is_set(option):
            raise InputError(f"{option} does not apply to a {problem.task} study.")
    if settings.size is not None and settings.size > problem.n_features:
        raise InputError(f"size={settings.size} exceeds the {problem.n_features:,} features.")


def build_procedure(method: Method, settings: StudySettings, problem: Problem) -> Pipeline:
    """Build the whole procedure, unfitted. Its last step is the search, named ``search``."""
    steps = [
        *_build_scale_steps(problem),
        *method.build_probe_steps(settings, problem),
        *_build_stratum_steps(problem),
    ]
    if problem.probe_genes is not None:
        steps.append(("collapse", _build_collapser(settings.collapse, problem.probe_genes)))
    steps += method.build_gene_steps(settings, problem)
    return Pipeline([*steps, ("search", _build_search(method, settings, problem))])


def build_shared_preprocessing(problem: Problem) -> Pipeline | None:
    """Build the steps that every method and baseline needs, or return None if there are none."""
    steps = [*_build_scale_steps(problem), *_build_stratum_steps(problem)]
    return Pipeline(steps) if steps else None


def _build_scale_steps(problem: Problem) -> list[Step]:
    """Build the steps from the input to log2 expression of the features that may be searched."""
    steps: list[Step] = []
    if problem.columns is not None:
        strata = [] if problem.stratum_column is None else [problem.stratum_column]
        steps.append(("subset", FeatureSubset([*problem.columns, *strata])))
    if problem.scale == "counts":
        # Size factors come from all genes, so that the choice of candidates cannot bias them.
        steps.insert(0, ("counts", preprocessing.CountNormalizer()))
        steps.insert(0, ("low_counts", LowCountFilter(problem.protected_columns)))
    elif problem.is_converted:
        steps.append(("scale", preprocessing.ScaleConverter(problem.scale)))
    return steps


def _build_stratum_steps(problem: Problem) -> list[Step]:
    if problem.stratum_column is None:
        return []
    return [("strata", preprocessing.StratumCenterer(problem.stratum_column))]


def _build_collapser(rule: str, genes: Any) -> Any:
    if rule == "membas":
        return feature_selection.BestProbeSelector(genes)
    return preprocessing.ProbeCollapser(genes, method=rule)


def _build_search(method: Method, settings: StudySettings, problem: Problem) -> Any:
    arguments = method.build_search_arguments(settings, problem)
    if size := problem.n_features if settings.genes is not None else settings.size:
        arguments["sizes"] = [size]
    if problem.task == "survival":
        return model_selection.SurvivalSignatureCV(**arguments, random_state=settings.seed)
    search = model_selection.SignatureCV(**arguments, random_state=settings.seed)
    if settings.sampler is None:
        return search

    from .sampling import ResampledClassifier  # imbalanced-learn is slow to import.

    classifier = search.make_predictor()
    if hasattr(classifier, "exigency"):
        # Behind a sampler, each further exigency would cost a refit.
        is_searched = "sizes" not in arguments and problem.n_features >= WIDE_TABLE_FEATURE_COUNT
        search.set_params(exigencies=[1.0], size_rule="steady" if is_searched else "best")
    resampled = ResampledClassifier(
        classifier, sampler=settings.sampler, random_state=settings.seed
    )
    return search.set_params(classifier=resampled)
