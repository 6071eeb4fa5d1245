"""Keeping two registry exports from counting the same cases twice.

SEER's IDs change between releases, so two files may hold the same cases whenever their sites and years overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import func, select, update

from cohortdb.cancers import CANCERS
from cohortdb.cancers.codes import site_code
from cohortdb.display import counted
from cohortdb.errors import CohortDBError, InputError
from cohortdb.ingest.options import IngestOptions
from cohortdb.ingest.tables.reader import Rival, Target
from cohortdb.ingest.tables.registry import code_tables
from cohortdb.ingest.withheld import Withheld
from cohortdb.store import Connection
from cohortdb.store.models import Reading, RegistryRecord, ReplacedCases

_ROWS_COMPARED = 20_000

_Organ = tuple[str, str | None]
"""A site group and, within the group of all other sites, the organ such as C64 if that is known."""

# Rows that are alike are compared as one, with their number. Their hash draws the same sample from both files.
_SHARE_REPEATED = """
    WITH sampled AS (
        SELECT reading_id, row_hash, sum(n_cases) AS n_cases FROM (
            SELECT reading_id, n_cases,
                hash(patient_id, sex, age_low, year_low, site, histology, size_code, size_high_mm) AS row_hash
            FROM registry_records WHERE reading_id IN ($1, $2)
        ) WHERE row_hash % $3 = 0 GROUP BY ALL
    )
    SELECT avg((new.row_hash IS NOT NULL)::INTEGER) FROM (FROM sampled WHERE reading_id = $1) AS old
    LEFT JOIN (FROM sampled WHERE reading_id = $2) AS new USING (row_hash, n_cases)
"""


@dataclass(frozen=True)
class Stratum:
    """The cases of one file that have one site and one span of years. None is a missing value."""

    site_group: str | None
    site: str | None
    year_low: int | None
    year_high: int | None

    @property
    def organs(self) -> set[_Organ]:
        """The sites as coarsely as exports are selected. Empty if the site is unknown."""
        if self.site_group is None:
            return set()
        if self.site_group in code_tables.named_site_groups():
            return {(self.site_group, None)}
        if self.site:
            return {(code_tables.OTHER, self.site[:3])}
        if self.site_group in CANCERS:
            return {(code_tables.OTHER, site_code(site)[:3]) for site in CANCERS[self.site_group].sites}
        return {(code_tables.OTHER, None)}

    @property
    def years(self) -> set[int]:
        if self.year_low is None or self.year_high is None:
            return set()
        return set(range(self.year_low, self.year_high + 1))


class Extent:
    """The sites and years of one file. A file that states no site, or no year, may hold any."""

    def __init__(self, connection: Connection, reading: Reading) -> None:
        self.reading_id = reading.reading_id
        columns = (RegistryRecord.site_group, RegistryRecord.site, RegistryRecord.year_low, RegistryRecord.year_high)
        query = select(*columns, func.sum(RegistryRecord.n_cases)).where(RegistryRecord.reading_id == self.reading_id)
        self.n_cases = {Stratum(*row[:-1]): int(row[-1]) for row in connection.fetch(query.group_by(*columns))}

    @cached_property
    def organs(self) -> set[_Organ]:
        return {organ for stratum in self.n_cases for organ in stratum.organs}

    @cached_property
    def years(self) -> set[int]:
        return {year for stratum in self.n_cases for year in stratum.years}

    def shared_with(self, other: "Extent") -> list[Stratum]:
        """List the strata of this file whose cases the other file may hold too.

        A case with a missing site or year lies somewhere in its own file's range, so the other must cover all of that.
        """
        covers_all_sites = all(map(other._has_organ, self.organs))
        covers_all_years = not other.years or self.years <= other.years
        shared = []
        for stratum in self.n_cases:
            organs = stratum.organs
            has_site = any(map(other._has_organ, organs)) if organs else covers_all_sites
            has_year = other._has_any_of(stratum.years) if stratum.years else covers_all_years
            if has_site and has_year:
                shared.append(stratum)
        return shared

    def _has_organ(self, organ: _Organ) -> bool:
        group, site = organ
        if not self.organs:
            return True
        return any(group == own_group and (site == own or None in (site, own)) for own_group, own in self.organs)

    def _has_any_of(self, years: set[int]) -> bool:
        return not self.years or bool(self.years & years)


def n_cases_not_covered(target: Target, old: Reading) -> int:
    """Count an earlier file's cases whose site or year the new file does not have."""
    extent = Extent(target.connection, old)
    shared = set(extent.shared_with(Extent(target.connection, target.reading)))
    return sum(n_cases for stratum, n_cases in extent.n_cases.items() if stratum not in shared)


