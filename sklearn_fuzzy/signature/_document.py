"""The signature file as a whole: its text, its checks, and the path from inputs to scores."""

from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace

from .._base.decision import AnyDecisionRule
from .._base.records import (
    KIND_NAMES,
    MEASURED,
    Label,
    NonEmptyList,
    Record,
    check_distinct,
    check_lengths,
    select_features,
)
from .._base.risk_model import RiskModel
from .._table import Schema, Table
from ..classification import ClassifierState
from ..exceptions import InputError
from ..preprocessing import TransformerState
from ._alignment import Alignment
from ._training import Training

FORMAT = "sklearn-fuzzy-signature"
VERSION = 2

_KINDS = {name: kind for kind, name in KIND_NAMES.items()}

Scale = Literal["log", "linear", "counts", "ct"]


class Input(Record, frozen=True):
    """Column that a cohort provides. An ``optional`` one only serves checks or adjustments."""

    name: str
    type: Literal["number", "interval", "category"]
    categories: NonEmptyList[str] | None = None
    gene: str | None = None
    optional: bool = False

    def __post_init__(self) -> None:
        if (self.type == "category") != (self.categories is not None):
            raise InputError("An input has categories if, and only if, its type is category")
        check_distinct("categories", self.categories or ())


class Document(Record, frozen=True, kw_only=True):
    """Contents of the file. Format 2 only adds optional fields and records to format 1."""

    format: str
    format_version: int
    provenance: dict[str, Any]
    classes: list[Label]
    scale: Scale | None = None
    decision: AnyDecisionRule
    inputs: NonEmptyList[Input]
    preparation: list[TransformerState]
    training: Training
    alignment: Alignment | None = None
    steps: list[TransformerState]
    classifier: ClassifierState
    combination: RiskModel | None = None

    def check_consistency(self) -> None:
        """Reject records that are valid alone, but do not fit together."""
        schema = self.schema
        check_distinct("classes", self.classes)
        check_distinct("columns", schema.columns)
        check_distinct("inputs", schema.names)
        check_lengths(len(self.classes), "class", [self.training.class_sizes])
        self.decision.check_classes(self.classes)
        if self.combination is not None:
            self.decision.check_risk_model(self.combination, self.classes)
        prepared = self.prepare_inputs(Table(np.full((1, schema.n_columns), np.nan), schema))
        select_features(
            prepared, ((row.name, MEASURED) for row in self.training.feature_distributions)
        )
        self.compute_scores(self.compute_features(self.apply_alignment(prepared)))

    @property
    def schema(self) -> Schema:
        """Schema of the inputs."""
        return build_input_schema(self.inputs)

    def replace_fields(self, **changes: Any) -> "Document":
        """Return a copy with ``changes``, in the current format."""
        return replace(self, format_version=VERSION, **changes)

    def prepare_inputs(self, inputs: Table) -> Table:
        """Compute the features that ``training`` summarizes, and any categories."""
        return apply_steps(self.preparation, inputs)

    def apply_alignment(self, prepared: Table) -> Table:
        """Bring prepared features to the training scale."""
        return prepared if self.alignment is None else self.alignment.transform_table(prepared)

    def compute_features(self, aligned: Table) -> Table:
        """Compute the features that the classifier reads."""
        return select_features(apply_steps(self.steps, aligned), self.classifier.list_inputs())

    def compute_scores(self, features: Table) -> np.ndarray:
        """Compute the scores of the genes alone: samples x classes, or risk scores."""
        shares = self.classifier.restore_estimator(features, self.classes).predict_proba(features)
        return self.decision.convert_scores(shares, self.classes)


def build_input_schema(inputs: list[Input]) -> Schema:
    """Build the schema of a table of ``inputs``."""
    kinds = np.array([_KINDS[source.type] for source in inputs], dtype=np.int8)
    levels = {j: np.array(s.categories, dtype=object) for j, s in enumerate(inputs) if s.categories}
    return Schema.from_kinds(kinds, np.array([s.name for s in inputs], dtype=object), levels)


def apply_steps(steps: list[TransformerState], table: Table) -> Table:
    """Apply the steps in order."""
    for step in steps:
        table = step.transform_table(table)
    return table


def encode_document(document: Document) -> str:
    """Encode as indented JSON, whose numbers read back exactly."""
    text = msgspec.json.encode(document, enc_hook=_convert_numpy_value)
    return msgspec.json.format(text, indent=2).decode() + "\n"


def decode_document(text: str) -> Document:
    """Decode and check the text of a file of any format up to the current one."""
    try:
        content = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"This is not a signature file, or it is cut short: {error}.") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f'This is not a signature file: it lacks "format": "{FORMAT}".')
    version = content.get("format_version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"This signature is in format {version}, which is newer than this release reads "
            f"(format {VERSION}). Upgrade sklearn-fuzzy-signatures."
        )
    try:
        if version not in range(1, VERSION + 1):
            raise InputError(f"There is no format_version {version!r}")
        document = msgspec.convert(content, Document)
        document.check_consistency()
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"The signature is not valid. {error}.") from None
    return document


def _convert_numpy_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"A signature holds only JSON values; got {value!r}.")
