"""Settings of the studies of the built-in cohorts."""

from typing import Any, NamedTuple

_FIVE_YEARS_IN_DAYS = 1826
_GRADE = {"target": "grade", "positive": 3, "negative": 1, "covariates": ("age", "size_cm")}


class Example(NamedTuple):
    """Name of the function in `sklearn_fuzzy.datasets`, and the settings of the study."""

    loader: str
    settings: dict[str, Any]


EXAMPLES = {
    "transbig": Example(
        "load_transbig",
        _GRADE
        | {"time": "days", "event": "metastasis", "time_unit": "days"}
        | {"horizon": _FIVE_YEARS_IN_DAYS},
    ),
    "gbsg2": Example(
        "load_gbsg2",
        {"time": "days", "event": "recurrence", "time_unit": "days"}
        | {"event_within": _FIVE_YEARS_IN_DAYS},
    ),
    "simulated": Example(
        "make_cohort",
        _GRADE | {"time": "time", "event": "event", "time_unit": "years", "horizon": 5},
    ),
}
