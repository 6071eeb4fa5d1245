"""Relate size to survival: curves for three size groups, and the hazard ratio per doubling.

Example: cohortdb survival lung --time days --event status=dead --adjust age
"""

from collections.abc import Iterable, Sequence
from typing import Self

from cohortdb import stats
from cohortdb.analyses.survival import figures, findings, keys, tables
from cohortdb.analyses.survival.details import SurvivalDetails
from cohortdb.analyses.survival.fits import check_cohort, fit_survival
from cohortdb.analyses.survival.options import SurvivalOptions
from cohortdb.calls import checked_calls
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import column_key
from cohortdb.display import Table, counted
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Analysis, Caution, Page, Request
from cohortdb.fitting.covariates import adjustment_suffix
from cohortdb.fitting.keys import Key, Source, source_of
from cohortdb.fitting.recorder import Recorder


@checked_calls
class Survival(Analysis[SurvivalOptions, SurvivalDetails]):
    """How the survival of one cohort's members goes with the size of their tumours."""

    kind = "survival"
    options_model = SurvivalOptions
    details_model = SurvivalDetails

    @classmethod
    def columns(cls, options: SurvivalOptions) -> Sequence[str]:
        return [options.time, options.event_column, *options.adjust]

    @classmethod
    def topic(cls, options: SurvivalOptions) -> str:
        adjustments = sorted(map(column_key, options.adjust))
        return f"{column_key(options.time)}, {options.event.casefold()}" + adjustment_suffix(adjustments)

    @classmethod
    def check(cls, cohort: Cohort) -> None:
        check_cohort(cohort)

    @classmethod
    def fit(cls, request: Request[SurvivalOptions], recorder: Recorder) -> SurvivalDetails:
        return fit_survival(request, recorder)

    @property
    def source(self) -> Source:
        """Where the sizes come from."""
        return source_of(self.cohort)

    @property
    def hazard_ratio(self) -> stats.Estimate:
        """The hazard ratio per doubling of diameter, or of volume if more members have one. Adjusted, if asked for."""
        return self.require(self.cox_key(self.details.quantity, is_adjusted=True), "hazard_ratio")

    @property
    def log_rank(self) -> stats.Estimate | None:
        """The χ² and the p-value of the test that the curves are the same."""
        return self.run.get(keys.log_rank(self.details.quantity, self.source), "chi_square")

    @property
    def log_rank_p_value(self) -> float | None:
        """The p-value of that test, or None if there was none."""
        return self.log_rank.p_value if self.log_rank else None

    def cox_key(self, quantity: str, *, is_adjusted: bool) -> Key:
        """Name one of its Cox models."""
        return keys.cox(quantity, self.source, self.details.adjustments if is_adjusted else ())

    @property
    def findings(self) -> list[str]:
        return [findings.finding(self)]

    @property
    def cautions(self) -> list[Caution]:
        return [Caution(text) for text in findings.cautions(self)]

    def failures(self) -> list[str]:
        return []  # the cautions give them, so that a missing value is always explained

    def opening(self) -> str:
        members = counted(self.details.n_followed, self.cohort.kind.candidate_noun(self.cohort.definition))
        events = counted(self.details.n_events, "event")
        return f"Cohort {self.cohort.name}: {members} followed, {events}. Brackets show 95% intervals."

    def main_tables(self) -> Iterable[Table]:
        return [tables.hazard_ratios(self), tables.groups(self), tables.left_out(self)]

    def tables(self) -> Iterable[Table]:
        return [*self.main_tables(), tables.at_risk(self)]

    def sections(self, page: Page) -> Iterable[Section]:
        # Exact counts would differ by a few cases from those of other models, and of other sections.
        disclosure = page.disclosure.rounded
        lead = f"Time is {self.details.time_column}, and the event is {self.details.event}."
        if disclosure.rounds:
            lead += f" Counts are rounded to the nearest {disclosure.smallest_count}, so they may not add up."
        return results_section(
            findings.title(self),
            lead,
            figures=[figures.curves(self, disclosure)],
            tables=[table(self, disclosure) for table in (tables.hazard_ratios, tables.groups, tables.left_out)],
            notes=self.cautions,
            is_large=True,
        )

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        return findings.methods(results)
