"""Real and simulated cohorts, for examples and tests."""

from ._real import load_gbsg2, load_transbig
from ._simulated import make_cohort

__all__ = ["load_gbsg2", "load_transbig", "make_cohort"]
