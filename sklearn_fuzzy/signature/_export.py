"""Convert a fitted model to the records of a signature."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from .._base.components import FittedComponents, get_fitted_components
from .._base.decision import (
    RISK_GROUPS,
    AnyDecisionRule,
    Cutoffs,
    HighestScoreRule,
    ThresholdRule,
    make_decision_rule,
    stretch_scores,
)
from .._base.fitting import take_rows
from .._base.records import KIND_NAMES, Label
from .._base.risk_model import fit_risk_model
from .._base.targets import ClassTarget, Target, read_target
from .._names import label_text, quote_names
from .._table import Schema, Table, as_table, get_declared_types, read_table
from .._table.labels import get_positive_index
from ..exceptions import InputError
from ..preprocessing import TransformerState
from ._document import (
    FORMAT,
    VERSION,
    Document,
    Input,
    apply_steps,
    build_input_schema,
    decode_document,
    encode_document,
)
from ._training import Training, choose_controls

_COMPARED_SAMPLE_COUNT = 64
# Allows for float32 rounding in another order; any other cause is far larger.
_SCORE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class ExportOptions:
    """Arguments of `Signature.from_estimator`."""

    pos_label: Any
    class_names: Mapping[Any, Label]
    threshold: float | None
    zone: tuple[float, float] | None
    error_rate: float | None
    horizon: float | None
    rule: AnyDecisionRule | None
    scale: Any
    provenance: Mapping[str, Any]


def export_model(model: Any, X: Any, y: Any, options: ExportOptions) -> Document:
    """Record a model, and verify that the record scores ``X`` as the model does."""
    components = get_fitted_components(model)
    _check_components(components)
    first = (*components.transformers, components.predictor)[0]
    if hasattr(first, "schema_"):
        table = read_table(first, X, reset=False, check_values=False)
    else:
        table = as_table(X, get_declared_types(model))
    table = replace(table, schema=replace(table.schema, given_names=_get_input_names(X, table)))
    target = _read_training_target(components, X, y, options)
    if isinstance(target, ClassTarget):
        classes = [options.class_names.get(c, c) for c in target.labels.classes.tolist()]
        rule = options.rule or _export_rule(components, target, classes, options)
        codes = target.labels.codes
    else:
        classes, scores = list(RISK_GROUPS), model.predict(X)
        rule = options.rule or _export_risk_rule(components, target, scores)
        codes = np.argsort(np.argsort(scores)) * 2 // len(scores)

    acting, names = _list_acting_steps(components.transformers, table.schema.names)
    predictor = components.predictor
    classifier = predictor.export_state(_rename_schema(predictor, names), classes)
    if not (features := {name for name, _ in classifier.list_inputs()}):
        raise InputError("This model cannot be saved: none of its features varied in training.")
    preparation, steps, controls, inputs = _export_steps(acting, features, table, codes)
    inputs = _add_genes(inputs, components.transformers)
    training_inputs = _select_inputs(table, inputs, preparation)
    try:
        draft = Document(
            format=FORMAT,
            format_version=VERSION,
            provenance=_describe_model(components, table) | dict(options.provenance),
            classes=classes,
            scale=options.scale or next(filter(None, map(_get_input_scale, preparation)), None),
            decision=rule,
            inputs=inputs,
            preparation=preparation,
            training=Training.from_table(
                apply_steps(preparation, training_inputs), codes, controls
            ),
            steps=steps,
            classifier=classifier,
        )
        document = decode_document(encode_document(draft))
    except (InputError, TypeError) as error:
        raise InputError(f"This model cannot be saved. {error}") from None
    _check_same_scores(document, training_inputs, model, X)
    return document


def _check_components(components: FittedComponents) -> None:
    for step in components.transformers:
        if not (hasattr(step, "export_state") or hasattr(step, "get_support")):
            raise InputError(
                f"The step {type(step).__name__} cannot be saved in a signature. Samplers, "
                "selectors and the transformers of sklearn_fuzzy can."
            )
    check_is_fitted(components.predictor)
    if not hasattr(components.predictor, "export_state"):
        raise InputError(
            f"{type(components.predictor).__name__} cannot be saved in a signature. The last step "
            "must be one of LAMDA, SurvivalLAMDA, ANFISClassifier, NeuroFuzzyClassifier."
        )


def _get_input_names(X: Any, table: Table) -> np.ndarray:
    """Return the feature names; unlike an estimator, a signature also takes numbers as names."""
    if isinstance(X, pd.DataFrame) and not table.named and X.shape[1] == len(table.schema):
        return np.array(list(map(label_text, X.columns)), dtype=object)
    return table.schema.names


def _read_training_target(
    components: FittedComponents, X: Any, y: Any, options: ExportOptions
) -> Target:
    parts = *components.wrappers, components.search
    labels = options.pos_label, *(getattr(part, "pos_label", None) for part in parts)
    pos_label = next((label for label in labels if label is not None), None)
    target = read_target(X, y, pos_label=pos_label, horizon=options.horizon).with_defaults()
    found = target.labels.classes.tolist() if isinstance(target, ClassTarget) else []
    if found != (expected := list(getattr(components.predictor, "classes_", []))):
        raise InputError(
            f"y must hold the training labels ({quote_names(expected) or 'follow-up'}); it has "
            f"{quote_names(found) or 'follow-up'}."
        )
    if (
        target.task != "binary"
        and (options.threshold, options.zone, options.error_rate) != (None,) * 3
    ):
        raise InputError("threshold, zone and error_rate are for two classes.")
    return target


def _list_acting_steps(
    transformers: list[Any], names: np.ndarray
) -> tuple[list[tuple[Any, Schema]], np.ndarray]:
    """List the steps that change values, each with its input, and name the final features."""
    # A step that was given arrays knows its features only by index, so the names are carried along.
    acting = []
    for step in transformers:
        if hasattr(step, "export_state"):
            acting.append((step, schema := _rename_schema(step, names)))
            names = step.get_output_names(schema) if hasattr(step, "get_output_names") else names
        elif hasattr(step, "schema_"):
            names = names[np.unique(_rename_schema(step, names).input_features[step.get_support()])]
        else:
            _check_width(step, len(step.get_support()), names)
            names = names[step.get_support()]
    return acting, names


def _rename_schema(step: Any, names: np.ndarray) -> Schema:
    _check_width(step, len(step.schema_), names)
    return replace(step.schema_, given_names=names)


def _check_width(step: Any, feature_count: int, names: np.ndarray) -> None:
    if feature_count != len(names):
        raise InputError(
            f"This model cannot be saved: {type(step).__name__} reads {feature_count} features "
            f"where it is given {len(names)}. Does it take an interval's bounds as two features?"
        )


def _prune_steps(
    acting: list[tuple[Any, Schema]], features: set[str], with_optional: bool = True
) -> tuple[list[TransformerState], set[str]]:
    """Record what computes ``features``, and name the inputs that those records read."""
    states: list[TransformerState] = []
    for step, schema in reversed(acting):
        state = step.export_state(schema, features)
        if outputs := state.list_outputs():
            inputs = {name for name, _ in state.list_inputs()}
            if not with_optional:
                inputs -= set(state.list_optional_inputs()).difference(outputs)
            features = features.difference(outputs) | inputs
            states.insert(0, state)
    return states, features


def _export_steps(
    acting: list[tuple[Any, Schema]], features: set[str], table: Table, codes: np.ndarray
) -> tuple[list[TransformerState], list[TransformerState], list[str], list[Input]]:
    """Record the preparation and the other steps, choose the controls, and list the inputs."""
    empty = [step.export_state(schema, set()) for step, schema in acting]
    count = [*(state.is_preparation for state in empty), False].index(False)
    # Only the preparation is given the stratum column, so it extends through the centering.
    count = max([count, *(i + 1 for i, state in enumerate(empty) if hasattr(state, "strata"))])
    steps, prepared = _prune_steps(acting[count:], features)
    measured = table
    if count:
        step, schema = acting[count - 1]
        names = step.get_output_names(schema) if hasattr(step, "get_output_names") else schema.names
        sampled = prepared.union(names[:: max(len(names) // 1000, 1)])
        states, needed = _prune_steps(acting[:count], sampled)
        measured = apply_steps(states, _select_inputs(table, _list_inputs(table, needed), states))
    controls = choose_controls(measured, codes, prepared)
    preparation, needed = _prune_steps(acting[:count], prepared.union(controls))
    required = _prune_steps(acting[:count], prepared, with_optional=False)[1]
    inputs = [
        msgspec.structs.replace(source, optional=source.name not in required)
        for source in _list_inputs(table, needed)
    ]
    return preparation, steps, controls, inputs


def _list_inputs(table: Table, names: set[str]) -> list[Input]:
    schema, inputs = table.schema, []
    for index in np.flatnonzero(pd.Index(schema.names).isin(names)).tolist():
        levels = schema.levels.get(index)
        categories = None if levels is None else list(map(label_text, levels))
        inputs.append(Input(schema.names[index], KIND_NAMES[schema.kinds[index]], categories))  # type: ignore[arg-type]
    return inputs


def _add_genes(inputs: list[Input], transformers: list[Any]) -> list[Input]:
    """Name the gene of each probe, so that a cohort may provide the gene instead."""
    genes: dict[str, str] = {}
    for step in transformers:
        if (mapping := getattr(step, "mapping", None)) is not None:
            genes |= {label_text(p): label_text(g) for p, g in pd.Series(mapping).dropna().items()}
    return [
        msgspec.structs.replace(source, gene=gene)
        if (gene := genes.get(source.name, source.name)) != source.name
        else source
        for source in inputs
    ]


def _select_inputs(table: Table, inputs: list[Input], steps: list[TransformerState]) -> Table:
    """Select the inputs and any stratum column, with each lower bound before its upper bound."""
    inputs = inputs + _list_inputs(table, {s.column for s in steps if hasattr(s, "column")})
    schema, source = build_input_schema(inputs), table.schema
    indices = pd.Index(source.names).get_indexer(pd.Index(schema.names))
    columns = np.empty(schema.n_columns, dtype=np.intp)
    columns[schema.first], columns[schema.second] = source.first[indices], source.second[indices]
    return Table(table.copy_columns(columns), schema)


def _get_input_scale(step: TransformerState) -> Any:
    return "counts" if hasattr(step, "pseudocount") else getattr(step, "scale", None)


def _get_out_of_fold_scores(components: FittedComponents) -> np.ndarray | None:
    return getattr(components.search, "out_of_fold_scores_", None)


def _export_risk_rule(components: FittedComponents, target: Target, scores: np.ndarray) -> Any:
    inner_scores = _get_out_of_fold_scores(components)
    rule = make_decision_rule(target, RISK_GROUPS, scores if inner_scores is None else inner_scores)
    model = components.predictor.risk_model_
    baseline = msgspec.structs.replace(model.baseline, horizon=target.horizon)  # type: ignore[attr-defined]
    calibration = msgspec.structs.replace(model, baseline=baseline)
    return msgspec.structs.replace(rule, calibration=calibration)


def _export_rule(
    components: FittedComponents, target: ClassTarget, classes: list[Label], options: ExportOptions
) -> AnyDecisionRule:
    """Build the rule of the model's cut-off wrappers, calibrated if it has a search."""
    zoned = [wrapper for wrapper in components.wrappers if hasattr(wrapper, "zone")]
    rates = None
    if zoned:
        given, labels = zoned[0].error_rate, target.labels.classes.tolist()
        rates = [float(given[label] if isinstance(given, Mapping) else given) for label in labels]
    rule: AnyDecisionRule = make_decision_rule(target, classes)
    if isinstance(rule, ThresholdRule):
        rule = _export_threshold_rule(components.wrappers, target, rule, options)
        rates = None if options.zone is not None else rates
        rates = rates if options.error_rate is None else [float(options.error_rate)] * 2
    elif zoned:
        rule = HighestScoreRule(0.0, zoned[0].thresholds_.tolist())
    scores, calibration = _get_out_of_fold_scores(components), None
    if scores is not None and len(scores) == len(target):
        calibration = fit_risk_model(target, rule.convert_scores(scores, classes))
    return msgspec.structs.replace(rule, error_rates=rates, calibration=calibration)


