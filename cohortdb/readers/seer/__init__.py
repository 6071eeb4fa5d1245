"""SEER exports and plain size tables, as columns of codes."""

from cohortdb.readers.seer.cases import Account, read_cases
from cohortdb.readers.seer.layout import Layout, find_layout

__all__ = ["Account", "Layout", "find_layout", "read_cases"]
