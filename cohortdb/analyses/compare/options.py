"""The options of `compare`."""

from typing import Annotated, Self

from pydantic import model_validator

from cohortdb.errors import UsageError
from cohortdb.options import CohortName, Option, Options, Several
from cohortdb.spelling import spelt


class CompareOptions(Options):
    """What is compared with what."""

    other: Annotated[
        CohortName | None,
        Option("A second cohort, to compare with the first.", "OTHER", names_cohort=True, is_argument=True),
    ] = None
    by: Annotated[str | None, Option("Compare this column's groups, or give the trend if it is numeric.", "COLUMN")] = (
        None
    )
    reference: Annotated[
        str | None, Option("The group to compare the others with. By default, the first in sorted order.", "VALUE")
    ] = None
    adjust: Annotated[Several, Option("Adjust for this column; repeatable.", "COLUMN")] = ()
    same_patients: Annotated[
        bool | None,
        Option("Whether an ID means the same patient in the datasets of both cohorts.", opposite="other_patients"),
    ] = None

    @model_validator(mode="after")
    def _asks_one_question(self) -> Self:
        if bool(self.by) == bool(self.other):
            raise UsageError(f"Give either a column with {spelt('by')}, or a second cohort.")
        if self.reference and not self.by:
            raise UsageError(f"{spelt('reference')} needs {spelt('by')}. Of two cohorts, the first is the reference.")
        if self.by and self.same_patients is not None:
            raise UsageError(f"{spelt('same_patients')} and {spelt('other_patients')} need a second cohort.")
        return self
