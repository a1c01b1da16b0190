"""Slow, literal versions of the formulas. Nothing here imports the package.

A table is a frame: ``g_lower`` and ``g_upper`` are an interval, a column that is not numeric
is categorical. Classes are in sorted order.
"""

from functools import reduce
from itertools import combinations

import numpy as np
import pandas as pd

MEMBERSHIPS = ("gaussian", "binomial", "binomial_distance")
CONNECTIVES = ("geometric", "minmax", "product", "lukasiewicz", "hamacher", "3pi")


def iterate_features(X):
    """Yield the kind and the values of each feature; numbers and intervals have two bounds."""
    frame = pd.DataFrame(X).rename(columns=str)
    for name, column in frame.items():
        if name.endswith("_lower"):
            bounds = frame[[name, name.replace("_lower", "_upper")]].to_numpy(float)
            yield "interval", np.where(np.isnan(bounds).any(axis=1)[:, None], np.nan, bounds)
        elif column.dtype.kind not in "fiu":
            yield "categorical", column.to_numpy(object)
        elif not name.endswith("_upper"):
            yield "numeric", np.column_stack([column, column]).astype(float)


def compute_similarity(lower, upper, other_lower, other_upper):
    shared = np.minimum(upper, other_upper) - np.maximum(lower, other_lower)
    hull = np.maximum(upper, other_upper) - np.minimum(lower, other_lower)
    ratio = np.where(hull < 1e-12, 1.0, np.maximum(shared, 0) / np.maximum(hull, 1e-12))
    return (ratio + 1 - np.maximum(-shared, 0)) / 2


def compute_number_adequacy(x, mean, sd, membership):
    if membership == "gaussian":
        return np.exp(-((x - mean) ** 2) / (2 * max(sd, 0.01) ** 2))
    rho = np.clip(mean, 1e-6, 1 - 1e-6)
    binomial = rho**x * (1 - rho) ** (1 - x)
    return binomial if membership == "binomial" else binomial / (x**x * (1 - x) ** (1 - x))


def compute_feature_adequacy(kind, train, y, new, membership, shrinkage):
    """Compute new samples x (the classes, then the non-informative class); NaN where left out."""
    seen = ~pd.isna(train if kind == "categorical" else train[:, 0])
    by_class = [train[seen & (y == label)] for label in np.unique(y)]
    distinct = {value if kind == "categorical" else tuple(value) for value in train[seen]}
    if len(distinct) < 2 or not all(map(len, by_class)):
        return np.full((len(new), len(by_class) + 1), np.nan)
    if kind == "categorical":
        return np.array(
            [
                [(list(own).count(value) + 1) / (len(own) + len(distinct)) for own in by_class]
                + [1 / len(distinct)]
                if value in distinct
                else [np.nan] * (len(by_class) + 1)
                for value in new
            ]
        )
    low, high = train[seen].min(), train[seen].max()
    lower, upper = np.clip((new - low) / (high - low), 0, 1).T
    by_class = [(own - low) / (high - low) for own in by_class]
    if kind == "interval" or membership == "similarity":
        prototypes = [*(own.mean(axis=0) for own in by_class), (0, 1)]
        return np.column_stack([compute_similarity(lower, upper, *bounds) for bounds in prototypes])
    prototypes = []
    for own in by_class:
        variance = own[:, 0].var(ddof=1) if len(own) > 1 else 0.0
        prototypes.append((own.mean(), np.sqrt((1 - shrinkage) * variance + shrinkage / 16)))
    prototypes.append((0.5, 0.25))
    return np.column_stack(
        [compute_number_adequacy(lower, *pair, membership) for pair in prototypes]
    )


def marginal_adequacy(X, y, new, membership="gaussian", shrinkage=0.0, non_informative=False):
    """Compute new samples x classes x features, optionally with the non-informative class."""
    adequacies = [
        compute_feature_adequacy(kind, train, np.asarray(y), values, membership, shrinkage)
        for (kind, train), (_, values) in zip(
            iterate_features(X), iterate_features(new), strict=True
        )
    ]
    return np.stack(adequacies, axis=-1)[:, : None if non_informative else -1]


