"""Abstractions shared by the estimators, the evaluation and the signature files."""
