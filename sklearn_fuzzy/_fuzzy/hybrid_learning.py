"""Jang's hybrid learning: least squares for the consequents, a gradient step for the premises."""

from dataclasses import dataclass

import numpy as np

from .._progress import show_progress
from .consequents import ConsequentSolver, compute_rule_outputs
from .rules import (
    RuleInputs,
    backpropagate_softmax,
    compute_log_firing,
    compute_premise_gradient,
    compute_softmax,
)

_N_ITER_NO_CHANGE = 10
_ERROR_RATIO_TOLERANCE = 1.01


@dataclass(frozen=True)
class Epoch:
    """Optimal consequents for fixed memberships, with the loss and its membership gradient."""

    premises: np.ndarray
    consequents: np.ndarray
    loss: float
    gradient: np.ndarray


class HybridLearner:
    """Trainer of Sugeno rules for centered ``targets`` of shape (n_samples, n_outputs).

    ``memberships`` has the shape (n_parameters, n_memberships, n_inputs). ``terms``, of shape
    (n_rules, n_inputs), indexes the memberships of each rule; on a grid, rules share them.
    """

    def __init__(
        self,
        inputs: RuleInputs,
        targets: np.ndarray,
        weights: np.ndarray,
        memberships: np.ndarray,
        terms: np.ndarray,
        order: int,
    ) -> None:
        self.inputs, self.targets, self.start = inputs, targets, memberships
        self.total_weight = weights.sum()
        self.normalized_weights = weights[:, None] / self.total_weight
        positions = np.arange(memberships.size).reshape(memberships.shape)
        self.positions = np.take_along_axis(positions, terms[None], axis=1)
        self.solver = ConsequentSolver(inputs.values, weights, len(terms), order)

    def select_alpha(self, alphas: np.ndarray) -> tuple[float, float]:
        """Return the first alpha within 1% of the least leave-one-out error, and its error."""
        firing = compute_softmax(compute_log_firing(self.inputs, self.start.take(self.positions)))
        errors = self.solver.compute_loo_errors(firing, self.targets, alphas)
        chosen = np.argmax(errors <= _ERROR_RATIO_TOLERANCE * errors.min())
        return float(alphas[chosen]), float(errors[chosen])

    def run_epoch(self, memberships: np.ndarray, alpha: float) -> Epoch:
        """Solve the consequents and differentiate the loss in the memberships."""
        premises = memberships.take(self.positions)
        firing = compute_softmax(compute_log_firing(self.inputs, premises))
        consequents, penalty = self.solver.solve_consequents(firing, self.targets, alpha)
        outputs = compute_rule_outputs(self.inputs.values, consequents)
        errors = np.einsum("nr,rkn->nk", firing, outputs) - self.targets
        weighted = self.normalized_weights * errors
        loss = float(np.vdot(weighted, errors) + penalty / self.total_weight)
        upstream = backpropagate_softmax(firing, np.einsum("rkn,nk->rn", outputs, 2 * weighted).T)
        by_rule = compute_premise_gradient(self.inputs, premises, upstream)
        gradient = np.bincount(self.positions.ravel(), by_rule.ravel(), memberships.size)
        return Epoch(premises, consequents, loss, gradient.reshape(memberships.shape))

    def train_rules(
        self, alpha: float, step: float, max_iter: int, tol: float
    ) -> tuple[Epoch, list[float]]:
        """Return the epoch with the lowest loss, and the loss of every epoch."""
        memberships, best, trend = self.start, None, ""
        losses: list[float] = []
        for _ in show_progress(range(max_iter), description="Training rules"):
            epoch = self.run_epoch(memberships, alpha)
            if best is None or epoch.loss < best.loss:
                best = epoch
            if losses:
                trend += "-" if epoch.loss < losses[-1] else "+"
            losses.append(epoch.loss)
            length = np.sqrt(np.vdot(epoch.gradient, epoch.gradient))
            if length <= 1e-12 * epoch.loss or _has_stalled(losses, tol):
                break
            # Jang's rule: lengthen the step after four decreases, shorten it on oscillation.
            if trend.endswith(("----", "+-+-")):
                step, trend = step * (1.1 if trend.endswith("--") else 0.9), ""
            memberships = memberships - step / length * epoch.gradient
        assert best is not None
        return best, losses


def _has_stalled(losses: list[float], tol: float) -> bool:
    """Return whether the last epochs lowered the loss by less than the fraction ``tol``."""
    if tol == 0 or len(losses) <= _N_ITER_NO_CHANGE:
        return False
    return min(losses[-_N_ITER_NO_CHANGE:]) > (1 - tol) * min(losses[:-_N_ITER_NO_CHANGE])
