"""From contours, masks, tables and registry exports to a reproducible study of tumour sizes."""

from typing import TYPE_CHECKING

from cohortdb.errors import CohortDBError

if TYPE_CHECKING:
    from cohortdb.api import CohortDB

__all__ = ["CohortDB", "CohortDBError", "__version__"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    # Every worker process imports this package, and none of them needs the database.
    if name == "CohortDB":
        from cohortdb.api import CohortDB

        return CohortDB
    raise AttributeError(f"module 'cohortdb' has no attribute {name!r}")