def aggregate_adequacies(m, connective, exigency):
    """Compute the global adequacy of one sample to one class."""
    m = m[~np.isnan(m)]
    if connective == "3pi":
        return m.prod() / (m.prod() + (1 - m).prod())
    if connective == "geometric":
        t, s = np.exp(np.log(m).mean()), -np.expm1(np.log1p(-np.minimum(m, 1 - 1e-6)).mean())
    elif connective == "minmax":
        t, s = m.min(), m.max()
    elif connective == "product":
        t, s = m.prod(), 1 - (1 - m).prod()
    elif connective == "lukasiewicz":
        t, s = max(0, m.sum() - (len(m) - 1)), min(1, m.sum())
    else:
        t = reduce(lambda a, b: a * b / (a + b - a * b) if a + b else 0, m)
        s = reduce(lambda a, b: (a + b - 2 * a * b) / (1 - a * b) if a * b < 1 else 1, m)
    return exigency * t + (1 - exigency) * s


def global_adequacy(marginal, connective="geometric", exigency=1.0):
    with np.errstate(divide="ignore"):
        return np.apply_along_axis(aggregate_adequacies, -1, marginal, connective, exigency)


def margins(X, y, membership="gaussian", class_weight="balanced", rival="mean", shrinkage=0.0):
    """Compute MEMBAS's margins, or InterSym's for the membership "similarity"."""
    y = np.asarray(y)
    total = 0.0
    for label, adequacy in zip(y, marginal_adequacy(X, y, X, membership, shrinkage), strict=True):
        own = np.unique(y) == label
        others = adequacy[~own].mean(axis=0) if rival == "mean" else adequacy[~own].max(axis=0)
        cost = 1 / np.sum(y == label) if class_weight == "balanced" else 1
        total = total + cost * np.nan_to_num(adequacy[own][0] - others)
    return total


def compute_weights(margins):
    return np.maximum(margins, 0) / np.linalg.norm(np.maximum(margins, 0))


def scale_by_sigmoid(train, new=None):
    """Apply to ``new`` the sigmoid of each column of ``train``."""
    lower, median, upper = np.nanquantile(train, [0.25, 0.5, 0.75], axis=0)
    scale = np.maximum((upper - lower) / 1.349, np.nanmean(np.abs(train - median), axis=0) / 2)
    return 1 / (1 + np.exp(-((train if new is None else new) - median) / scale))


def compute_poor_membership(y):
    """Compute each patient's membership in poor prognosis from the Kaplan-Meier product."""
    event, time = y["event"], y["time"]

    def compute_survival(is_included):
        times = np.unique(time[event & is_included])
        return np.prod([1 - np.sum(event & (time == t)) / np.sum(time >= t) for t in times])

    before = np.array([compute_survival(time < t) for t in time])
    after = np.array([compute_survival(time <= t) for t in time])
    return np.where(event, (before + after) / 2, after / 2)


def compute_effects(X, y):
    """Compute the standardized effects (class pairs x features) and the residual correlations."""
    scaled = scale_by_sigmoid(np.asarray(X, dtype=float))
    scaled = np.where(np.isnan(scaled), np.nanmean(scaled, axis=0), scaled)
    if y.dtype.names:
        membership = compute_poor_membership(y)
        standardized = (membership - membership.mean()) / membership.std()
        slopes, intercepts = np.polyfit(standardized, scaled, 1)
        differences, residuals = [slopes], scaled - intercepts - np.outer(standardized, slopes)
    else:
        classes, codes = np.unique(y, return_inverse=True)
        means = np.array([scaled[y == label].mean(axis=0) for label in classes])
        differences = [second - first for first, second in combinations(means, 2)]
        residuals = scaled - means[codes]
    return np.array(differences) / residuals.std(axis=0), np.corrcoef(residuals.T)


def select_forward(effects, correlations, shrinkage, size, required=()):
    """Select features by solving for every candidate set; return them and their separations."""
    shrunk = (1 - shrinkage) * correlations + shrinkage * np.eye(len(correlations))

    def compute_separation(subset):
        block = shrunk[np.ix_(subset, subset)]
        distances = [pair[subset] @ np.linalg.solve(block, pair[subset]) for pair in effects]
        return -8 * np.log(np.mean(np.exp(-np.array(distances) / 8)))

    chosen = list(required)
    while len(chosen) < size:
        candidates = [[*chosen, j] for j in range(len(shrunk)) if j not in chosen]
        chosen = max(candidates, key=compute_separation)
    return chosen, [compute_separation(chosen[: step + 1]) for step in range(size)]
