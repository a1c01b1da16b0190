"""Validation of estimator parameters, with messages that name the parameter."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .exceptions import InputError


def check_option(name: str, value: Any, allowed: Collection[Any]) -> None:
    """Raise InputError unless ``value`` is in ``allowed``."""
    if not (isinstance(value, str | Real | np.bool_ | None) and value in allowed):
        choices = ", ".join(map(repr, allowed))
        raise InputError(f"{name} must be one of {choices}; got {value!r}.")


def check_number(
    name: str,
    value: Any,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    integer: bool = False,
    exclusive: bool = False,
    optional: bool = False,
) -> None:
    """Raise InputError unless ``value`` is finite and in range, or None if ``optional``."""
    if value is None and optional:
        return
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        inside = low < number < high if exclusive else low <= number <= high
        if inside and math.isfinite(number):
            return
    limits = []
    if low > -math.inf:
        limits.append(f"{'above' if exclusive else 'at least'} {low:g}")
    if high < math.inf:
        limits.append(f"{'below' if exclusive else 'at most'} {high:g}")
    kind = "an integer" if integer else "a number"
    expected = f"{kind}, {' and '.join(limits)}" if limits else kind
    raise InputError(f"{name} must be {'None or ' if optional else ''}{expected}; got {value!r}.")
