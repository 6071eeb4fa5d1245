"""Compare sizes between groups, along a number, or between two cohorts.

Example: cohortdb compare lung --by sex --adjust age
"""

from collections.abc import Iterable, Sequence
from typing import Self

from cohortdb.analyses.compare import details as names
from cohortdb.analyses.compare import figures, findings, tables
from cohortdb.analyses.compare.details import Details, Sizes
from cohortdb.analyses.compare.fits import fit_comparison
from cohortdb.analyses.compare.options import CompareOptions
from cohortdb.calls import checked_calls
from cohortdb.cohorts.member_table import column_key
from cohortdb.display import Table, column_label, joined
from cohortdb.errors import check_choice
from cohortdb.figures.disclosure import Disclosure
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request
from cohortdb.fitting.covariates import adjustment_suffix
from cohortdb.fitting.keys import SIZE_UNITS, Quantity
from cohortdb.fitting.recorder import Recorder
from cohortdb.stats import Estimate

_TYPICAL = "Typical sizes are geometric means. Ratios have 95% intervals."


@checked_calls
class Compare(Analysis[CompareOptions, Details]):
    """How the typical size differs between groups, along a number, or between two cohorts."""

    kind = "compare"
    options_model = CompareOptions
    details_model = Details

    @classmethod
    def columns(cls, options: CompareOptions) -> Sequence[str]:
        return [options.by, *options.adjust] if options.by else options.adjust

    @classmethod
    def topic(cls, options: CompareOptions) -> str:
        subject = column_key(options.by) if options.by else f"{names.COHORT}={options.other}"
        return subject + adjustment_suffix(sorted(map(column_key, options.adjust)))

    @classmethod
    def fit(cls, request: Request[CompareOptions], recorder: Recorder) -> Details:
        return fit_comparison(request, recorder)

    def ratio(self, level: str | None = None, *, quantity: str | None = None) -> Estimate:
        """Give a group's ratio, of "diameter" unless there is only "volume".

        Without a level, give the ratio per unit of a number, or that of the other cohort.
        """
        return self.require(self.details.key(self._quantity(quantity), level or self.options.other), names.RATIO)

    def ratios(self, sizes: Sizes) -> dict[str, Estimate]:
        """Give the ratio of each group that has one."""
        keys = {group.label: self.details.key(sizes.quantity, group.label) for group in sizes.groups}
        return {label: self.require(key, names.RATIO) for label, key in keys.items() if key in self.run.fitted}

    def overall_p_value(self, quantity: str | None = None) -> float | None:
        """Give the p-value of the test that three or more groups are all alike. None if there was no such test."""
        test = self.run.get(self.details.key(self._quantity(quantity)), names.OVERALL_TEST)
        return test.p_value if test else None

    def limits_of_agreement(self, quantity: str | None = None) -> list[float]:
        """Give the two ratios between which 95% of pairs are expected."""
        key = self.details.key(self._quantity(quantity), self.options.other)
        return [self.require(key, name).value or 0 for name in (names.AGREEMENT_LOW, names.AGREEMENT_HIGH)]

    @property
    def subject(self) -> str:
        """What is compared, such as "by sex" or "with second_observer"."""
        if self.options.other:
            return f"with {self.details.label(self.options.other)}"
        return f"by {self.details.column}"

    @property
    def findings(self) -> list[str]:
        return list(findings.findings(self))

    @property
    def cautions(self) -> list[Caution]:
        return [Caution(text) for text in findings.cautions(self)]

    def failures(self) -> list[str]:
        return []  # they are among the cautions, since a missing ratio must always be explained

    def opening(self) -> str:
        return f"Cohort {self.cohort.name}. {_TYPICAL}"

    def tables(self) -> Iterable[Table]:
        return self._tables(None)

    def sections(self, page: Page) -> Iterable[Section]:
        title = f"Comparison by {column_label(self.details.column)}"
        if self.options.other:
            title = f"Comparison {self.subject}"
        if self.details.adjusted_for:
            title += f", adjusted for {joined(self.details.adjusted_for)}"
        return results_section(
            title,
            _TYPICAL,
            figures=[figure for sizes in self.details.sizes for figure in figures.figures(self, sizes)],
            tables=self._tables(page.disclosure),
            notes=self.cautions,
        )

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        return findings.methods(results)

    def _tables(self, disclosure: Disclosure | None) -> list[Table]:
        of_groups = [tables.groups(self, sizes, disclosure) for sizes in self.details.sizes]
        return [*of_groups, tables.left_out(self, disclosure)]

    def _quantity(self, quantity: str | None) -> Quantity:
        check_choice("quantity", quantity, SIZE_UNITS)
        return Quantity(quantity or self.details.sizes[0].quantity)
