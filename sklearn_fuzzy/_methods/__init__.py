"""The registry of the methods that a study can run.

The command line imports it for ``--help``, so the estimators are imported on first use.
"""

from .base import Method, Problem
from .forward import ForwardMethod
from .margins import InterSymMethod, MembasMethod
from .rough_anfis import RoughAnfisMethod

METHODS: dict[str, Method] = {
    "forward": ForwardMethod(),
    "membas": MembasMethod(),
    "intersym": InterSymMethod(),
    "rough-anfis": RoughAnfisMethod(),
}

__all__ = ["METHODS", "Method", "Problem"]
