"""Reading SEER exports and plain tables of sizes into columns of codes."""

from cohortdb.readers.seer.account import Account, LeftOut
from cohortdb.readers.seer.cases import CaseReader
from cohortdb.readers.seer.columns import CaseColumn, SizeItem
from cohortdb.readers.seer.layout import Layout, find_layout

__all__ = ["Account", "CaseColumn", "CaseReader", "Layout", "LeftOut", "SizeItem", "find_layout"]
