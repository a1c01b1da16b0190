"""Options that name the outcome and the study design."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._parameters import check_number, check_option
from ..exceptions import InputError
from .reading import ReadingOptions

TIME_UNITS = ("days", "months", "years")
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class OutcomeOptions(ReadingOptions):
    """Outcome and design options shared by ``study``, ``predict`` and ``validate``."""

    target: str | None = None
    positive: Any = None
    negative: Any = None
    time: str | None = None
    event: str | None = None
    event_value: Sequence[Any] = ()
    event_within: float | None = None
    horizon: float | None = None
    time_unit: str | None = None
    covariates: Sequence[str] = ()
    patient: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("time_unit", self.time_unit, (None, *TIME_UNITS))
        if (self.time is None) != (self.event is None):
            raise InputError("Give both --time and --event, or neither.")
        for name in ("event_within", "horizon"):
            check_number(name, getattr(self, name), low=0, exclusive=True, optional=True)
        for name in ("event_within", "horizon", "event_value"):
            if getattr(self, name) and self.time is None:
                raise InputError(f"--{name.replace('_', '-')} needs --time and --event.")
        if self.event_within is not None and self.target is not None:
            raise InputError("Give --target or --event-within, not both.")

    @property
    def outcome_columns(self) -> list[str]:
        """Names of the target, time and event columns that were given."""
        return [name for name in (self.target, self.time, self.event) if name]
