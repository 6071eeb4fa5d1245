"""Cohorts: a definition, its rules as SQL, and who passes them."""
