"""Møller's scaled conjugate gradients, which need no line search."""

from collections.abc import Callable

import numpy as np

from .._progress import show_progress

_FINITE_DIFFERENCE_STEP = 1e-4


def minimize_scg(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    max_iter: int,
    tol: float,
) -> tuple[np.ndarray, list[float]]:
    """Minimize ``objective``; return the final point and the loss after each iteration.

    ``objective`` returns the loss and its gradient. The loss never rises, and the search ends at
    a step that lowers it by less than the fraction ``tol``.
    """
    point, (loss, gradient) = start, objective(start)
    direction, damping = -gradient, 1e-3
    losses: list[float] = []
    for _ in show_progress(range(max_iter), description="Training rules"):
        if direction @ gradient >= 0:
            direction = -gradient
        descent, squared_length = -direction @ gradient, direction @ direction
        if descent <= 1e-14 * loss:
            return point, [*losses, loss]
        # A finite difference of gradients gives the curvature along the direction.
        epsilon = _FINITE_DIFFERENCE_STEP / np.sqrt(squared_length)
        curvature = direction @ (objective(point + epsilon * direction)[1] - gradient) / epsilon
        damping = max(damping, -2 * curvature / squared_length)
        step = descent / (curvature + damping * squared_length)
        new_loss, new_gradient = objective(point + step * direction)
        reduction = loss - new_loss
        # Actual over predicted reduction, which adapts the damping as in a trust region.
        reduction_ratio = 2 * reduction / (step * descent)
        if reduction >= 0:
            point, loss = point + step * direction, new_loss
            conjugacy = new_gradient @ (new_gradient - gradient) / descent
            direction, gradient = conjugacy * direction - new_gradient, new_gradient
        losses.append(loss)
        if reduction_ratio > 0.75:
            damping /= 4
        elif reduction_ratio < 0.25:
            damping *= 4
        if 0 <= reduction < tol * loss:
            break
    return point, losses
