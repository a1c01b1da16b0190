"""Forward margin selection with LAMDA on sigmoid-scaled values."""

from typing import Any

from .. import feature_selection
from .._settings.study import StudySettings
from .base import Method, Problem


class ForwardMethod(Method):
    """Joint selection of a small panel."""

    title = "Forward selection and LAMDA"
    options = ("required_features",)

    def build_search_arguments(self, settings: StudySettings, problem: Problem) -> dict[str, Any]:
        """Build the arguments of the search, whose defaults are this method."""
        if not problem.required_features:
            return {}
        required = list(problem.required_features)
        return {"selector": feature_selection.ForwardMarginSelector(required_features=required)}

    def describe_selection(self, settings: StudySettings) -> str:
        """Describe the selection."""
        required = ", ".join(map(str, settings.required_features))
        return (
            "Features were screened by their correlation with the outcome, and then added one at "
            "a time by forward selection on a regularized Mahalanobis separation"
            f"{f', starting from {required}' if required else ''}."
        )

    def describe_predictor(self, settings: StudySettings) -> str:
        """Describe the predictor."""
        return "Samples were scored by the LAMDA fuzzy model on sigmoid-scaled values."
