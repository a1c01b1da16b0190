"""Decision rules: from scores to calls, equivocal zones and calibrated probabilities."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..exceptions import InputError
from .records import Label, Proportion, Record, check_lengths
from .risk_model import RiskModel
from .thresholds import compute_risk_threshold, exceeds_threshold

DEFAULT_THRESHOLD = 0.5
EQUIVOCAL_MARGIN = 0.02
RISK_GROUPS = ("low risk", "high risk")


class Cutoffs(NamedTuple):
    """Threshold, and the bounds of the equivocal zone: numbers, or arrays by sample."""

    threshold: Any = DEFAULT_THRESHOLD
    low: Any = DEFAULT_THRESHOLD - EQUIVOCAL_MARGIN
    high: Any = DEFAULT_THRESHOLD + EQUIVOCAL_MARGIN

    @classmethod
    def center_on(cls, threshold: float) -> "Cutoffs":
        """Build the default zone around ``threshold``."""
        low, high = np.clip([threshold - EQUIVOCAL_MARGIN, threshold + EQUIVOCAL_MARGIN], 0, 1)
        return cls(float(threshold), float(low), float(high))


def stretch_scores(scores: Any, threshold: float) -> Any:
    """Map scores piecewise linearly, so that ``threshold`` becomes 0.5 and 0 and 1 stay."""
    return np.interp(scores, [0, threshold, 1], [0, DEFAULT_THRESHOLD, 1])


class DecisionRule(Record, frozen=True, tag_field="rule", kw_only=True):
    """Rule that turns scores into calls.

    Scores are samples x classes, or one risk score for each sample. Where a method takes
    ``cutoffs``, they replace the rule's own, and may differ by sample.
    """

    error_rates: list[Proportion] | None = None
    calibration: RiskModel | None = None

    @property
    def task(self) -> str:
        """Kind of target."""
        raise NotImplementedError

    @property
    def default_cutoffs(self) -> Cutoffs | None:
        """Threshold and equivocal zone, or None if the highest score wins."""
        return None

    def check_classes(self, classes: Sequence[Label]) -> None:
        """Reject a rule that does not fit ``classes``."""
        check_lengths(len(classes), "class", [self.error_rates])
        if self.calibration is not None:
            self.check_risk_model(self.calibration, classes)

    def check_risk_model(self, model: RiskModel, classes: Sequence[Label]) -> None:
        """Reject a risk model of another target."""
        check_lengths(len(classes), "class", [model.intercepts])

    def convert_scores(self, shares: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
        """Convert a predictor's class scores to those that the rule reads."""
        return shares

    def compute_calls(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None = None
    ) -> np.ndarray:
        """Compute the index in ``classes`` of each sample's call."""
        raise NotImplementedError

    def tabulate_calls(
        self,
        samples: Any,
        scores: np.ndarray,
        classes: Sequence[Label],
        probabilities: np.ndarray | None = None,
        cutoffs: Cutoffs | None = None,
    ) -> pd.DataFrame:
        """Tabulate ``sample``, ``score``, ``call``, ``equivocal`` and any ``probability``."""
        codes = self.compute_calls(scores, classes, cutoffs)
        columns = {
            "sample": np.asarray(samples),
            "score": self._select_reported(scores, classes, codes),
            "call": np.array(classes)[codes],
            "equivocal": self._find_equivocal(scores, classes, cutoffs),
        }
        by_class = {"score": scores}
        if probabilities is not None:
            columns["probability"] = self._select_reported(probabilities, classes, codes)
            by_class["probability"] = probabilities
        if len(classes) > 2:
            for name, values in by_class.items():
                columns |= {f"{name}_{label}": values[:, i] for i, label in enumerate(classes)}
        return pd.DataFrame(columns)

    def _select_reported(
        self, values: np.ndarray, classes: Sequence[Label], codes: np.ndarray
    ) -> np.ndarray:
        """Select the one score or probability that each sample's row reports."""
        raise NotImplementedError

    def _find_equivocal(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None
    ) -> np.ndarray:
        return np.zeros(len(scores), dtype=bool)


