"""The discovery workflow: a checked cohort in, typed results out."""

from .workflow import Discovery, discover_signature

__all__ = ["Discovery", "discover_signature"]
