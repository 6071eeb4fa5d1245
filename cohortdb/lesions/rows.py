"""A patient's linked scans as rows of `lesion_outlines`: each GTV with its lesion, its order and its flags."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations, product

from cohortdb.flags import Flag
from cohortdb.lesions.gtvs import Gtv, Overlaps
from cohortdb.lesions.linking import Lesion, Scan, linked_scans
from cohortdb.store.models import LesionOutline

FlaggedGtv = tuple[Gtv, Flag]


def rows_of(pseudonym: str, gtvs: Sequence[Gtv], overlaps: Overlaps, inputs_hash: str) -> Iterator[LesionOutline]:
    """Give a row for each of a patient's GTVs. None is marked as chosen yet."""
    scans = linked_scans(gtvs, overlaps)
    id_of = _lesion_ids(scans)
    picked_ids = {lesion_id for lesion, lesion_id in id_of.items() if lesion.best.is_picked}
    set_order_of = _places(sorted(gtvs, key=lambda gtv: gtv.set_order))
    flags_of = defaultdict(set)
    for gtv, flag in (*_rivals(scans), *_not_linked(scans), *_doubtful_links(scans, overlaps), *_ties(scans)):
        flags_of[gtv].add(flag)

    for scan_number, scan in enumerate(scans, 1):
        picked = {gtv for lesion in scan.lesions if id_of[lesion] in picked_ids for gtv in lesion.gtvs}
        overlapping = list(_overlapping(scan, overlaps))
        outranked = {gtv for gtv, other in overlapping if other.set_rank < gtv.set_rank}
        by_size = _largest_first(scan, picked, outranked)
        size_order_of = _places(by_size)
        n_lesions = sum(not lesion.best.has_gone for lesion in scan.lesions)
        for gtv, _ in overlapping:
            flags_of[gtv].add(Flag.OVERLAPS_OTHER_LESION)
        if n_lesions > 1 and not picked and _has_lesion_of_unknown_size(scan):
            flags_of[by_size[0]].add(Flag.MAY_NOT_BE_LARGEST)
        for lesion in scan.lesions:
            for gtv in lesion.gtvs:
                yield LesionOutline(
                    structure_id=gtv.structure_id,
                    pseudonym=pseudonym,
                    lesion_id=id_of[lesion],
                    scan_number=scan_number,
                    day=scan.time.days_since(scans[0].time) if scan_number > 1 else 0,
                    is_primary=gtv.is_primary,
                    has_gone=gtv.has_gone,
                    set_order=set_order_of[gtv],
                    size_order=size_order_of[gtv],
                    is_chosen=False,
                    n_lesions=n_lesions,
                    flags=sorted(flags_of[gtv]),
                    inputs_hash=inputs_hash,
                )


def _lesion_ids(scans: Sequence[Scan]) -> dict[Lesion, str]:
    """Name each tumour after an outline of its first scan, so that a later scan does not change the name."""
    id_of: dict[Lesion, str] = {}
    for scan in scans:
        for lesion in scan.lesions:
            id_of[lesion] = id_of[lesion.earlier] if lesion.earlier else min(gtv.structure_id for gtv in lesion.gtvs)
    return id_of


def _places(ordered: Sequence[Gtv]) -> dict[Gtv, int]:
    return {gtv: place for place, gtv in enumerate(ordered, 1)}


def _largest_first(scan: Scan, picked: set[Gtv], outranked: set[Gtv]) -> list[Gtv]:
    """Order a scan's GTVs: the lesion that a review chose, then primaries before nodes, each by size.

    An outranked GTV overlaps one of a better set, as a first draft does the approved outline. Its size is no help.
    """
    goes_by_diameter = _goes_by_diameter(scan)

    def order(gtv: Gtv) -> tuple[object, ...]:
        diameter_mm = gtv.diameter_mm or 0
        size = diameter_mm if goes_by_diameter else gtv.volume_cm3 or 0
        sizes = (-size, -(gtv.volume_cm3 or 0), -diameter_mm)
        return gtv not in picked, gtv.has_gone, not gtv.is_primary, gtv in outranked, sizes, gtv.set_order

    return sorted(scan.gtvs, key=order)


