"""Measure growth from later scans: the doubling time, r and α.

Example: cohortdb kinetics metastases
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Annotated, Self

import numpy as np
import pandas as pd

from cohortdb import stats
from cohortdb.analyses.kinetics import figures, findings, keys, tables
from cohortdb.analyses.kinetics.fits import fit_kinetics
from cohortdb.analyses.kinetics.follow_up import FollowUp
from cohortdb.calls import checked_calls
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.member_table import COURSE
from cohortdb.cohorts.rule import Unit
from cohortdb.display import Table, counted
from cohortdb.errors import UsageError
from cohortdb.figures.parts import Section, results_section
from cohortdb.fitting.analysis import Analysis, Caution, NoDetails, Page, Request
from cohortdb.fitting.keys import Source, source_of
from cohortdb.fitting.recorder import Recorder
from cohortdb.options import Option, Options, between


class KineticsOptions(Options):
    """The options of `kinetics`."""

    seed: Annotated[int, between(0, 2**32), Option("The seed for random numbers.", "N")] = 0


@checked_calls
class Kinetics(Analysis[KineticsOptions, NoDetails]):
    """How the members of one cohort changed between scans."""

    kind = "kinetics"
    options_model = KineticsOptions

    @classmethod
    def columns(cls, options: KineticsOptions) -> Sequence[str]:
        return [COURSE]

    @classmethod
    def check(cls, cohort: Cohort) -> None:
        if source_of(cohort) is Source.REGISTRY:
            raise UsageError(
                f"Growth is measured between scans, and {cohort.name} is a registry cohort. Use `growth` to infer "
                "growth from a registry."
            )

    @classmethod
    def fit(cls, request: Request[KineticsOptions], recorder: Recorder) -> NoDetails:
        fit_kinetics(recorder, request.cohort, request.options.seed)
        return NoDetails()

    @property
    def source(self) -> Source:
        """Where the sizes come from: contours or tables."""
        return source_of(self.cohort)

    @property
    def is_of_sums(self) -> bool:
        """Whether each member is the sum of a patient's lesions."""
        return self.cohort.unit is Unit.TOTAL

    @property
    def noun(self) -> str:
        """What a member is."""
        return "patient" if self.is_of_sums else "lesion"

    @cached_property
    def follow_up(self) -> FollowUp:
        """The members' courses. They come from the cohort, since a stored run names no patient."""
        return FollowUp(self.cohort.members)

    @property
    def growth_rate(self) -> stats.Estimate:
        """The median slope of ln V, per day. It is negative if most lesions shrink."""
        return self.require(keys.exponential(self.source), "growth_rate")

    @property
    def doubling_time(self) -> stats.Estimate:
        """The days in which the median rate doubles a volume. It has no value unless that rate is above zero."""
        return stats.doubling_time(self.growth_rate)

    @property
    def r(self) -> stats.Estimate:
        """The median r of dV/dt = r V^(2/3), in cm per year."""
        return self.require(keys.power_law(self.source), "r")

    @property
    def alpha(self) -> stats.Estimate:
        """The exponent of dV/dt = r V^α."""
        return self.require(keys.power_law(self.source), "alpha")

    def lesions(self) -> pd.DataFrame:
        """Give each member's outcome and own rates.

        A doubling time is negative if the lesion shrank, and infinite if it did not change.
        """
        follow_up = self.follow_up
        lesions = follow_up.lesions
        frame = self.cohort.members[["dataset", "patient_id", "pseudonym", "lesion_id", "roi_name"]]
        frame = frame.reset_index(drop=True)
        frame["outcome"] = [outcome.value for outcome in follow_up.outcomes]
        frame["n_sizes"] = [len(lesion.sizes) for lesion in lesions]
        frame["from_diameters"] = [lesion.is_from_diameters for lesion in lesions]
        frame["volume_ratio"] = [lesion.volume_ratio for lesion in lesions]
        frame["growth_rate_per_day"] = follow_up.rates_per_day
        frame["doubling_time_days"] = np.log(2) / frame["growth_rate_per_day"]
        frame["r_cm_per_year"] = np.nan if self.is_of_sums else follow_up.r_cm_per_year
        return frame

    @property
    def findings(self) -> list[str]:
        return list(findings.findings(self))

    @property
    def answers(self) -> list[str]:
        return list(findings.answers(self))

    @property
    def cautions(self) -> list[Caution]:
        return [Caution(text) for text in findings.cautions(self)]

    def failures(self) -> list[str]:
        return [f"No α was fitted: {failure.reason}." for failure in self.run.failures]

    def opening(self) -> str:
        members = counted(self.cohort.n_members, self.noun)
        n_rates = self.follow_up.n_rates
        return f"Cohort {self.cohort.name}: {members}, {n_rates:,} with a rate. Brackets show 95% intervals."

    def tables(self) -> Iterable[Table]:
        return [tables.outcomes(self), tables.estimates(self)]

    def sections(self, page: Page) -> Iterable[Section]:
        return results_section(
            "Growth between scans",
            "Each member is followed from the scan that the cohort uses. The trend of all its sizes decides whether "
            "it grew or shrank.",
            figures=[figures.courses(self), figures.waterfall(self)],
            tables=[*self.tables(), tables.beside_inferred(self, page)],
            notes=[*self.cautions, *self.failures()],
        )

    @classmethod
    def methods(cls, results: Sequence[Self]) -> Iterable[str]:
        return findings.methods(results)
