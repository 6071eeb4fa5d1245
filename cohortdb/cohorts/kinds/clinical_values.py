"""The clinical values of a cohort's rows: those of each row's own patient, lesion and scan."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from cohortdb.cohorts.criteria import LesionChoice
from cohortdb.cohorts.kinds.tumour_rows import tumour_rows
from cohortdb.cohorts.rule import Unit
from cohortdb.cohorts.selection import Selection
from cohortdb.store import Connection, identifier, literal
from cohortdb.store.views import View
from cohortdb.store.views.clinical import KEY_MEANINGS, STRUCTURE_ID, Column, clinical_columns, sole_value


def candidates_with_clinical(connection: Connection, selection: Selection, names: Collection[str]) -> str:
    """Give SQL for a tumour cohort's candidates with one more column: the struct `clinical`, as in `clinical."Stage"`.

    It holds those of the named columns that exist, in any letter case. A frozen cohort gives the values that it kept.
    The struct is NULL if there are none.
    """
    wanted = {name.lower() for name in names}
    if selection.frozen:
        kept = selection.frozen.clinical_columns or {}
        types = {name: sql_type for name, sql_type in kept.items() if name.lower() in wanted}
        values = _frozen_values(types) if types else "NULL"
        join = f"""
            LEFT JOIN (FROM snapshot_rows WHERE cohort = {literal(selection.name)}) AS kept
                ON kept.pseudonym = candidate.pseudonym
                AND (row_values ->> 'structure_id') IS NOT DISTINCT FROM candidate.structure_id
        """
    else:
        columns = _columns_named(connection, wanted)
        fields = ", ".join(f"{identifier(column.name)} := clinical.{identifier(column.name)}" for column in columns)
        values = f"CASE WHEN clinical.patient_id IS NOT NULL THEN struct_pack({fields}) END" if columns else "NULL"
        join = _join(selection, columns)
    return f"SELECT candidate.*, {values} AS clinical FROM ({selection.candidates(connection)}) AS candidate {join}"


def join_for_rules(connection: Connection, selection: Selection, names: Collection[str]) -> str:
    """Give the JOIN by which a live cohort's rules see these names, also as `clinical.NAME`."""
    if not names:
        return ""
    return _join(selection, _columns_named(connection, {name.lower() for name in names}))


def frozen_view(selection: Selection) -> View:
    """Make the view of the clinical values that a frozen cohort has kept."""
    assert selection.frozen
    types = selection.frozen.clinical_columns or {}
    meanings = dict(KEY_MEANINGS)
    if selection.definition[LesionChoice].unit is Unit.LESION:
        meanings[STRUCTURE_ID] = "The lesion's outline."
    keys = ", ".join(f"row_values ->> '{name}' AS {name}" for name in meanings)
    query = f"""
        SELECT {keys}, unnest({_frozen_values(types)})
        FROM snapshot_rows WHERE cohort = {literal(selection.name)} AND clinical_values IS NOT NULL
    """
    meanings |= dict.fromkeys(types, "The clinical value when the cohort was frozen.")
    return View(f"clinical_{selection.name}", "One row per candidate in a clinical table.", query, meanings)


def _frozen_values(types: dict[str, str]) -> str:
    return f"json_transform(clinical_values, {literal(json.dumps(types))})"


def _columns_named(connection: Connection, keys: Collection[str]) -> list[Column]:
    return [column for column in clinical_columns(connection) if column.name.lower() in keys]


def _join(selection: Selection, columns: Sequence[Column]) -> str:
    """Give the JOIN that adds these columns, under the name `clinical`. That of the patients' view is the quickest."""
    keys = [column.key for column in columns]
    if not any(column.is_of_lesions for column in columns):
        return _join_of_view(selection, "clinical", list(KEY_MEANINGS), keys)
    choice = selection.definition[LesionChoice]
    if choice.unit is not Unit.TOTAL:
        return _join_of_view(selection, "lesion_clinical", [*KEY_MEANINGS, STRUCTURE_ID], keys)
    by_lesion = selection.definition.with_criterion(choice.model_copy(update={"unit": Unit.LESION}))
    shared = [f"{sole_value(identifier(column.name))} AS {identifier(column.name)}" for column in columns]
    return f"""
        LEFT JOIN (
            SELECT dataset, patient_id, {", ".join(shared)} FROM lesion_clinical
            SEMI JOIN ({tumour_rows(replace(selection, definition=by_lesion))}) USING (structure_id)
            GROUP BY dataset, patient_id
        ) AS clinical USING (dataset, patient_id)
    """


def _join_of_view(selection: Selection, view: str, shared: Sequence[str], keys: Sequence[str]) -> str:
    """Join only the columns that are wanted, so that no other can clash with a name of the cohort's own."""
    wanted = ", ".join(map(literal, [*shared, *keys]))
    columns = f"COLUMNS(lambda name: lower(name) IN ({wanted}))"
    values = selection.once(f"SELECT {columns} FROM {view}")
    return f"LEFT JOIN ({values}) AS clinical USING ({', '.join(shared)})"
