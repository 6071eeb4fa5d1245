"""The options of `survival`."""

from typing import Annotated

from cohortdb.options import Option, Options, Several


class SurvivalOptions(Options):
    """The options of `survival`."""

    time: Annotated[str, Option("The column with the time to the event or the last contact, in any unit.", "COLUMN")]
    event: Annotated[
        str, Option("The column with the event status, and the value that marks an event.", "COLUMN[=VALUE]")
    ]
    adjust: Annotated[Several, Option("Also give the hazard ratio adjusted for this column.", "COLUMN")] = ()
    time_unit: Annotated[str | None, Option("The unit of the time, such as days.", "TEXT")] = None

    @property
    def event_column(self) -> str:
        """The COLUMN of the event."""
        return self.event.partition("=")[0].strip()

    @property
    def event_value(self) -> str | None:
        """The VALUE of the event, if one was given."""
        _, sign, value = self.event.partition("=")
        return value.strip() if sign else None
