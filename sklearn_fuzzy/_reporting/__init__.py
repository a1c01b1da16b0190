"""Render results as text, HTML, plots and files."""
