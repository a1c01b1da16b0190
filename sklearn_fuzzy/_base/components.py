"""Components of a fitted model, its scores and its selected features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class FittedComponents:
    """Parts of a fitted model, taken out of any pipelines, searches and wrappers.

    Attributes
    ----------
    transformers : list
        Every step between the input and ``predictor``, in order, without samplers.
    search : estimator or None
        Innermost estimator with a ``best_estimator_``.
    predictor : estimator
        Estimator that computes the scores.
    wrappers : list
        Estimators that hold one fitted model, such as a threshold or an outer search,
        outermost first.
    """

    transformers: list[Any]
    search: Any
    predictor: Any
    wrappers: list[Any]

    @property
    def selector(self) -> Any:
        """Last transformer that selects features, or None."""
        return next((s for s in reversed(self.transformers) if hasattr(s, "get_support")), None)

    @property
    def preprocessing(self) -> list[Any]:
        """Transformers other than ``selector``, in order."""
        selector = self.selector
        return [step for step in self.transformers if step is not selector]

    def transform(self, X: Any) -> Any:
        """Transform ``X`` into the input of ``predictor``."""
        for step in self.transformers:
            X = step.transform(X)
        return X


def get_fitted_components(model: Any) -> FittedComponents:
    """Take a fitted model apart. An ensemble of several models counts as one predictor."""
    transformers: list[Any] = []
    wrappers: list[Any] = []
    search = None
    while True:
        *steps, model = list_steps(model)
        transformers += steps
        if hasattr(model, "best_estimator_"):
            wrappers += [] if search is None else [search]
            search, model = model, model.best_estimator_
        elif _wraps_one_model(model):
            wrappers.append(model)
            model = model.estimator_
        else:
            return FittedComponents(transformers, search, model, wrappers)


def list_steps(model: Any) -> list[Any]:
    """Flatten nested pipelines into the steps that act at prediction time."""
    if not isinstance(model, Pipeline):
        return [model]
    steps = [step for _, outer in model.steps for step in list_steps(outer)]
    return [step for step in steps if hasattr(step, "fit") and not hasattr(step, "fit_resample")]


def get_final_step(model: Any) -> Any:
    """Return the last step of a pipeline, fitted or not, and any other estimator unchanged."""
    return get_final_step(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def apply_transformers(model: Any, X: Any) -> Any:
    """Transform ``X`` into the input of the `get_final_step` of a fitted model."""
    final_step = get_final_step(model)
    for step in list_steps(model):
        if step is not final_step:
            X = step.transform(X)
    return X


def compute_class_scores(model: Any, X: Any, classes: np.ndarray) -> np.ndarray:
    """Score samples x ``classes``: probabilities, else decision values, else calls as 0 and 1.

    Classes that the model was not trained on score lowest.
    """
    if hasattr(model, "predict_proba"):
        scores, lowest = model.predict_proba(X), 0.0
    elif hasattr(model, "decision_function"):
        scores, lowest = model.decision_function(X), float(np.finfo(np.float32).min)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
    else:
        return (np.asarray(model.predict(X))[:, None] == classes).astype(float)
    if len(model.classes_) == len(classes):
        return np.asarray(scores, dtype=float)
    aligned = np.full((len(scores), len(classes)), lowest, dtype=float)
    aligned[:, np.searchsorted(classes, model.classes_)] = scores
    return aligned


def compute_scores_and_calls(
    model: Any, X: Any, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the class scores, and the index in ``classes`` of each prediction."""
    model, X = get_final_step(model), apply_transformers(model, X)
    return compute_class_scores(model, X, classes), np.searchsorted(classes, model.predict(X))


def get_selected_features(model: Any, names: np.ndarray | None = None) -> np.ndarray | None:
    """Return the features that a fitted model selected, or None if it selects none.

    ``names`` are those of its input columns, for a model that was not told them.
    """
    if isinstance(model, Pipeline):
        return _get_pipeline_features(model, names)
    if hasattr(model, "selected_features_"):
        if names is None or hasattr(model, "feature_names_in_"):
            return np.asarray(model.selected_features_)
        schema = model.schema_
        renamed = dict(zip(schema.names, schema.rename_columns(names).names, strict=True))
        return np.array([renamed[name] for name in model.selected_features_], dtype=object)
    if hasattr(model, "get_support"):
        kept = model.get_feature_names_out(names)
        if not hasattr(model, "scores_"):
            return kept
        return kept[np.argsort(-model.scores_[model.get_support()], kind="stable")]
    if hasattr(model, "best_estimator_"):
        return get_selected_features(model.best_estimator_, names)
    return get_selected_features(model.estimator_, names) if _wraps_one_model(model) else None


def _wraps_one_model(model: Any) -> bool:
    # In an ensemble, estimator_ is the unfitted template; in a selector, it takes other columns.
    return hasattr(model, "estimator_") and not (
        hasattr(model, "estimators_") or hasattr(model, "get_support")
    )


def _get_pipeline_features(pipeline: Pipeline, names: np.ndarray | None) -> np.ndarray | None:
    steps = list_steps(pipeline)
    for index, step in reversed(list(enumerate(steps))):
        if (features := get_selected_features(step)) is None:
            continue
        if not hasattr(step, "feature_names_in_"):
            # An earlier step dropped the names or some columns, and can name its output.
            for earlier in steps[:index]:
                has_names = hasattr(earlier, "get_feature_names_out")
                names = earlier.get_feature_names_out(names) if has_names else None
            features = get_selected_features(step, names)
        return features
    return None
