"""Univariate ranking by membership margins, with LAMDA."""

from typing import Any

from .. import classification, feature_selection, preprocessing
from .._settings.study import StudySettings
from .base import Method, Problem, Step

_SHRINKAGE = 0.5


class MembasMethod(Method):
    """Method of the molecular grade paper, with shrunken variances and rank weights."""

    title = "MEMBAS and LAMDA"

    def build_search_arguments(self, settings: StudySettings, problem: Problem) -> dict[str, Any]:
        """Build the arguments of the search."""
        arguments = {"selector": feature_selection.MEMBAS(shrinkage=_SHRINKAGE)}
        if problem.task == "survival":
            return arguments
        classifier = classification.LAMDA(shrinkage=_SHRINKAGE, feature_weights="rank")
        return arguments | {"classifier": classifier}

    def describe_selection(self, settings: StudySettings) -> str:
        """Describe the selection."""
        return "Features were ranked by their membership margins (MEMBAS)."

    def describe_predictor(self, settings: StudySettings) -> str:
        """Describe the predictor."""
        return (
            "Samples were scored by the LAMDA fuzzy model, with the variances of its Gaussian "
            "memberships shrunk toward a common value."
        )


class InterSymMethod(Method):
    """Method of the GenSym paper, on intervals."""

    title = "InterSym and LAMDA"

    def build_gene_steps(self, settings: StudySettings, problem: Problem) -> list[Step]:
        """Build the step that widens each value to an interval."""
        return [("intervals", preprocessing.IntervalNoise())]

    def build_search_arguments(self, settings: StudySettings, problem: Problem) -> dict[str, Any]:
        """Build the arguments of the search."""
        return {"selector": feature_selection.InterSym()}

    def describe_selection(self, settings: StudySettings) -> str:
        """Describe the selection."""
        return "Features were ranked by their interval similarity margins (InterSym)."

    def describe_predictor(self, settings: StudySettings) -> str:
        """Describe the predictor."""
        return (
            "Samples were scored by the LAMDA fuzzy model, on intervals whose width is the "
            "expected size of each feature's noise."
        )