def _export_threshold_rule(
    wrappers: list[Any], target: ClassTarget, default: ThresholdRule, options: ExportOptions
) -> ThresholdRule:
    labels = target.labels.classes
    threshold, zone, stretch_from, strict = default.threshold, None, None, default.strict
    for wrapper in reversed(wrappers):
        if hasattr(wrapper, "zone"):
            zone = wrapper.zone(labels[target.positive], threshold=threshold)
        elif hasattr(wrapper, "shift_scores"):
            if get_positive_index(labels, wrapper.pos_label) != target.positive:
                raise InputError("pos_label is not the class that the threshold was learnt for.")
            strict = False
            if wrapper.shift_scores:
                stretch_from = wrapper.threshold_
                zone = zone and tuple(stretch_scores(zone, stretch_from))
            else:
                threshold = wrapper.threshold_
    if options.threshold is not None:
        threshold, strict = options.threshold, False
    zone = options.zone or zone or Cutoffs.center_on(threshold)[1:]
    low, high = np.clip(zone, 0.0, 1.0).tolist()
    return ThresholdRule(default.positive, float(threshold), (low, high), stretch_from, strict)


def _describe_model(components: FittedComponents, table: Table) -> dict[str, Any]:
    parts = *components.wrappers, components.search, *components.transformers, components.predictor
    return {
        "saved_by": f"sklearn-fuzzy-signatures {version('sklearn-fuzzy-signatures')}",
        "model": [type(part).__name__ for part in parts if part is not None],
        "n_features": len(table.schema),
    }


def _check_same_scores(document: Document, inputs: Table, model: Any, X: Any) -> None:
    rows = np.arange(0, len(inputs), -(-len(inputs) // _COMPARED_SAMPLE_COUNT))
    predict = model.predict if document.decision.task == "survival" else model.predict_proba
    expected = predict(take_rows(X if hasattr(X, "shape") else np.asarray(X), rows))
    features = document.compute_features(document.prepare_inputs(inputs.take(rows)))
    difference = np.abs(document.compute_scores(features) - expected).max()
    if not difference <= _SCORE_TOLERANCE:
        raise InputError(
            f"This model cannot be saved: its record would give scores that differ from its own "
            f"by {difference:.2g}. Was it changed after it was fitted?"
        )
