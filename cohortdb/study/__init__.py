"""A study file, parsed into a plan."""
