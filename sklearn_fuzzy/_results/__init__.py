"""Typed results, shared by the workflows and the reports."""
