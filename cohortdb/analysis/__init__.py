"""Which fits a cohort gets, and their record."""
