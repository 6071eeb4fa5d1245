"""Which edition of the reading and measuring made a stored structure set."""

GEOMETRY_VERSION = 1
"""Raise this when a result changes: older files are then measured again at their next ingest."""
