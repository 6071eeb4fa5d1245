"""Changing what was ingested: reviews, name rules, undo and forget."""