class ThresholdRule(DecisionRule, frozen=True, tag="threshold"):
    """Rule for two classes. With ``strict``, a score equal to the threshold is negative."""

    positive: Label
    threshold: Proportion
    equivocal: tuple[Proportion, Proportion]
    stretch_from: Proportion | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        if self.equivocal[0] > self.equivocal[1]:
            raise InputError("The equivocal zone must have its lower end first")

    @property
    def task(self) -> str:
        """Kind of target."""
        return "binary"

    @property
    def default_cutoffs(self) -> Cutoffs:
        """Threshold and equivocal zone."""
        return Cutoffs(self.threshold, *self.equivocal)

    def check_classes(self, classes: Sequence[Label]) -> None:
        """Require two classes, one of them the positive one."""
        if len(classes) != 2 or self.positive not in classes:
            raise InputError(f"A threshold needs two classes, one of them {self.positive!r}")
        super().check_classes(classes)

    def convert_scores(self, shares: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
        """Stretch the scores, if the model does."""
        if self.stretch_from is None:
            return shares
        is_positive = np.arange(2) == classes.index(self.positive)
        scores = stretch_scores(shares[:, is_positive], self.stretch_from)
        return np.where(is_positive, scores, 1 - scores)

    def compute_calls(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None = None
    ) -> np.ndarray:
        """Compare the score of the positive class with the threshold."""
        positive, threshold = (
            classes.index(self.positive),
            (cutoffs or self.default_cutoffs).threshold,
        )
        is_positive = exceeds_threshold(scores[:, positive], threshold, strict=self.strict)
        return np.where(is_positive, positive, 1 - positive)

    def _select_reported(self, values: np.ndarray, classes: Sequence[Label], codes: Any) -> Any:
        return values[:, classes.index(self.positive)]

    def _find_equivocal(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None
    ) -> np.ndarray:
        _, low, high = cutoffs or self.default_cutoffs
        positive_scores = scores[:, classes.index(self.positive)]
        return (low <= positive_scores) & (positive_scores <= high)


class HighestScoreRule(DecisionRule, frozen=True, tag="highest_score"):
    """Rule for any number of classes; a tie goes to the earlier class."""

    margin: Proportion
    ruled_out_below: list[Proportion] | None = None

    @property
    def task(self) -> str:
        """Kind of target."""
        return "multiclass"

    def check_classes(self, classes: Sequence[Label]) -> None:
        """Require one entry for each class in every list."""
        check_lengths(len(classes), "class", [self.ruled_out_below])
        super().check_classes(classes)

    def compute_calls(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None = None
    ) -> np.ndarray:
        """Call the class with the highest score."""
        return scores.argmax(axis=1)

    def _select_reported(self, values: np.ndarray, classes: Sequence[Label], codes: Any) -> Any:
        return values[np.arange(len(values)), codes]

    def _find_equivocal(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None
    ) -> np.ndarray:
        is_possible = scores >= scores.max(axis=1, keepdims=True) - self.margin
        if self.ruled_out_below is not None:
            is_possible |= scores >= self.ruled_out_below
        return is_possible.sum(axis=1) > 1


class RiskGroupRule(DecisionRule, frozen=True, tag="risk_group"):
    """Rule for survival: a risk score above ``threshold`` is high risk, the second class."""

    threshold: float

    @property
    def task(self) -> str:
        """Kind of target."""
        return "survival"

    @property
    def default_cutoffs(self) -> Cutoffs:
        """Threshold, with an empty equivocal zone."""
        return Cutoffs(self.threshold, self.threshold, self.threshold)

    def check_classes(self, classes: Sequence[Label]) -> None:
        """Require two risk groups."""
        check_lengths(2, "risk group", [classes])
        super().check_classes(classes)

    def check_risk_model(self, model: RiskModel, classes: Sequence[Label]) -> None:
        """Require a Cox model."""
        if model.baseline is None:
            raise InputError("The risk model of a survival signature needs a baseline hazard")

    def convert_scores(self, shares: np.ndarray, classes: Sequence[Label]) -> np.ndarray:
        """Return the membership in poor prognosis."""
        return shares[:, 1]

    def compute_calls(
        self, scores: np.ndarray, classes: Sequence[Label], cutoffs: Cutoffs | None = None
    ) -> np.ndarray:
        """Compare the risk score with the threshold."""
        threshold = (cutoffs or self.default_cutoffs).threshold
        return exceeds_threshold(scores, threshold, strict=True).astype(np.intp)

    def _select_reported(self, values: np.ndarray, classes: Sequence[Label], codes: Any) -> Any:
        return values


AnyDecisionRule = ThresholdRule | HighestScoreRule | RiskGroupRule


def make_decision_rule(
    target: Any,
    classes: Sequence[Label],
    training_scores: np.ndarray | None = None,
    cutoffs: Cutoffs | None = None,
) -> AnyDecisionRule:
    """Build the rule of a `Target`, without calibration.

    By default it agrees with the estimators' ``predict``: the highest score wins, and a tie goes
    to the earlier class. Risk groups are cut at the median of ``training_scores``.
    """
    if target.task == "survival":
        assert training_scores is not None
        return RiskGroupRule(compute_risk_threshold(training_scores))
    if target.task == "multiclass":
        return HighestScoreRule(2 * EQUIVOCAL_MARGIN)
    threshold, low, high = map(float, cutoffs or Cutoffs())
    strict = threshold == DEFAULT_THRESHOLD and target.positive == 1
    return ThresholdRule(classes[target.positive], threshold, (low, high), strict=strict)
