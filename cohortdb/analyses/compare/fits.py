"""The fits of a comparison: between groups, along a number, between two cohorts, or within pairs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cohortdb import stats
from cohortdb.analyses.compare import details as names
from cohortdb.analyses.compare.details import FEWEST_IN_GROUP, Details, Form, Sizes
from cohortdb.analyses.compare.groups import describe_group, describe_ungrouped, rows_by_level
from cohortdb.analyses.compare.limits import common_limits
from cohortdb.analyses.compare.members import Chosen, Members
from cohortdb.analyses.compare.options import CompareOptions
from cohortdb.analyses.compare.pairing import Shared, find_shared
from cohortdb.analyses.compare.separate import are_kept_apart, check_comparable, shares_dataset
from cohortdb.cohorts.cohort import Cohort
from cohortdb.cohorts.variables import Variable
from cohortdb.errors import FitError, UsageError
from cohortdb.fitting.analysis import Request
from cohortdb.fitting.covariates import design_of
from cohortdb.fitting.keys import Quantity, source_of
from cohortdb.fitting.recorder import FEWEST_TO_FIT, Recorder
from cohortdb.spelling import spelt
from cohortdb.stats import Estimate

_MOST_PAIRS_DRAWN = 2000


def fit_comparison(request: Request[CompareOptions], recorder: Recorder) -> Details:
    """Record the ratios of each kind of size, and give what is shown beside them."""
    members, shared = _members(request)
    levels = rows_by_level(members.groups())
    limits = common_limits(members, list(levels.values()))
    details = Details(
        form=_form(members, shared),
        source=source_of(request.cohort),
        column=members.by.name,
        adjusted_for=[variable.name for variable in members.adjusters],
        n_unknown={variable.name: _count_unknown(members, variable) for variable in members.adjusters},
        limits=limits.text,
        n_beyond_limits=members.count(members.is_member & ~limits.is_within),
        titles=_titles(members),
        pairing=shared.counts if shared else None,
        cautions=list(_cautions(members, shared)),
    )
    sizes = []
    for quantity in members.quantities():
        fitter = _Fitter(recorder, details, members, quantity, levels, limits.is_within)
        with recorder.attempt(details.key(quantity)):
            sizes.append(fitter.fit_pairs(shared) if shared and details.form is Form.PAIRS else fitter.fit_groups())
    if not recorder.fitted:
        raise FitError(f"Nothing can be compared: {recorder.failures[0].reason.rstrip('.')}.")
    return details.model_copy(update={"sizes": sizes})


def _members(request: Request[CompareOptions]) -> tuple[Members, Shared | None]:
    options = request.options
    cohorts = [request.cohort, *request.inputs.values()]
    for cohort in cohorts:
        if not cohort.n_members:
            raise FitError(f"Cohort {cohort.name} is empty. `cohortdb cohort show {cohort.name}` shows why.")
    if options.by:
        members = Members.of_one(request.cohort, request.table, options.by, options.adjust)
        return _with_reference(members, options.reference), None
    first, other = cohorts
    check_comparable(first, other, options.same_patients)
    tables = [request.table, request.input_tables["other"]]
    members = Members.of_two(cohorts, tables, [first.name, str(options.other)], options.adjust)
    if members.is_registry:
        return members, None
    shared = find_shared(members, options.same_patients)
    if shared.counts.n_identical == first.n_members == other.n_members:
        raise FitError(f"{first.name} and {other.name} contain the same measurements, so there is nothing to compare.")
    if shared.is_mostly_paired and options.adjust:
        raise UsageError(
            f"The cohorts contain the same lesions, so each lesion is its own control. Leave out {spelt('adjust')}."
        )
    return replace(members, rows=members.rows.assign(person=shared.persons)), shared


def _with_reference(members: Members, reference: str | None) -> Members:
    if reference is None:
        return members
    if members.by.is_number and not members.is_by_grade:
        raise UsageError(f"{members.by.name} is a number, so it has a trend and no {spelt('reference')} group.")
    return replace(members, by=members.by.with_reference(reference))


def _form(members: Members, shared: Shared | None) -> Form:
    if shared and shared.is_mostly_paired:
        return Form.PAIRS
    if len(members.cohorts) > 1:
        return Form.COHORTS
    return Form.TREND if members.by.is_number else Form.GROUPS


def _count_unknown(members: Members, variable: Variable) -> int:
    return members.count(members.is_member & variable.values.isna().to_numpy())


def _titles(members: Members) -> dict[str, str]:
    if len(members.cohorts) == 1:
        return {}
    titles = {}
    for name, cohort in zip(members.by.levels(), members.cohorts, strict=True):
        # The copy that is frozen along with the first cohort has a name that nobody typed.
        titles[name] = cohort.title if cohort.name == name else name
    return titles if len(set(titles.values())) > 1 else {}


def _cautions(members: Members, shared: Shared | None) -> Iterator[str]:
    """Give the cautions that need the columns or the other cohort, which a report does not have."""
    if members.by.caution:
        yield members.by.caution
    if len(members.cohorts) == 1 and not members.is_registry and (members.cohorts[0].members["n_scans"] > 1).any():
        yield "This compares the sizes in the cohort's own scan. It does not compare their change between scans."
    if members.is_registry and members.by.name == "year":
        yield (
            "A trend can come from the way sizes were coded, which SEER changed in 2004 and 2016. Check the trend "
            "within each period."
        )
    for variable in members.adjusters:
        if variable.caution:
            yield f"{variable.name} is defined partly or wholly by size, so adjusting for it hides true differences."
    if len(members.cohorts) > 1:
        yield from _cautions_about_cohorts(members.cohorts[0], members.cohorts[1], shared)


def _cautions_about_cohorts(first: Cohort, other: Cohort, shared: Shared | None) -> Iterator[str]:
    if shared is None:
        if not are_kept_apart(first, other):
            yield (
                "Registry cases have no IDs. If the two datasets contain some of the same cases, the interval is wrong."
            )
        return
    if not shared.counts.n_shared_patients and not shares_dataset(first, other):
        yield (
            "The cohorts were assumed to contain different patients. To be paired, a patient needs the same ID in both."
        )
    if first.is_from_tables != other.is_from_tables:
        yield (
            "One cohort's sizes are from a table, and the other's from outlines. An outline's diameter is the "
            "largest in 3D, so a difference can come from the method of measurement."
        )


@dataclass(frozen=True, eq=False)
class _Fitter:
    """Compares one kind of size."""

    recorder: Recorder
    details: Details
    members: Members
    quantity: Quantity
    levels: Mapping[str, Chosen]
    is_within_limits: Chosen

    def fit_groups(self) -> Sizes:
        """Record the trend, or each group's ratio, or both for a grade."""
        members = self.members
        is_usable = members.has(self.quantity) & self.is_within_limits
        for variable in (members.by, *members.adjusters):
            is_usable &= variable.values.notna().to_numpy()
        if members.count_patients(is_usable) < FEWEST_TO_FIT:
            columns = " and ".join([members.by.name, *self.details.adjusted_for])
            raise FitError(f"fewer than {FEWEST_TO_FIT} patients have a known {self.quantity} and {columns}")
        if self.details.form is not Form.TREND:
            return self._sizes(self.is_within_limits, *self._fit_levels(members.by, is_usable))

        large_levels = self._large_levels(is_usable)
        if members.is_by_grade and len(large_levels) < 2:
            raise self._too_few_groups()
        fit = self._fit(members.by, is_usable)
        self._record(None, {names.RATIO: fit.ratio(0)}, is_usable)
        reference = None
        if members.is_by_grade:
            with self.recorder.attempt(self.details.key(self.quantity, large_levels[-1])):
                _, reference = self._fit_levels(members.by.as_text(), is_usable)
        return self._sizes(self.is_within_limits, is_usable, reference)

    def fit_pairs(self, shared: Shared) -> Sizes:
        """Record the mean ratio within pairs, and its limits of agreement."""
        members = self.members
        rows = np.array([(pair.first.row, pair.other.row) for pair in shared.pairs])
        rows = rows[(members.has(self.quantity) & self.is_within_limits)[rows].all(axis=1)]
        patients = members.rows["person"].to_numpy(object)[rows[:, 0]]
        if len(set(patients)) < FEWEST_IN_GROUP:
            raise FitError(
                f"fewer than {FEWEST_IN_GROUP} patients have a separately measured {self.quantity} in each cohort"
            )
        firsts, others = members.exact_sizes(self.quantity)[rows].T
        agreement = stats.agreement(others, firsts)
        estimates = {
            names.RATIO: stats.paired_ratio(others, firsts, patients),
            names.AGREEMENT_LOW: Estimate(1 + agreement.low_percent / 100),
            names.AGREEMENT_HIGH: Estimate(1 + agreement.high_percent / 100),
        }
        first_label, other_label = self.levels
        self.recorder.add(self.details.key(self.quantity, other_label), estimates, len(rows))

        is_paired = np.isin(np.arange(len(members.rows)), rows)
        points = sorted(zip(np.sqrt(firsts * others).tolist(), (others / firsts).tolist(), strict=True))
        drawn = points[:: -(-len(points) // _MOST_PAIRS_DRAWN)]
        return self._sizes(is_paired, is_paired, first_label).model_copy(update={"n_used": len(rows), "pairs": drawn})

    def _fit_levels(self, groups: Variable, is_usable: Chosen) -> tuple[Chosen, str]:
        """Record the ratio of each group that is large enough. Gives the rows that were used, and the reference."""
        large_levels = self._large_levels(is_usable)
        if len(large_levels) < 2:
            raise self._too_few_groups()
        if groups.reference not in (None, large_levels[0]):
            raise FitError(f"the reference group needs the {self.quantity}s of at least {FEWEST_IN_GROUP} patients")
        is_used = is_usable & np.any([self.levels[level] for level in large_levels], axis=0)
        fit = self._fit(groups, is_used)
        reference, *others = large_levels
        for term, level in enumerate(others):
            with self.recorder.attempt(self.details.key(self.quantity, level)):
                self._record(level, {names.RATIO: fit.ratio(term)}, is_used)
        if len(others) > 1 and self.details.form is Form.GROUPS:
            with self.recorder.attempt(self.details.key(self.quantity)):
                self._record(None, {names.OVERALL_TEST: fit.overall_test(range(len(others)))}, is_used)
        return is_used, reference

    def _large_levels(self, is_usable: Chosen) -> list[str]:
        if self.members.is_registry:
            # With only sizes such as "over 50 mm", a group's ratio would have no bound.
            is_usable = is_usable & self._has_upper_edge() & (self.members.rows["size_low_mm"] > 0).to_numpy(bool)
        counts = {level: self.members.count_patients(rows & is_usable) for level, rows in self.levels.items()}
        return [level for level, n_patients in counts.items() if n_patients >= FEWEST_IN_GROUP]

    def _too_few_groups(self) -> FitError:
        return FitError(
            f"a comparison needs two groups, each with the {self.quantity}s of at least {FEWEST_IN_GROUP} patients"
        )

    def _has_upper_edge(self) -> Chosen:
        return np.asarray(np.isfinite(self.members.rows["size_high_mm"].to_numpy(float)))

    def _fit(self, by: Variable, is_used: Chosen) -> stats.LogLinearFit:
        members = self.members
        design = design_of([by, *members.adjusters], is_used, members.rows["n_cases"])
        if members.count_patients(is_used) < len(design.terms) + 1 + FEWEST_IN_GROUP:
            raise FitError("there are too few patients for so many groups and columns")
        sample = members.sample(self.quantity, is_used)
        if members.is_registry:
            return stats.fit_binned_log_linear(sample, design.matrix)
        return stats.fit_log_linear(sample.low, design.matrix, members.patients(is_used))

    def _record(self, level: str | None, estimates: Mapping[str, Estimate], is_used: Chosen) -> None:
        self.recorder.add(self.details.key(self.quantity, level), estimates, self.members.count(is_used))

    def _sizes(self, is_shown: Chosen, is_used: Chosen, reference: str | None) -> Sizes:
        members = self.members
        n_open = members.count(is_used & ~self._has_upper_edge()) if members.is_registry else 0
        return Sizes(
            quantity=self.quantity,
            groups=[
                describe_group(members, self.quantity, level, rows, is_shown, is_used)
                for level, rows in self.levels.items()
            ],
            ungrouped=describe_ungrouped(members, self.quantity),
            reference=reference,
            n_used=members.count(is_used),
            n_patients=members.count_patients(is_used),
            open_share=n_open / members.count(is_used),
        )
