"""Workflows that apply saved signatures to new cohorts."""
