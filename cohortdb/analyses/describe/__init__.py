"""Give Table 1: counts, unknown values, and the median and quartiles of size and of other columns.

Example: cohortdb describe lung --by Stage --column Age --column Sex
"""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

from cohortdb.analyses.describe import findings, table_one
from cohortdb.analyses.describe.details import DescribeDetails
from cohortdb.analyses.describe.figures import quartiles_figure
from cohortdb.analyses.describe.summaries import summarise
from cohortdb.calls import checked_calls
from cohortdb.cohorts.member_table import column_key
from cohortdb.display import Table, column_label, counted
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request, Role
from cohortdb.fitting.recorder import Recorder
from cohortdb.options import Option, Options, Several


class DescribeOptions(Options):
    """The options of `describe`."""

    by: Annotated[str | None, Option("Describe each group of this column separately.", "COLUMN")] = None
    column: Annotated[Several, Option("Describe this column too; repeatable.", "COLUMN")] = ()


@checked_calls
class Description(Analysis[DescribeOptions, DescribeDetails]):
    """Who is in a cohort, and how large their tumours are."""

    kind = "describe"
    options_model = DescribeOptions
    details_model = DescribeDetails
    role = Role.DESCRIPTION

    @classmethod
    def columns(cls, options: DescribeOptions) -> Sequence[str]:
        return [options.by, *options.column] if options.by else options.column

    @classmethod
    def topic(cls, options: DescribeOptions) -> str:
        return column_key(options.by or "")

    @classmethod
    def fit(cls, request: Request[DescribeOptions], recorder: Recorder) -> DescribeDetails:
        return summarise(recorder, request.cohort, request.table, request.options.by, request.options.column)

    @property
    def table(self) -> Table:
        """Table 1, with every count."""
        return table_one.table(self.details, Disclosure.of_own_screen(self.cohort))

    @property
    def findings(self) -> list[str]:
        return list(findings.findings(self.details))

    @property
    def answers(self) -> list[str]:
        return self.findings if self.details.by else []  # the headline has the medians of all the members

    @property
    def cautions(self) -> list[Caution]:
        return [Caution(text) for text in (*self.details.cautions, *self.cohort.kind.cautions(self.cohort))]

    def opening(self) -> str:
        noun = self.cohort.kind.candidate_noun(self.cohort.definition)
        return f"Cohort {self.cohort.name}: {counted(self.cohort.n_members, noun)}."

    def tables(self) -> Iterable[Table]:
        return [self.table]

    def sections(self, page: Page) -> Iterable[Section]:
        return results_section(
            f"Table 1, by {column_label(self.details.by)}" if self.details.by else "Table 1",
            figures=[quartiles_figure(self.details, page.disclosure, f"describe-{self.run.run_id}")],
            tables=[table_one.table(self.details, page.disclosure)],
            notes=self.details.cautions,
        )

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        yield (
            "Sizes and other numbers are described by their median and quartiles, and categories by their counts. "
            "Percentages are of the members whose value is known."
        )
