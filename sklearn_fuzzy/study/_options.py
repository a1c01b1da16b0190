"""Settings that are defined in a lower layer, where the export list cannot point."""

from .._settings.study import StudySettings

__all__ = ["StudySettings"]
