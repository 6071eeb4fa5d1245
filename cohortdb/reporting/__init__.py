"""Sections and figures from stored results."""