def repeats_most_of(target: Target, old: Reading) -> bool:
    """Tell whether more than half of an earlier file's rows stand unchanged in the new one."""
    connection = target.connection
    (n_rows,) = connection.scalars(select(func.count()).where(RegistryRecord.reading_id == old.reading_id))
    one_in = 1
    if _has_patient_ids(connection, old):
        one_in = max(n_rows // _ROWS_COMPARED, 1)
    share = connection.value(_SHARE_REPEATED, old.reading_id, target.reading.reading_id, one_in)
    return bool(share and share > 0.5)


def keep_earlier_place(target: Target, corrected: Sequence[Rival]) -> list[str]:
    """Let a file that is only read again keep its import and its choice of --append or --replace.

    An option that reaches it while it is read by a newer version may be meant for a new file in its folder.
    """
    reading = target.reading
    lines = []
    for rival in corrected:
        old = rival.reading
        if old.content_id != reading.content_id:
            continue
        is_by_newer_version = old.reader_version != reading.reader_version
        if is_by_newer_version:
            reading.arrival = old.arrival
        if is_by_newer_version and _is_same_file_chosen_anew(reading, old):
            lines.append(
                f"It keeps its --{old.overlap}. To change that, ingest the file again with --{reading.overlap}."
            )
        if old.overlap and (is_by_newer_version or not reading.overlap):
            reading.overlap = old.overlap
    its_row = update(Reading).where(Reading.reading_id == reading.reading_id)
    target.connection.run(its_row.values(overlap=reading.overlap))
    return lines


def resolve(target: Target, options: IngestOptions, corrected: Sequence[Rival], others: Sequence[Rival]) -> list[str]:
    """Settle the new file's overlap with each other file, or refuse it. Gives a line for each replacement."""
    if not others:
        return []
    return _Overlaps(target, options, corrected, others).resolve()


def settle_revived(connection: Connection, revived: Reading, undone: Reading, others: Sequence[Reading]) -> None:
    """Give an earlier edition the place that its undone correction had among the other files, or refuse the undo."""
    involves_undone = (ReplacedCases.reading_id == undone.reading_id) | (ReplacedCases.replaced_by == undone.reading_id)
    pairs = connection.fetch(select(ReplacedCases.reading_id, ReplacedCases.replaced_by).where(involves_undone))
    related = {reading_id for pair in pairs for reading_id in pair}
    target = Target(connection, revived, Withheld(connection, revived.dataset))
    correction = Rival(undone, "", is_nowhere=True, is_listed_later=False)
    for other in others:
        is_chosen_anew = _is_same_file_chosen_anew(undone, revived)
        if other.reading_id < undone.reading_id and (is_chosen_anew or other.reading_id not in related):
            continue  # this was settled while both counted
        try:
            resolve(target, IngestOptions(), [correction], [Rival(other, "", is_nowhere=False, is_listed_later=False)])
        except InputError:
            raise CohortDBError(
                f"That would restore a registry file whose sites and years overlap those of import {other.arrival}. "
                "Undo that import first."
            ) from None


class _Overlaps:
    def __init__(
        self, target: Target, options: IngestOptions, corrected: Sequence[Rival], others: Sequence[Rival]
    ) -> None:
        self._target = target
        self._connection = target.connection
        self._options = options
        self._corrected = [rival.reading for rival in corrected]
        self._is_chosen_anew = any(_is_same_file_chosen_anew(target.reading, old) for old in self._corrected)
        self._others = others
        self._new = Extent(self._connection, target.reading)
        self._extents = {
            rival.reading.reading_id: Extent(self._connection, rival.reading) for rival in (*corrected, *others)
        }
        self._replaced = self._connection.load(select(ReplacedCases))

    def resolve(self) -> list[str]:
        overlapping = [rival for rival in self._others if self._extent(rival.reading).shared_with(self._new)]
        # A file that repeats most of another is a mended or extended copy of it, under whatever name.
        copied = [rival.reading for rival in overlapping if repeats_most_of(self._target, rival.reading)]
        lines = []
        for rival in overlapping:
            old = rival.reading
            if any(self._has_replaced(old, corrected) for corrected in self._corrected):
                lines += self._give_way_to(rival)
            elif self._is_chosen_anew:
                lines += self._settle_as_asked(rival)
            elif any(self._has_replaced(corrected, old) for corrected in self._corrected):
                lines += self._replace(rival)
            elif any(self._stand_side_by_side(old, corrected) for corrected in self._corrected):
                continue
            elif old in copied:
                lines += self._settle_copy(rival)
            elif not any(self._stand_side_by_side(old, original) for original in copied):
                lines += self._settle_as_asked(rival)
        return lines

    def _settle_copy(self, rival: Rival) -> list[str]:
        if self._options.append and rival.is_nowhere:
            return self._replace(rival)
        if self._options.append and _has_patient_ids(self._connection, rival.reading):
            raise InputError(
                f"it repeats most of the cases of {rival.path}, which would count twice with --append. Give --replace "
                "if it is a newer export of them"
            )
        return self._settle_as_asked(rival)

    def _settle_as_asked(self, rival: Rival) -> list[str]:
        if self._options.append:
            return []
        if rival.is_listed_later and self._corrected:
            return self._give_way_to(rival)
        is_of_this_import = rival.reading.arrival == self._target.reading.arrival
        if self._options.replace and not is_of_this_import:
            return self._replace(rival)
        if not self._still_counting(self._extent(rival.reading), self._new):
            return []
        advice = "Give it another --dataset to keep them separate, or --append if they are different cases"
        if not self._options.replace:
            advice += ", or --replace if it is a newer export of them"
        raise InputError(
            f"its sites and years overlap those of {rival.path}, or are not stated, so it may contain the same cases. "
            + advice
        )

    def _replace(self, rival: Rival) -> list[str]:
        n_cases = self._hide(self._extent(rival.reading), self._new, rival)
        return [f"It replaces {counted(n_cases, 'case')} of the same sites and years in {rival.path}."]

    def _give_way_to(self, rival: Rival) -> list[str]:
        n_cases = self._hide(self._new, self._extent(rival.reading), rival)
        return [f"For {counted(n_cases, 'case')}, the later export {rival.path} is still used instead."]

    def _hide(self, old: Extent, new: Extent, rival: Rival) -> int:
        """Put the old file's cases of the new file's sites and years out of sight. Gives how many counted till now."""
        strata = old.shared_with(new)
        for stratum in strata:
            if new.years and not stratum.years <= new.years:
                raise InputError(
                    f"it overlaps {rival.path} in only some of the years {stratum.year_low}-{stratum.year_high}, "
                    "which are counted together. Export the same years, or give it another --dataset"
                )
        self._connection.add(
            [
                ReplacedCases(reading_id=old.reading_id, replaced_by=new.reading_id, **vars(stratum))
                for stratum in strata
            ]
        )
        return sum(old.n_cases[stratum] for stratum in self._still_counting(old, new))

    def _still_counting(self, old: Extent, new: Extent) -> list[Stratum]:
        """List the shared strata of the old file that no third file has replaced."""
        current = {rival.reading.reading_id for rival in self._others}
        replaced = {
            Stratum(row.site_group, row.site, row.year_low, row.year_high)
            for row in self._replaced
            if row.reading_id == old.reading_id and row.replaced_by in current
        }
        return [stratum for stratum in old.shared_with(new) if stratum not in replaced]

    def _has_replaced(self, newer: Reading, older: Reading) -> bool:
        return any(row.replaced_by == newer.reading_id and row.reading_id == older.reading_id for row in self._replaced)

    def _stand_side_by_side(self, one: Reading, other: Reading) -> bool:
        """Tell whether two files overlap and yet both count, so that the user said they are different cases."""
        if self._has_replaced(one, other) or self._has_replaced(other, one):
            return False
        return bool(self._extent(one).shared_with(self._extent(other)))

    def _extent(self, reading: Reading) -> Extent:
        return self._extents[reading.reading_id]


def _is_same_file_chosen_anew(new: Reading, old: Reading) -> bool:
    return new.content_id == old.content_id and None not in (new.overlap, old.overlap) and new.overlap != old.overlap


def _has_patient_ids(connection: Connection, reading: Reading) -> bool:
    query = select(func.count(RegistryRecord.patient_id)).where(RegistryRecord.reading_id == reading.reading_id)
    return connection.scalars(query)[0] > 0
