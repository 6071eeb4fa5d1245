"""The fits of survival against size."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from cohortdb import stats
from cohortdb.analyses.survival import keys
from cohortdb.analyses.survival.curves import curve_of, group_labels, tick_times
from cohortdb.analyses.survival.details import CoxModel, Group, SurvivalDetails
from cohortdb.analyses.survival.options import SurvivalOptions
from cohortdb.analyses.survival.outcome import Outcome, read_outcome
from cohortdb.analyses.survival.sizes import NO_GROUP, Sizes
from cohortdb.cohorts.categories import FEWEST_IN_CATEGORY
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.criteria import LesionChoice
from cohortdb.errors import FitError, UsageError
from cohortdb.fitting.analysis import Request
from cohortdb.fitting.covariates import design_of
from cohortdb.fitting.keys import Key, Source, source_of
from cohortdb.fitting.recorder import Recorder
from cohortdb.lesions.choice import NamedScan
from cohortdb.spelling import spelt

if TYPE_CHECKING:
    from cohortdb.cohorts.variables import Variable

Mask = NDArray[np.bool_]

_LARGE_SHARE_LEFT_OUT = 0.1


def check_cohort(cohort: Cohort) -> None:
    """Refuse a cohort whose members are not patients, or whose sizes depend on how long they lived."""
    name = cohort.name
    if not cohort.n_members:
        raise FitError(f"Cohort {name} is empty. `cohortdb cohort show {name}` shows where its patients were left out.")
    if cohort.n_patients < cohort.n_members:
        raise UsageError(
            f"Survival needs one size for each patient, but some patients in cohort {name} have several lesions. "
            f"Define a cohort with {spelt('unit', 'patient')} for the largest lesion, or {spelt('unit', 'total')} for "
            "their sum."
        )
    if cohort.definition[LesionChoice].scan == NamedScan.LAST:
        raise UsageError(
            f"Cohort {name} takes each size from the last scan. Which scan is the last depends on how long the patient "
            f"lived, so that size cannot predict survival. Define a cohort with {spelt('scan', 'first')}."
        )


def fit_survival(request: Request[SurvivalOptions], recorder: Recorder) -> SurvivalDetails:
    """Record the hazard ratios, the median times and the log-rank test."""
    outcome = read_outcome(request.table, request.options)
    adjustments = [request.table.variable(name) for name in request.options.adjust]
    for variable in adjustments:
        if variable.name in (outcome.time_column, outcome.event_column):
            raise UsageError(f"{variable.name} is the outcome itself. Leave it out of {spelt('adjust')}.")
    quantities = Sizes.all_of(request.table.rows)
    fitter = _Fitter(request.cohort, recorder, outcome, quantities)

    main_sizes = max(quantities, key=lambda sizes: fitter.count(sizes.is_known))
    models = [model for sizes in quantities for model in fitter.cox_models(sizes, adjustments)]
    ticks = tick_times(fitter.followed)
    groups = fitter.groups(main_sizes, ticks)

    cautions = [*outcome.cautions, *(variable.caution for variable in adjustments if variable.caution)]
    n_fewest_used = min(model.n for model in models if model.key.quantity == main_sizes.quantity)
    if n_fewest_used < (1 - _LARGE_SHARE_LEFT_OUT) * outcome.cases.n:
        cautions.append(
            "More than a tenth of the members are left out. If their survival differs, the results do not apply "
            "to them."
        )
    return SurvivalDetails(
        time_column=outcome.time_column,
        event=f"{outcome.event_column} = {outcome.event_value}",
        adjustments=[variable.name for variable in adjustments],
        quantity=main_sizes.quantity,
        n_followed=fitter.followed.n,
        n_events=fitter.followed.n_events,
        n_left_out={reason: n for reason, n in fitter.n_left_out.items() if n},
        has_ranges=bool((main_sizes.is_range & fitter.is_followed).any()),
        tick_times=ticks,
        groups=groups,
        models=models,
        cautions=cautions,
    )


class _Fitter:
    """Makes the fits of one run, and counts whom each leaves out."""

    def __init__(self, cohort: Cohort, recorder: Recorder, outcome: Outcome, quantities: Sequence[Sizes]) -> None:
        self.source = source_of(cohort)
        self.batch_size = cohort.kind.smallest_count_shown
        self.recorder = recorder
        self.cases = outcome.cases
        has_size = np.any([sizes.is_known for sizes in quantities], axis=0)
        has_time = ~np.isnan(self.cases.times)
        self.is_followed = has_size & has_time & outcome.has_status
        self.followed = self.cases.where(self.is_followed)
        self.n_left_out = {
            "Size unknown": self.count(~has_size),
            f"{outcome.time_column} unknown": self.count(has_size & ~has_time),
            f"{outcome.event_column} unknown": self.count(has_size & has_time & ~outcome.has_status),
        }
        if self.followed.n_events < FEWEST_IN_CATEGORY:
            raise FitError(
                f"Fewer than {FEWEST_IN_CATEGORY} members of {cohort.name} have a size, a time and the event. That is "
                "too few to relate size to survival."
            )

    def count(self, is_chosen: Mask) -> int:
        return int(self.cases.n_cases[is_chosen].sum())

    def cox_models(self, sizes: Sizes, adjustments: Sequence["Variable"]) -> Iterator[CoxModel]:
        """Fit the hazard ratio per doubling of one quantity, alone and then with the adjustments."""
        doublings = sizes.doublings()
        is_used = self.is_followed & ~np.isnan(doublings)
        is_vague = self.is_followed & sizes.is_known & ~is_used
        self.n_left_out[f"Results for {sizes.quantity}: none measured"] = self.count(self.is_followed & ~sizes.is_known)
        self.n_left_out["Hazard ratios: size is a wide or open-ended range"] = self.count(is_vague)
        yield self._cox(keys.cox(sizes.quantity, self.source), is_used, doublings[is_used, np.newaxis])
        if not adjustments or not is_used.any():
            return
        design = design_of(adjustments, is_used, self.cases.n_cases)
        for name, n in design.n_unknown.items():
            self.n_left_out[f"Adjusted ratio for {sizes.quantity}: {name} unknown"] = n
        key = keys.cox(sizes.quantity, self.source, [variable.name for variable in adjustments])
        yield self._cox(key, design.is_used, np.column_stack([doublings[design.is_used], design.matrix]))

    def groups(self, sizes: Sizes, ticks: list[float]) -> list[Group]:
        """Estimate survival in each third of size, and test whether the thirds differ."""
        has_size = self.is_followed & sizes.is_known
        cuts = sizes.cuts(self.cases.n_cases * has_size)
        group_of_row = np.where(has_size, sizes.groups(cuts), NO_GROUP)
        self.n_left_out["Curves: size range spans two groups"] = self.count(has_size & (group_of_row == NO_GROUP))
        self._add_median(keys.median_time(sizes.quantity, self.source), self.followed.life_table())

        groups = []
        tables = []
        labels = group_labels(sizes.quantity, cuts, is_recorded=self.source is Source.REGISTRY)
        for position, label in enumerate(labels):
            members = self.cases.where(group_of_row == position)
            if not members.n:
                raise FitError(f"No member has a {sizes.quantity}, a time and an event status.")
            table = members.life_table()
            tables.append(table)
            self._add_median(keys.median_time(sizes.quantity, self.source, position + 1), table)
            n_at_risk = [round(n) for n in table.at_risk(ticks)]
            curve = curve_of(table, self.batch_size)
            groups.append(Group(label=label, n=members.n, n_events=members.n_events, n_at_risk=n_at_risk, curve=curve))

        with self.recorder.attempt(keys.log_rank(sizes.quantity, self.source)) as key:
            if not cuts:
                raise FitError("the members are too few, or too similar in size, to make groups")
            test = stats.log_rank(tables)
            chi_square = stats.Estimate(test.chi_square, p_value=test.p_value)
            self.recorder.add(key, {"chi_square": chi_square}, sum(group.n for group in groups))
        return groups

    def _add_median(self, key: Key, table: stats.LifeTable) -> None:
        self.recorder.add(key, {"median_time": table.median()}, round(table.n_at_risk[0]))

    def _cox(self, key: Key, is_used: Mask, matrix: stats.Floats) -> CoxModel:
        cases = self.cases.where(is_used)
        is_clearly_not_proportional = False
        with self.recorder.attempt(key):
            if not cases.n:
                raise FitError("no member has both a follow-up and a size that is known well enough")
            fit = stats.fit_cox(cases, matrix)
            estimates = {"hazard_ratio": fit.hazard_ratio}
            if fit.early_over_late:
                estimates["early_over_late"] = fit.early_over_late
            self.recorder.add(key, estimates, cases.n)
            is_clearly_not_proportional = fit.is_clearly_not_proportional
        return CoxModel(
            key=key, n=cases.n, n_events=cases.n_events, is_clearly_not_proportional=is_clearly_not_proportional
        )
