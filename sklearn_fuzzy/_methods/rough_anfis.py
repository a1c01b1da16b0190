"""Fuzzy-rough selection with an ANFIS classifier."""

from typing import Any

from .. import classification, feature_selection, preprocessing
from .._settings.study import StudySettings
from .base import WIDE_TABLE_FEATURE_COUNT, Method, Problem, Step

# Forward selection is the costly step, and more sizes or folds measured no better.
_SIZES, _FOLD_COUNT = (10, 20), 3


class RoughAnfisMethod(Method):
    """Hybrid method of Dehnavi, Sehhati and Rabbani."""

    title = "Rough sets and ANFIS"
    tasks = ("binary", "multiclass")
    options = ("levels", "log")
    permutation_count = 39

    def build_probe_steps(self, settings: StudySettings, problem: Problem) -> list[Step]:
        """Build the filter of unexpressed genes and the paper's normalization."""
        steps: list[Step] = []
        if settings.genes is None and problem.n_features >= WIDE_TABLE_FEATURE_COUNT:
            steps.append(("filter", preprocessing.UnexpressedFilter()))
        if settings.log or settings.levels:
            log = settings.log and not problem.is_converted
            steps.append(("normalize", preprocessing.SignedLogNormalizer(log=log)))
        return steps

    def build_search_arguments(self, settings: StudySettings, problem: Problem) -> dict[str, Any]:
        """Build the arguments of the search."""
        arguments = {
            "classifier": classification.ANFISClassifier(random_state=settings.seed),
            "cv": _FOLD_COUNT,
            "sizes": sorted({min(size, problem.n_features) for size in _SIZES}),
        }
        if settings.genes is not None:
            return arguments | {"selector": feature_selection.MEMBAS(shrinkage=0.5)}
        selector = feature_selection.FuzzyRoughSelector(discretize=settings.levels)
        return arguments | {"selector": selector}

    def describe_selection(self, settings: StudySettings) -> str:
        """Describe the selection."""
        levels = " on three fuzzy levels" if settings.levels else ""
        return f"Features were chosen by forward fuzzy-rough selection{levels}."

    def describe_predictor(self, settings: StudySettings) -> str:
        """Describe the predictor."""
        return "Samples were scored by an adaptive neuro-fuzzy inference system (ANFIS)."
