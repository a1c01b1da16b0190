"""Format estimates and summaries as text."""

import math
from collections.abc import Iterable
from textwrap import TextWrapper
from typing import Protocol, runtime_checkable

RESEARCH_NOTICE = "For research use only. This is not a diagnostic device."

_WRAPPER = TextWrapper(100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)


@runtime_checkable
class HasInterval(Protocol):
    """Estimate with the bounds of its 95% CI."""

    @property
    def estimate(self) -> float | None:
        """Point estimate."""

    @property
    def ci_low(self) -> float | None:
        """Lower bound."""

    @property
    def ci_high(self) -> float | None:
        """Upper bound."""


def is_missing(value: float | None) -> bool:
    """Return whether a value could not be estimated."""
    return value is None or not math.isfinite(value)


def format_number(value: float | None, spec: str = ".2f") -> str:
    """Format a number, or return "n/a" if it could not be estimated."""
    # The z option writes a negative value that rounds to zero without its sign.
    return "n/a" if is_missing(value) else format(value, spec.replace(".", "z.", 1))


def format_range(bounds: Iterable[float | None], spec: str = ".2f") -> str:
    """Format two bounds, as in "0.61 to 0.80"."""
    texts = [format_number(bound, spec) for bound in bounds]
    return "n/a" if set(texts) == {"n/a"} else " to ".join(texts)


def format_estimate(value: HasInterval, spec: str = ".2f") -> str:
    """Format an estimate for a sentence, as in "0.72 (95% CI 0.61 to 0.80)"."""
    if is_missing(value.estimate):
        return "not estimable"
    bounds = format_range((value.ci_low, value.ci_high), spec)
    return f"{format_number(value.estimate, spec)} (95% CI {bounds})"


def format_p_value(p: float | None) -> str:
    """Format a p-value with its relation, as in "= 0.03" or "< 0.001"."""
    if p is None or is_missing(p):
        return "n/a"
    return "< 0.001" if p < 0.001 else f"= {p:.3f}".removesuffix("0")


def format_time(time: float, unit: str | None) -> str:
    """Format a time, as in "5 years", or "time 5" if the unit is unknown."""
    number = f"{float(f'{time:.4g}'):,g}"
    return f"{number} {unit}" if unit else f"time {number}"


def format_class(target: str, label: str) -> str:
    """Format a class for a sentence: grade 3, or 'poor'."""
    return f"{target} {label}" if label.isdecimal() else f"'{label}'"


def format_count(count: int, noun: str) -> str:
    """Format a count with a regular noun, as in "1 sample" or "1,200 samples"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def wrap_paragraphs(*blocks: Iterable[str | None]) -> str:
    """Wrap blocks of lines for a terminal, with an empty line between blocks."""
    texts = ("\n".join(_WRAPPER.fill(line) for line in block if line) for block in blocks)
    return "\n\n".join(filter(None, texts))