def _goes_by_diameter(scan: Scan) -> bool:
    """Tell whether a table gives some lesion only a diameter. All are then compared by their diameters."""
    return any(gtv.is_listed and gtv.volume_cm3 is None and gtv.diameter_mm for gtv in scan.gtvs)


def _has_lesion_of_unknown_size(scan: Scan) -> bool:
    without_diameter = [gtv for gtv in scan.gtvs if gtv.is_listed and not gtv.has_gone and gtv.diameter_mm is None]
    if _goes_by_diameter(scan):
        return bool(without_diameter)
    return any(gtv.volume_cm3 is None for gtv in without_diameter)


def _overlapping(scan: Scan, overlaps: Overlaps) -> Iterator[tuple[Gtv, Gtv]]:
    """Give each GTV with each of another lesion that it overlaps, too little to be its rival."""
    drawn = [lesion for lesion in scan.lesions if not lesion.is_listed]
    for lesion, other_lesion in permutations(drawn, 2):
        for gtv, other in product(lesion.gtvs, other_lesion.gtvs):
            if overlaps.overlap(gtv, other):
                yield gtv, other


def _rivals(scans: Sequence[Scan]) -> Iterator[FlaggedGtv]:
    """Flag the outlines of each lesion that has several. Identical ones are one GTV."""
    for scan in scans:
        for lesion in scan.lesions:
            if len({gtv.contour_hash for gtv in lesion.gtvs}) > 1:
                yield from ((gtv, Flag.RIVAL_OUTLINES) for gtv in lesion.gtvs)


def _not_linked(scans: Sequence[Scan]) -> Iterator[FlaggedGtv]:
    """Flag the drawn lesions that appear after the first scan, or only in it. A table's names leave no doubt."""
    if len(scans) == 1:
        return
    continued = {lesion.earlier for scan in scans for lesion in scan.lesions}
    loose = [lesion for lesion in scans[0].lesions if lesion not in continued]
    loose += [lesion for scan in scans[1:] for lesion in scan.lesions if not lesion.earlier]
    for lesion in loose:
        yield from ((gtv, Flag.NOT_LINKED) for gtv in lesion.gtvs if not gtv.is_listed)


def _doubtful_links(scans: Sequence[Scan], overlaps: Overlaps) -> Iterator[FlaggedGtv]:
    """Flag a lesion that has the name of one earlier lesion, and the place of another."""
    for before, scan in pairwise(scans):
        for lesion in scan.lesions:
            earlier = lesion.earlier
            if earlier is None or lesion.is_listed or lesion.matches(earlier, overlaps.share_place):
                continue
            if any(lesion.matches(other, overlaps.share_place) for other in before.lesions):
                yield from ((gtv, Flag.LINK_IN_DOUBT) for gtv in lesion.gtvs + earlier.gtvs)


def _ties(scans: Sequence[Scan]) -> Iterator[FlaggedGtv]:
    """Flag an outline that comes before a rival, or before another scan of its time, only by its file's hash."""
    best_rank_of = {scan: min(gtv.set_rank for gtv in scan.gtvs) for scan in scans}
    ranks = list(best_rank_of.values())
    for scan in scans:
        for lesion in scan.lesions:
            best = lesion.best
            rivals = [gtv for gtv in lesion.gtvs if gtv.contour_hash != best.contour_hash]
            ties_with_rival = any(
                rival.set_rank == best.set_rank and rival.structure_set_id != best.structure_set_id for rival in rivals
            )
            if ties_with_rival or ranks.count(best_rank_of[scan]) > 1:
                yield best, Flag.TIED_SETS
