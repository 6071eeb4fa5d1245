"""Grouping one patient's GTVs into lesions and scans, and following each lesion from scan to scan.

Only the GTVs' times, places and names decide. Their order, their numbers and their files' names never do.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product

from cohortdb.lesions.gtvs import Gtv, Overlaps, Time

Comparison = Callable[[Gtv, Gtv], bool]


@dataclass(eq=False)
class Lesion:
    """One tumour in one scan, with its rival outlines."""

    gtvs: list[Gtv]
    earlier: "Lesion | None" = None
    """The same tumour in the latest earlier scan that has it."""

    @property
    def best(self) -> Gtv:
        """The outline that counts, unless a cohort asks for another."""
        return min(self.gtvs, key=lambda gtv: gtv.set_order)

    @property
    def is_primary(self) -> bool:
        return any(gtv.is_primary for gtv in self.gtvs)

    @property
    def is_listed(self) -> bool:
        return all(gtv.is_listed for gtv in self.gtvs)

    def matches(self, other: "Lesion", match: Comparison) -> bool:
        """Tell whether any of its outlines matches any of the other's."""
        return any(match(one, another) for one, another in product(self.gtvs, other.gtvs))


@dataclass(eq=False)
class Scan:
    """One patient's imaging at one time."""

    time: Time
    lesions: list[Lesion]

    @property
    def gtvs(self) -> list[Gtv]:
        return [gtv for lesion in self.lesions for gtv in lesion.gtvs]


Links = dict[Lesion, Lesion]
"""For some lesions of one scan, the same tumour in another."""


def linked_scans(gtvs: Iterable[Gtv], overlaps: Overlaps) -> list[Scan]:
    """Give a patient's scans in the order of time, with each lesion linked to its earlier self."""
    scans = _scans(gtvs, overlaps)
    latest = list(scans[0].lesions)  # each tumour so far, as it was last seen
    for before, scan in pairwise(scans):
        links = _by_name(scan.lesions, latest)
        links |= _by_place(scan.lesions, latest, links, overlaps.share_place)
        links = links or _as_only_lesions(scan, before)
        for lesion, earlier in links.items():
            lesion.earlier = earlier
        continued = set(links.values())
        latest = [lesion for lesion in latest if lesion not in continued] + scan.lesions
    return scans


def _scans(gtvs: Iterable[Gtv], overlaps: Overlaps) -> list[Scan]:
    """Make a scan of each time and frame of reference, and join those of one time that show the same tumours."""
    gtvs_of_frame = defaultdict(list)
    for gtv in gtvs:
        gtvs_of_frame[gtv.time, gtv.frame or gtv.structure_set_id].append(gtv)
    parts = [Scan(time, _lesions(members, overlaps)) for (time, _), members in gtvs_of_frame.items()]
    scans_at: dict[Time, list[Scan]] = defaultdict(list)
    for part in sorted(parts, key=_scan_order):
        if not any(_join(scan, part, overlaps) for scan in scans_at[part.time]):
            scans_at[part.time].append(part)
    return [scan for scans in scans_at.values() for scan in scans]


def _scan_order(scan: Scan) -> tuple[object, ...]:
    gtvs = scan.gtvs
    return scan.time.order, min(gtv.set_rank for gtv in gtvs), sorted(gtv.contour_hash for gtv in gtvs)


def _lesions(gtvs: Sequence[Gtv], overlaps: Overlaps) -> list[Lesion]:
    """Group the outlines of one frame of reference. A rival of a rival is an outline of the same lesion."""
    lesion_of = {gtv: Lesion([gtv]) for gtv in gtvs}
    drawn = [gtv for gtv in gtvs if not gtv.is_listed]
    for one, other in combinations(drawn, 2):
        if lesion_of[one] is not lesion_of[other] and overlaps.are_rivals(one, other):
            joined = Lesion(lesion_of[one].gtvs + lesion_of[other].gtvs)
            lesion_of |= dict.fromkeys(joined.gtvs, joined)
    return list(dict.fromkeys(lesion_of.values()))


def _join(scan: Scan, part: Scan, overlaps: Overlaps) -> bool:
    """Add to a scan the lesions that another frame of reference shows at the same time. Tell whether that was done.

    If both have lesions that cannot be matched, those may or may not be the same tumours. So they stay two scans, and
    no tumour counts twice. Masks on different grids do share their coordinates, as when each is cropped to its lesion.
    """
    share_coordinates = all(gtv.is_plain_mask for gtv in scan.gtvs + part.gtvs)
    links = _by_place(part.lesions, scan.lesions, {}, overlaps.are_rivals)
    links |= _by_name(*_unlinked(part.lesions, scan.lesions, links))
    only_says_what_has_gone = all(gtv.has_gone for gtv in part.gtvs)
    if not share_coordinates and not only_says_what_has_gone:
        links = links or _as_only_lesions(part, scan)
        if len(links) < min(len(scan.lesions), len(part.lesions)):
            return False
    for lesion in part.lesions:
        if lesion in links:
            links[lesion].gtvs += lesion.gtvs
        else:
            scan.lesions.append(lesion)
    return True


def _by_name(lesions: Sequence[Lesion], others: Sequence[Lesion]) -> Links:
    """Link lesions by a name that is unique on both sides."""
    lesion_named = _by_unique_name(lesions)
    other_named = _by_unique_name(others)
    return _one_to_one((lesion, other_named[name]) for name, lesion in lesion_named.items() if name in other_named)


def _by_unique_name(lesions: Sequence[Lesion]) -> dict[str, Lesion]:
    lesions_named = defaultdict(set)
    for lesion in lesions:
        for gtv in lesion.gtvs:
            lesions_named[gtv.name].add(lesion)
    return {name: named.pop() for name, named in lesions_named.items() if len(named) == 1}


def _by_place(lesions: Sequence[Lesion], others: Sequence[Lesion], links: Links, match: Comparison) -> Links:
    """Link the lesions that are still free by their outlines. One that has split or merged stays free."""
    lesions, others = _unlinked(lesions, others, links)
    pairs = []
    for lesion, other in product(_drawn(lesions), _drawn(others)):
        if lesion.matches(other, match):
            pairs.append((lesion, other))
    return _one_to_one(pairs)


def _as_only_lesions(scan: Scan, other_scan: Scan) -> Links:
    """Link the only lesions of two scans, unless one is a node or a table's names tell them apart."""
    if len(scan.lesions) > 1 or len(other_scan.lesions) > 1:
        return {}
    (lesion,) = scan.lesions
    (other,) = other_scan.lesions
    if lesion.is_primary != other.is_primary or (lesion.is_listed and other.is_listed):
        return {}
    return {lesion: other}


def _unlinked(lesions: Sequence[Lesion], others: Sequence[Lesion], links: Links) -> tuple[list[Lesion], list[Lesion]]:
    linked = {*links, *links.values()}
    return [lesion for lesion in lesions if lesion not in linked], [other for other in others if other not in linked]


def _drawn(lesions: Sequence[Lesion]) -> list[Lesion]:
    return [lesion for lesion in lesions if not lesion.is_listed]


def _one_to_one(pairs: Iterable[tuple[Lesion, Lesion]]) -> Links:
    """Keep the pairs whose lesions are in no other pair."""
    distinct = set(pairs)
    n_pairs = Counter(lesion for pair in distinct for lesion in pair)
    return {lesion: other for lesion, other in distinct if n_pairs[lesion] == 1 and n_pairs[other] == 1}
