"""Consequents of Sugeno rules, fitted by ridge regression on the normalized firing.

A rule's coefficients are a part that all rules share plus a part of its own, each with the
same penalty. With few samples the model therefore shrinks toward a single linear fit.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.linalg.lapack import dposv, dpotrs

from ..exceptions import InputError

MAX_EQUATIONS = 6000
_CONSTANT_SCALE = 3**0.5
_BLOCK_CELLS = 1 << 21
_MAX_LEFT_OUT_FRACTION = 0.05
_MIN_ITERATIVE_UNKNOWNS = 150
_MAX_CG_ITERATIONS = 8
_CG_TOLERANCE = 1e-5


def compute_sugeno_output(
    values: np.ndarray, firing: np.ndarray, consequents: np.ndarray
) -> np.ndarray:
    """Average the rule outputs by firing strength, into shape (n_samples, n_outputs)."""
    return np.einsum("nr,rkn->nk", firing, compute_rule_outputs(values, consequents))


def compute_rule_outputs(values: np.ndarray, consequents: np.ndarray) -> np.ndarray:
    """Compute the output of each rule, of shape (n_rules, n_outputs, n_samples).

    ``consequents`` is (n_rules, n_terms, n_outputs): a constant, then any slopes of the inputs.
    """
    slopes = consequents[:, 1:]
    return _apply_coefficients(values[:, : slopes.shape[1]], slopes) + consequents[:, 0, :, None]


def _apply_coefficients(terms: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    n_rules, n_terms, n_outputs = coefficients.shape
    stacked = coefficients.swapaxes(1, 2).reshape(n_rules * n_outputs, n_terms)
    return (stacked @ terms.T).reshape(n_rules, n_outputs, len(terms))


class ConsequentSolver:
    """Ridge solver that uses the primal or the dual equations, whichever are fewer."""

    def __init__(self, values: np.ndarray, weights: np.ndarray, n_rules: int, order: int) -> None:
        n_samples, n_slopes = len(values), order * values.shape[1]
        self.n_unknowns = n_rules * (n_slopes + 1)
        if min(n_samples, self.n_unknowns) > MAX_EQUATIONS:
            raise InputError(
                f"{n_rules} rules have {self.n_unknowns:,} coefficients, for {n_samples:,} "
                f"samples; one of the two must be at most {MAX_EQUATIONS:,}. Lower n_rules, "
                "select features first, or use order=0."
            )
        self.weights = weights
        self.roots = np.sqrt(weights)[:, None]
        self.scales = np.r_[_CONSTANT_SCALE, np.full(n_slopes, max(n_slopes, 1) ** -0.5)]
        self.terms = np.c_[np.ones(n_samples), values[:, :n_slopes]] * self.scales * self.roots
        # Adding this to the firing is the same as adding the shared part to the unknowns.
        self.shared = (np.sqrt(1 + n_rules) - 1) / n_rules
        self.kernel = self.terms @ self.terms.T if n_samples < self.n_unknowns else None
        # Below this, rounding would leave the equations indefinite.
        self.min_alpha = 1e-14 * np.vdot(self.terms, self.terms)
        self.previous: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def solve_consequents(
        self, firing: np.ndarray, targets: np.ndarray, alpha: float
    ) -> tuple[np.ndarray, float]:
        """Return the consequents and the value of their ridge penalty."""
        alpha = max(alpha, self.min_alpha)
        mixed, scaled = firing + self.shared, targets * self.roots
        solution = self._solve_by_conjugate_gradients(mixed, scaled, alpha)
        if solution is None:
            solution = self._solve_by_cholesky(mixed, scaled, alpha)
        own = solution.reshape(firing.shape[1], len(self.scales), -1)
        consequents = (own + self.shared * own.sum(axis=0)) * self.scales[:, None]
        return consequents, alpha * np.vdot(own, own)

    def compute_loo_errors(
        self, firing: np.ndarray, targets: np.ndarray, alphas: np.ndarray
    ) -> np.ndarray:
        """Compute the mean squared leave-one-out error for each alpha, at fixed firing."""
        mixed, scaled = firing + self.shared, targets * self.roots
        matrix, right_hand_side = self._build_equations(mixed, scaled)
        eigenvalues, vectors = np.linalg.eigh(matrix)
        eigenvalues = np.maximum(eigenvalues, 0)[:, None]
        inverse = 1 / (eigenvalues + np.maximum(alphas, self.min_alpha))
        bases: Iterable[tuple[slice, np.ndarray]]
        if self.kernel is None:
            bases = ((rows, design @ vectors) for rows, design in self._iter_design_blocks(mixed))
        else:
            bases, inverse = [(slice(None), vectors)], inverse * eigenvalues
        coordinates = (vectors.T @ right_hand_side).T[:, :, None] * inverse
        # Duplicates from over-sampling are left out together. The cap keeps this from removing
        # a large group of samples that merely share their categories.
        left_out = np.minimum(max(1, _MAX_LEFT_OUT_FRACTION * self.weights.sum()) / self.weights, 1)
        errors = np.zeros(len(alphas))
        for rows, basis in bases:
            residuals = scaled[rows].T[:, :, None] - basis @ coordinates
            leverage = left_out[rows, None] * (basis**2 @ inverse)
            errors += ((residuals / np.maximum(1 - leverage, 1e-12)) ** 2).sum(axis=(0, 1))
        return errors / self.weights.sum()

    def _solve_by_cholesky(self, mixed: np.ndarray, scaled: np.ndarray, alpha: float) -> np.ndarray:
        matrix, right_hand_side = self._build_equations(mixed, scaled)
        matrix.flat[:: len(matrix) + 1] += alpha
        factor, solution, failed = dposv(matrix.T, right_hand_side, lower=True, overwrite_a=True)
        if failed:
            raise InputError(f"The consequents cannot be solved with alpha={alpha:g}; raise it.")
        if self.kernel is not None:
            return self._multiply_transposed_design(mixed, solution)
        if self.n_unknowns >= _MIN_ITERATIVE_UNKNOWNS:
            self.previous = factor, solution, np.zeros_like(solution)
        return solution

    def _solve_by_conjugate_gradients(
        self, mixed: np.ndarray, scaled: np.ndarray, alpha: float
    ) -> np.ndarray | None:
        """Iterate from the extrapolated last solution; return None if convergence is slow.

        The firing moves little in an epoch, so an old factor is a close preconditioner.
        """
        if self.previous is None:
            return None
        factor, last, drift = self.previous
        solution = last + drift
        errors = scaled - self._multiply_design(mixed, solution)
        residual = self._multiply_transposed_design(mixed, errors) - alpha * solution
        direction, last_excess = np.zeros_like(solution), 1.0
        for _ in range(_MAX_CG_ITERATIONS):
            correction = dpotrs(factor, residual, lower=True)[0]
            # Estimate of the excess of the loss over its minimum.
            excess = np.vdot(residual, correction)
            if excess <= _CG_TOLERANCE * np.vdot(errors, errors):
                self.previous = factor, solution, solution - last
                return solution
            direction, last_excess = correction + excess / last_excess * direction, excess
            change = (
                self._multiply_transposed_design(mixed, self._multiply_design(mixed, direction))
                + alpha * direction
            )
            step = excess / np.vdot(direction, change)
            solution, residual = solution + step * direction, residual - step * change
        return None

    def _multiply_design(self, mixed: np.ndarray, solution: np.ndarray) -> np.ndarray:
        """Multiply the design matrix by ``solution``, without building the matrix."""
        by_rule = solution.reshape(mixed.shape[1], len(self.scales), -1)
        return np.einsum("nr,rkn->nk", mixed, _apply_coefficients(self.terms, by_rule))

    def _multiply_transposed_design(self, mixed: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Multiply the transposed design matrix by ``errors``."""
        spread = (errors.T[:, None] * mixed.T).reshape(-1, len(errors))
        return (spread @ self.terms).reshape(-1, self.n_unknowns).T

    def _build_equations(
        self, mixed: np.ndarray, scaled: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.kernel is not None:
            return self.kernel * (mixed @ mixed.T.copy()), scaled
        matrix = np.zeros((self.n_unknowns, self.n_unknowns))
        right_hand_side = np.zeros((self.n_unknowns, scaled.shape[1]))
        for rows, design in self._iter_design_blocks(mixed):
            matrix += design.T @ design
            right_hand_side += design.T @ scaled[rows]
        return matrix, right_hand_side

    def _iter_design_blocks(self, mixed: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        step = _BLOCK_CELLS // self.n_unknowns
        for start in range(0, len(mixed), step):
            rows = slice(start, start + step)
            design = np.einsum("nr,nt->nrt", mixed[rows], self.terms[rows], order="C")
            yield rows, design.reshape(-1, self.n_unknowns)
