"""Premises of fuzzy rules: their firing strengths and gradients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CENTER, LOG_WIDTH, LOG_SLOPE = 0, 1, 2


@dataclass(frozen=True, eq=False)
class RuleInputs:
    """Standardized samples. A missing value is 0 in ``values`` and False in ``observed``."""

    values: np.ndarray
    observed: np.ndarray

    @cached_property
    def squared_values(self) -> np.ndarray:
        """Squares of ``values``."""
        return self.values**2

    @cached_property
    def presence_mask(self) -> np.ndarray:
        """``observed`` as floats; a single column of ones if nothing is missing."""
        return np.ones((len(self.values), 1)) if self.observed.all() else self.observed * 1.0


def compute_log_firing(inputs: RuleInputs, premises: np.ndarray) -> np.ndarray:
    """Compute the log product of each rule's memberships, of shape (n_samples, n_rules).

    ``premises`` has the shape (n_parameters, n_rules, n_inputs): centers, log widths and, for
    bells, log slopes. A missing value has membership 1 in every rule.
    """
    if len(premises) > LOG_SLOPE:
        rules = premises.swapaxes(0, 1)
        return np.column_stack(
            [-np.logaddexp(0, _compute_bell_exponent(inputs, r)).sum(1) for r in rules]
        )
    # Expanding (x - center)**2 turns the sum over inputs into three matrix products.
    centers, precision = premises[CENTER], np.exp(-2 * premises[LOG_WIDTH])
    slope = precision * centers
    constant = slope * centers
    if inputs.presence_mask.shape[1] == 1:
        constant = constant.sum(axis=1, keepdims=True)
    even = precision @ inputs.squared_values.T + np.dot(constant, inputs.presence_mask.T)
    return (slope @ inputs.values.T - even / 2).T


def compute_premise_gradient(
    inputs: RuleInputs, premises: np.ndarray, upstream: np.ndarray
) -> np.ndarray:
    """Backpropagate the gradient ``upstream`` through `compute_log_firing` to the premises."""
    gradient = np.empty_like(premises)
    if len(premises) > LOG_SLOPE:
        for index, rule in enumerate(premises.swapaxes(0, 1)):
            gradient[:, index] = upstream[:, index] @ _compute_bell_derivatives(inputs, rule)
        return gradient
    centers, precision = premises[CENTER], np.exp(-2 * premises[LOG_WIDTH])
    total, first, second = (
        upstream.T @ power for power in (inputs.presence_mask, inputs.values, inputs.squared_values)
    )
    offset = first - centers * total
    gradient[CENTER] = precision * offset
    gradient[LOG_WIDTH] = precision * (second - centers * (first + offset))
    return gradient


def compute_softmax(logarithms: np.ndarray) -> np.ndarray:
    """Compute the softmax of each row, which stays finite where all exponentials underflow."""
    # NumPy reduces a few long columns much faster than many short rows.
    columns = np.ascontiguousarray(logarithms.T)
    scaled = np.exp(columns - columns.max(axis=0))
    return (scaled / scaled.sum(axis=0)).T


def backpropagate_softmax(firing: np.ndarray, upstream: np.ndarray) -> np.ndarray:
    """Backpropagate the gradient ``upstream`` through `compute_softmax`."""
    weighted = firing * upstream
    return weighted - firing * weighted.sum(axis=1, keepdims=True)


def _compute_bell_exponent(inputs: RuleInputs, rule: np.ndarray) -> np.ndarray:
    """Compute t of the bell 1 / (1 + exp(t)); very negative at the center or if missing."""
    distance = np.abs(inputs.values - rule[CENTER]) * np.exp(-rule[LOG_WIDTH])
    exponent = 2 * np.exp(rule[LOG_SLOPE]) * np.log(np.maximum(distance, 1e-300))
    return np.where(inputs.observed, exponent, -1e3)


def _compute_bell_derivatives(inputs: RuleInputs, rule: np.ndarray) -> np.ndarray:
    """Differentiate the log memberships, into shape (n_parameters, n_samples, n_inputs)."""
    exponent = _compute_bell_exponent(inputs, rule)
    complement = -np.expm1(-np.logaddexp(0, exponent))
    by_width = 2 * np.exp(rule[LOG_SLOPE]) * complement
    offset = inputs.values - rule[CENTER]
    by_center = np.divide(by_width, offset, out=np.zeros_like(offset), where=offset != 0)
    return np.stack([by_center, by_width, -exponent * complement])
