"""Summarize predictions as typed results, for cross-validation and for new cohorts alike."""
