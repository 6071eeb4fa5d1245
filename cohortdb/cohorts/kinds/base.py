"""What every kind of cohort provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from cohortdb.cohorts import conditions
from cohortdb.cohorts.criteria import Where
from cohortdb.cohorts.definition import Definition
from cohortdb.cohorts.frozen import Frozen, FrozenRule
from cohortdb.cohorts.rule import KindName, Rule
from cohortdb.cohorts.selection import Selection
from cohortdb.cohorts.size_words import stands_for_size
from cohortdb.file_kinds import FileKind
from cohortdb.store import Connection
from cohortdb.store.views import View, fixed_views

if TYPE_CHECKING:
    import pandas as pd

    from cohortdb.cohorts.cohort import Cohort
    from cohortdb.stats import Sample


class CohortKind(ABC):
    """Where a cohort's candidates come from, which rules they get, and what may be shown of them."""

    name: ClassVar[KindName]
    file_kind: ClassVar[FileKind]
    data_noun: ClassVar[str]
    """As in "there are no contours"."""
    member_noun: ClassVar[str]

    base_view: ClassVar[str]
    """The view whose columns the members have."""
    where_views: ClassVar[tuple[str, ...]]
    """The views whose columns a `where` can name."""
    qualified_columns: ClassVar[Mapping[str, str]] = {}
    """Further columns that it can name, each with its view. An imported column of the same name comes first."""
    has_patients: ClassVar[bool]
    """Whether each candidate belongs to one patient, who can be explained, reviewed and drawn."""
    keeps_live_snapshot: ClassVar[bool]
    """Whether a live cohort stores its candidates too, since finding them takes long."""
    smallest_count_shown: ClassVar[int]
    """A report shows no count between zero and this."""

    fitted_columns: ClassVar[tuple[str, ...]]
    """The candidates' values that fits use. A fit is stale when they change."""
    context_columns: ClassVar[tuple[str, ...]] = ()
    """Other values that make a fit stale. They say which sizes belong together, and where the fit applies."""
    rules_that_fits_ignore: ClassVar[tuple[str, ...]]
    """Fits also look at those whom only these rules leave out."""
    rule_of_having_size: ClassVar[str]
    row_columns: ClassVar[tuple[str, ...]]
    """The candidates' values that a `MemberTable` has."""
    weight: ClassVar[str]
    """SQL for the number of tumours in one row of candidates."""
    order: ClassVar[str]
    """SQL that orders the candidates by value, so that no result depends on names or on the order of arrival."""

    @abstractmethod
    def candidate_noun(self, definition: Definition) -> str:
        """Say what one candidate is, such as "patient"."""

    @abstractmethod
    def rules(self, definition: Definition) -> list[Rule]:
        """Make the rules of a definition, in order."""

    def completed(self, connection: Connection, definition: Definition) -> Definition:
        """Fill in what the data leave no doubt about, when a cohort is defined."""
        return definition

    def adapted(self, connection: Connection, selection: Selection) -> Definition:
        """Bring what `completed` filled in up to date, after the data have changed."""
        return selection.definition

    @abstractmethod
    def can_change_with(self, definition: Definition, dataset: str) -> bool:
        """Tell whether a write to a dataset can change a live cohort."""

    @abstractmethod
    def live_candidates(self, connection: Connection, selection: Selection) -> str:
        """Give SQL for today's candidates, with a column for each rule's outcome."""

    @abstractmethod
    def member_columns(self, connection: Connection, selection: Selection) -> dict[str, str]:
        """Give the columns that an analysis can name, each with its SQL on `candidates_with`."""

    @abstractmethod
    def candidates_with(self, connection: Connection, selection: Selection, names: Sequence[str]) -> str:
        """Give SQL for the candidates, with all that these of the `member_columns` need."""

    @abstractmethod
    def candidate_types(self, connection: Connection, selection: Selection) -> dict[str, str]:
        """Give the SQL type of each stored column of a candidate, apart from the rules' outcomes."""

    @abstractmethod
    def snapshot_rows(self, connection: Connection, selection: Selection, frozen: Frozen | None) -> str:
        """Give SQL for today's candidates as rows of the table `snapshot_rows`."""

    def freeze(self, connection: Connection, selection: Selection) -> Frozen:
        """Describe the rules and columns that a cohort has today."""
        rules = [FrozenRule(key=rule.key, label=rule.label, is_quiet=rule.is_quiet) for rule in selection.rules]
        return Frozen(rules=rules, plausible_size_mm=selection.definition.plausible_size_mm)

    @abstractmethod
    def views(self, connection: Connection, selection: Selection) -> Iterator[View]:
        """Give the views of a cohort."""

    @abstractmethod
    def count(self, rows: "pd.DataFrame") -> int:
        """Count the tumours in some rows of candidates."""

    @abstractmethod
    def diameters(self, cohort: "Cohort") -> "Sample":
        """Give the members' largest diameters in cm, truncated as the cohort's rules truncate them."""

    def remarks(self, cohort: "Cohort") -> Iterator[str]:
        """Give what to print below the attrition of a cohort that has members."""
        yield from self.cautions(cohort)

    def left_aside(self, cohort: "Cohort") -> Iterator[str]:
        """Count the members' other lesions and scans, which the cohort does not look at."""
        yield from ()

    def cautions(self, cohort: "Cohort") -> Iterator[str]:
        """Give what a reader of any result must know about the members' sizes."""
        names = [name for condition in cohort.definition[Where].where for name in conditions.column_names(condition)]
        for name in filter(stands_for_size, dict.fromkeys(names)):
            yield (
                f"A rule selects by {name}, which is defined partly or wholly by size. The sizes describe that "
                "subgroup only, and the fits cannot correct for such a limit."
            )

    @abstractmethod
    def methods(self, cohorts: Sequence["Cohort"]) -> Iterator[str]:
        """Give the sentences that say how these cohorts' sizes were got."""

    def _members_view(self, selection: Selection, query: str) -> View:
        meaning = f"One row per member of the cohort, with the columns of {self.base_view}."
        return View(f"cohort_{selection.name}", meaning, query, fixed_views()[self.base_view].columns)
