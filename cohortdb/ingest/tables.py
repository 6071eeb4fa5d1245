"""Recognising a file that is not DICOM, and storing what it holds. A new kind of table is one more loader."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

from cohortdb.display import counted, listed
from cohortdb.errors import InputError
from cohortdb.ingest import matching, registry
from cohortdb.ingest.loading import Loaded, Target
from cohortdb.readers import clinical, decisions, seer, volumes
from cohortdb.readers.sheets import Sheet, read_sheets, read_text
from cohortdb.readers.source import Source

Loader = Callable[[Target], Loaded]

UNRECOGNISED = "not DICOM, a registry export, review decisions, or a table of patient, structure and volume"


def recognise(source: Source, read_as: str | None) -> tuple[str, Loader] | None:
    """The kind of table, and the function that loads it."""
    sheets = read_sheets(source)
    if not sheets:
        return None
    if read_as == "clinical":
        return "clinical", partial(_load_clinical, sheets)
    if decisions.is_decisions(sheets[0].head):
        return "decisions", partial(_load_decisions, source)
    if volumes.is_dvh(sheets):
        return "volumes", partial(_load_volumes, partial(volumes.read_dvh, sheets[0]), "dvh")
    if table := volumes.find_volumes(sheets):
        return "volumes", partial(_load_volumes, partial(volumes.read_table, table), "table")
    if read_as == "volumes":
        raise InputError(
            "no header names a patient, a structure and a volume. Try: Patient ID, Structure, Volume [cm3]"
        )
    layout = seer.find_layout(sheets)
    return ("registry", partial(registry.load, layout)) if layout else None


def _load_volumes(read: Callable[[], list[volumes.StatedVolume]], source: str, target: Target) -> Loaded:
    connection, rows, same = target.connection, read(), defaultdict(list)
    present = target.present_ids()
    for row in rows:
        if row.volume_cm3 and not target.withheld.has_row_of(row.patient_id, present):
            same[row.patient_id, row.roi_name.casefold()].append(row)
    agreed = [group[0] for group in same.values() if len({row.volume_cm3 for row in group}) == 1]
    torn = [row for group in same.values() if len({row.volume_cm3 for row in group}) > 1 for row in group]
    keys = {"file_id": target.file_id, "dataset": target.options.dataset, "source": source}
    # A number that was imported before stays with the contour that it described, even if that was edited since.
    connection.update(
        "INSERT INTO reference_volumes BY NAME FROM new_rows LEFT JOIN ("
        "  SELECT DISTINCT ON (dataset, patient_id, roi_name, volume_cm3) * EXCLUDE (file_id, line, source)"
        "  FROM reference_volumes ORDER BY contour_hash NULLS LAST"
        ") USING (dataset, patient_id, roi_name, volume_cm3)",
        [asdict(row) | keys for row in agreed],
    )
    matching.match_rows(connection)
    left = matching.unmatched_volumes(connection, target.file_id)
    titles = {
        "none": "Unmatched, until their contours arrive",
        "several": "Ambiguous, since the patient has several different structures of that name",
        "edited": "Not used, since the contour was edited after this same volume was first imported",
    }
    problems = {title: [row for row, its in left if its == fit] for fit, title in titles.items()}
    problems["Ambiguous, since the rows disagree"] = [f"line {r.line} ({r.patient_id}, {r.roi_name})" for r in torn]
    n_without = sum(row.volume_cm3 is None for row in rows)
    summary = f"{counted(len(rows), 'row')} read, {len(agreed) - len(left):,} matched to a structure"
    details = [f"{problem}: {listed(where)}." for problem, where in problems.items() if where]
    return Loaded(summary + (f", {n_without:,} without a volume" if n_without else ""), details)


def _load_clinical(sheets: Sequence[Sheet], target: Target) -> Loaded:
    connection, table = target.connection, clinical.read_clinical(sheets, target.options.keep_columns)
    if not table.columns:
        raise InputError(
            f"its only columns, {listed(table.left_out)}, look identifying. --keep-column NAME imports one"
        )
    present = target.present_ids()
    kept = [(row, each) for row, each in enumerate(table.patient_ids) if not target.withheld.has_row_of(each, present)]
    keys = {"file_id": target.file_id, "dataset": target.options.dataset}
    connection.insert(
        "clinical_values",
        [
            keys | {"patient_id": each, "position": at, "name": c.name, "sql_type": c.sql_type, "value": c.values[row]}
            for at, c in enumerate(table.columns)
            for row, each in kept
        ],
    )
    matching.match_rows(connection)
    joined = dict(
        connection.rows(
            "SELECT DISTINCT cell.patient_id, patients.patient_id FROM clinical_values AS cell "
            "JOIN patients USING (pseudonym) WHERE file_id = ?",
            target.file_id,
        )
    )
    lists = {
        "Columns": [f"{each.name} ({each.sql_type})" for each in table.columns],
        "Matched in spite of lost leading zeros": [
            f"{given} as {own}" for given, own in sorted(joined.items()) if given != own
        ],
        "In the table, but without contours": [each for _, each in kept if each not in joined],
        "With contours, but not in the table": sorted(present - set(joined.values())),
        "Left out, since they look identifying (--keep-column NAME imports one)": list(table.left_out),
    }
    summary = (
        f"{counted(len(table.columns), 'column')} for {counted(len(kept), 'patient')}, "
        f"{len(joined):,} of them with contours"
    )
    return Loaded(summary, [f"{title}: {listed(names)}." for title, names in lists.items() if names])


def _load_decisions(source: Source, target: Target) -> Loaded:
    connection, made = target.connection, decisions.read_decisions(read_text(source))
    current = dict(
        connection.rows("SELECT pseudonym, max(contour_hash) FILTER (is_chosen) FROM structure_metrics GROUP BY 1")
    )
    known = [each for each in made if each.pseudonym in current]
    if made and not known:
        raise InputError("none of its patients is in this database. Name the one that the report came from with --db")
    first_id = connection.next_id("reviews", "review_id")
    connection.insert(
        "reviews",
        [asdict(each) | {"review_id": n, "file_id": target.file_id} for n, each in enumerate(known, first_id)],
    )
    lists = {
        **{f"To {kind}": [e.pseudonym for e in known if e.decision == kind] for kind in ("accept", "exclude", "clear")},
        "Not in this database": [each.pseudonym for each in made if each.pseudonym not in current],
        "Still open, since the contour has changed": [
            e.pseudonym for e in known if current[e.pseudonym] != e.contour_hash
        ],
    }
    summary = f"{counted(len(known), 'review decision')} recorded"
    return Loaded(summary, [f"{title}: {listed(names)}." for title, names in lists.items() if names])
