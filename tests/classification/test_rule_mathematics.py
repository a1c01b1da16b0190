"""Rule formulas against reference implementations and finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

from sklearn_fuzzy._fuzzy import consequents
from sklearn_fuzzy._fuzzy.class_rules import ClassRuleLoss
from sklearn_fuzzy._fuzzy.conjugate_gradient import minimize_scg
from sklearn_fuzzy._fuzzy.consequents import ConsequentSolver, compute_sugeno_output
from sklearn_fuzzy._fuzzy.hybrid_learning import Epoch, HybridLearner
from sklearn_fuzzy._fuzzy.partitions import build_grid_partition
from sklearn_fuzzy._fuzzy.rules import RuleInputs, compute_log_firing


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_inputs(rng, missing=0.2):
    observed = rng.random((40, 3)) >= missing
    return RuleInputs(rng.normal(size=(40, 3)) * observed, observed)


def compute_numerical_gradient(loss, point):
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    return np.reshape([(loss(point + h) - loss(point - h)) / 2e-6 for h in steps], point.shape)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("bell", [False, True])
def test_firing_is_the_product_of_memberships(rng, bell, missing):
    inputs, premises = make_inputs(rng, missing), rng.normal(size=(2 + bell, 4, 3)) / 2
    u = (inputs.values[:, None] - premises[0]) / np.exp(premises[1])
    membership = 1 / (1 + abs(u) ** (2 * np.exp(premises[2]))) if bell else np.exp(-(u**2) / 2)
    expected = membership.prod(axis=2, where=inputs.observed[:, None])
    assert_allclose(np.exp(compute_log_firing(inputs, premises)), expected)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("bell", [False, True])
def test_anfis_gradient_matches_finite_differences(rng, bell, order, missing):
    inputs = make_inputs(rng, missing)
    start, terms = rng.normal(size=(2 + bell, 2, 3)) / 2, build_grid_partition(inputs, 2)[2]
    targets, weights = rng.normal(size=(40, 2)), rng.uniform(1, 3, 40)
    learner = HybridLearner(inputs, targets, weights, start, terms, order)
    expected = compute_numerical_gradient(lambda point: learner.run_epoch(point, 0.1).loss, start)
    assert_allclose(learner.run_epoch(start, 0.1).gradient, expected, atol=1e-7)


@pytest.mark.parametrize("hedges", [False, True])
def test_class_rule_gradient_matches_finite_differences(rng, hedges):
    shape = (2 + hedges, 4, 3)
    start, point = rng.normal(size=(2, np.prod(shape) + 4)) / 2
    targets, votes = np.eye(3)[rng.integers(3, size=40)], np.eye(3)[[0, 0, 1, 2]]
    weights = rng.uniform(1, 3, 40)
    loss = ClassRuleLoss(make_inputs(rng), targets, weights, votes, start, shape, 0.5)
    assert_allclose(
        loss(point)[1], compute_numerical_gradient(lambda p: loss(p)[0], point), atol=1e-7
    )


def fit_reference_ridge(values, firing, targets, weights, alpha):
    """Fitted values, with explicit columns for the shared part and for each rule's own."""
    terms = np.c_[np.full(len(values), 3**0.5), values / values.shape[1] ** 0.5]
    design = np.hstack([terms, *(terms * rule[:, None] for rule in firing.T)])
    weighted = design.T * weights
    gram = weighted @ design + alpha * np.eye(design.shape[1])
    return design @ np.linalg.solve(gram, weighted @ targets)


@pytest.mark.parametrize("n_inputs", [3, 30], ids=["unknowns", "samples"])
def test_consequents_and_leave_one_out_match_literal_ridge(rng, monkeypatch, n_inputs):
    monkeypatch.setattr(consequents, "_BLOCK_CELLS", 100)
    values, targets = rng.normal(size=(40, n_inputs)), rng.normal(size=(40, 2))
    firing, weights = rng.dirichlet(np.ones(3), 40), rng.uniform(1, 2, 40)
    solver = ConsequentSolver(values, weights, 3, order=1)
    fitted = compute_sugeno_output(
        values, firing, solver.solve_consequents(firing, targets, 0.3)[0]
    )
    assert_allclose(fitted, fit_reference_ridge(values, firing, targets, weights, 0.3))
    held_out = [
        fit_reference_ridge(values, firing, targets, weights * keep, 0.3)[row]
        for row, keep in enumerate(1 - np.eye(40))
    ]
    expected = np.average(((held_out - targets) ** 2).sum(axis=1), weights=weights)
    assert_allclose(solver.compute_loo_errors(firing, targets, np.array([0.3])), expected)


def test_iterative_consequents_match_exact_solution(rng):
    values, targets, weights = rng.normal(size=(300, 50)), rng.normal(size=(300, 2)), np.ones(300)
    start, end = rng.dirichlet(np.ones(3), (2, 300))
    solver = ConsequentSolver(values, weights, 3, order=1)
    for fraction in [0, 0.02, 0.04, 0.06, 1]:
        firing = (1 - fraction) * start + fraction * end
        fitted = compute_sugeno_output(
            values, firing, solver.solve_consequents(firing, targets, 0.3)[0]
        )
        assert_allclose(
            fitted, fit_reference_ridge(values, firing, targets, weights, 0.3), atol=0.02
        )


@pytest.mark.parametrize(
    ("losses", "factor"), [([9, 8, 7, 6, 5, 4], 1.1), ([5, 6, 4, 5, 3, 2], 0.9)]
)
def test_step_length_follows_jangs_rules(rng, losses, factor):
    inputs, start, visited = make_inputs(rng), np.zeros((2, 1, 3)), []
    terms = np.zeros((1, 3), dtype=int)
    learner = HybridLearner(inputs, np.zeros((40, 1)), np.ones(40), start, terms, 1)

    def run_mock_epoch(memberships, alpha):
        visited.append(memberships.ravel())
        return Epoch(memberships, start, losses[len(visited) - 1], start + 7)

    learner.run_epoch = run_mock_epoch
    learner.train_rules(1.0, 0.01, len(losses), 0)
    assert_allclose(np.linalg.norm(np.diff(visited, axis=0), axis=1), [0.01] * 4 + [0.01 * factor])


def test_conjugate_gradients_find_rosenbrocks_minimum():
    point, losses = minimize_scg(lambda p: (rosen(p), rosen_der(p)), np.array([-1.2, 1.0]), 200, 0)
    assert_allclose(point, 1, atol=1e-5)
    assert (np.diff(losses) <= 0).all()
