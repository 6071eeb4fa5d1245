"""Values hang from readings of content rather than from paths, and frozen cohorts keep their rules.

Like every migration, this imports nothing from cohortdb: it must do the same in all later versions.
"""

import json
import math
from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0002"
down_revision = "0001"

# What version 0.1 called each cancer, and its largest plausible size in mm.
CANCERS = {
    "breast": ("Breast cancer (female, over 15)", 200),
    "nsclc": ("Non-small-cell lung cancer", 200),
    "meningioma": ("Meningioma", 150),
    "nasopharynx": ("Nasopharyngeal cancer", 100),
    "liver": ("Liver cancer", 200),
}
# The columns of version 0.1's frozen rows.
PATIENT_COLUMNS = {
    **dict.fromkeys(("dataset", "patient_id", "pseudonym", "species", "source_path"), "VARCHAR"),
    **dict.fromkeys(("structure_set_id", "structure_id"), "VARCHAR"),
    "study_date": "DATE",
    "edited_at": "TIMESTAMP",
    **dict.fromkeys(("approval_status", "modality"), "VARCHAR"),
    "roi_number": "INTEGER",
    **dict.fromkeys(("roi_name", "interpreted_type", "role"), "VARCHAR"),
    "is_chosen": "BOOLEAN",
    "n_gtvs": "BIGINT",
    "has_gtv_union": "BOOLEAN",
    "n_slices": "INTEGER",
    "slice_spacing_mm": "DOUBLE",
    "spacing_source": "VARCHAR",
    "n_pieces": "INTEGER",
    **dict.fromkeys(("volume_cm3", "contour_volume_cm3", "max_diameter_mm", "max_in_plane_diameter_mm"), "DOUBLE"),
    **dict.fromkeys(("ellipsoid_a_mm", "ellipsoid_b_mm", "ellipsoid_c_mm", "ellipsoid_volume_cm3"), "DOUBLE"),
    **dict.fromkeys(("ellipsoid_mismatch", "reference_volume_cm3"), "DOUBLE"),
    **dict.fromkeys(("reference_source", "contour_hash", "review", "review_category"), "VARCHAR"),
    "flags": "VARCHAR[]",
}
KEY_FIELDS = ("quantity", "source", "model", "method", "variant")
SIZES_VERSION = "1 (weibull, lognormal, gamma, exponential, detection_limited)"


def upgrade() -> None:
    create_tables()
    fill_readings()
    move_sightings()
    move_registry_cases()
    move_tables()
    erase_dropped_columns()
    op.alter_column("reviews", "file_id", new_column_name="reading_id")
    op.drop_column("structure_sets", "geometry_version")
    op.add_column("structure_sets", sa.Column("issuer_digest", sa.LargeBinary()))
    move_shape_metrics()
    allow_masks()
    version_runs()
    move_run_inputs()
    rename_run_details()
    freeze_rules()
    op.execute("INSERT INTO settings VALUES ('last_change', '')")
    # Version 0.1 left the values of a corrected or undone clinical table in the file's free space.
    op.execute("INSERT INTO settings SELECT 'holds_erased_bytes', if(count(*) > 0, 'yes', '') FROM imports")
    op.execute("INSERT INTO settings VALUES ('shape_metrics', 'max_in_plane_diameter_mm 1')")
    op.execute("UPDATE settings SET value = '' WHERE name = 'views'")


def downgrade() -> None:
    """Undo the upgrade of an empty database, or on the way to one. With data, the way back is a backup."""
    keeps_data = context.get_revision_argument() is not None
    if keeps_data and op.get_bind().scalar(sa.text("SELECT count(*) FROM readings")):
        raise RuntimeError("A database that holds data cannot be downgraded. Use a backup from before the upgrade.")
    for table in ("remembered_paths", "replaced_cases", "clinical_columns", "analysis_versions", "readings"):
        op.drop_table(table)
    op.drop_table("run_inputs")
    op.drop_table("listed_scans")
    for table in ("reviews", "registry_records", "reference_volumes", "clinical_values"):
        op.alter_column(table, "reading_id", new_column_name="file_id")
    op.alter_column("sightings", "species", new_column_name="declared")
    added = {
        "sightings": ["reading_id", "declined_by"],
        "structure_sets": ["issuer_digest", "measured_from", "label", "day"],
        "geometry_metrics": ["ibsi_diameter_mm"],
        "reference_volumes": ["precedence", "rounding_cm3"],
        "clinical_values": ["precedence"],
        "fit_runs": ["version"],
        "ellipsoid_fits": ["metrics", "centroid_mm"],
        "cohorts": ["frozen"],
        "snapshot_rows": ["clinical_values"],
    }
    for table, columns in added.items():
        for column in columns:
            op.drop_column(table, column)
    op.add_column("fit_runs", sa.Column("m_cohort", sa.String()))
    op.add_column("fit_runs", sa.Column("m_members_hash", sa.String()))
    op.add_column("ellipsoid_fits", sa.Column("max_in_plane_diameter_mm", sa.Double()))
    op.add_column("sightings", sa.Column("content_id", sa.String()))
    op.add_column("structure_sets", sa.Column("geometry_version", sa.Integer()))
    op.add_column("registry_records", sa.Column("replaced_by", sa.Integer()))
    op.add_column("clinical_values", sa.Column("position", sa.Integer()))
    op.add_column("clinical_values", sa.Column("sql_type", sa.String()))
    op.execute("DELETE FROM settings WHERE name IN ('last_change', 'holds_erased_bytes', 'shape_metrics')")


def create_tables() -> None:
    op.create_table(
        "readings",
        sa.Column("reading_id", sa.Integer(), autoincrement=False, primary_key=True),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("content_id", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("reader", sa.String(), nullable=False),
        sa.Column("reader_version", sa.Integer(), nullable=False),
        sa.Column("declared", sa.String()),
        sa.Column("overlap", sa.String()),
        sa.Column("summary", sa.String()),
        sa.Column("arrival", sa.Integer()),
        sa.Column("replaced_by", sa.Integer()),
    )
    op.create_table(
        "remembered_paths",
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("path_digest", sa.LargeBinary(), nullable=False),
        sa.Column("options", sa.String(), nullable=False),
    )
    op.create_table(
        "replaced_cases",
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("replaced_by", sa.Integer(), nullable=False),
        sa.Column("site_group", sa.String()),
        sa.Column("site", sa.String()),
        sa.Column("year_low", sa.SmallInteger()),
        sa.Column("year_high", sa.SmallInteger()),
    )
    op.create_table(
        "clinical_columns",
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("sql_type", sa.String()),
        sa.Column("is_identifying", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "listed_scans",
        sa.Column("structure_set_id", sa.String(), nullable=False),
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("scan_time", sa.String(), nullable=False),
        sa.Column("lesion_hashes", sa.String(), nullable=False),
        sa.Column("precedence", sa.Integer(), nullable=False),
    )
    op.create_table(
        "analysis_versions",
        sa.Column("kind", sa.String(), primary_key=True),
        sa.Column("version", sa.String(), nullable=False),
    )


def fill_readings() -> None:
    """Make a reading of each sighting that has rows of its own, under the same number."""
    op.execute("""
        INSERT INTO readings BY NAME
        SELECT min(file_id) AS reading_id, dataset, content_id, kind, 'rtstruct' AS reader, 1 AS reader_version
        FROM sightings JOIN imports USING (import_id) WHERE kind = 'contours' GROUP BY ALL
    """)
    op.execute("""
        INSERT INTO readings BY NAME
        SELECT file_id AS reading_id, dataset, content_id, kind, 1 AS reader_version, reason AS summary,
            import_id AS arrival,
            CASE
                WHEN declared IS NULL THEN NULL
                WHEN kind = 'clinical' THEN json_object('keep_columns', string_split(declared, ', '))
                ELSE json_object('cancer', declared)
            END AS declared,
            CASE WHEN is_dvh THEN 'dvh' ELSE kind END AS reader,
            -- A clinical or volumes table was replaced by the next of its kind at the same path.
            CASE WHEN kind IN ('clinical', 'volumes') AND NOT is_dvh
                THEN lead(file_id) OVER (PARTITION BY dataset, path, kind ORDER BY file_id) END AS replaced_by
        FROM (
            SELECT *, file_id IN (SELECT file_id FROM reference_volumes WHERE source = 'dvh') AS is_dvh FROM sightings
        ) JOIN imports USING (import_id)
        WHERE kind IN ('clinical', 'volumes', 'decisions') OR file_id IN (SELECT file_id FROM registry_records)
    """)


def move_sightings() -> None:
    op.rename_table("sightings", "old_sightings")
    op.create_table(
        "sightings",
        sa.Column("file_id", sa.Integer(), autoincrement=False, primary_key=True),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("modified_ns", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("reason", sa.String()),
        sa.Column("species", sa.String()),
        sa.Column("reading_id", sa.Integer()),
        sa.Column("declined_by", sa.String()),
    )
    op.execute("""
        INSERT INTO sightings BY NAME
        SELECT file_id, import_id, path, size_bytes, modified_ns, kind,
            CASE WHEN content_id IS NULL THEN reason END AS reason,
            CASE WHEN kind = 'contours' THEN declared END AS species,
            CASE WHEN kind = 'other' AND old.reason NOT LIKE 'not DICOM%' THEN 'rtstruct 1' END AS declined_by,
            (
                SELECT max(reading_id) FROM readings
                WHERE readings.content_id = old.content_id AND readings.kind = old.kind AND reading_id <= old.file_id
            ) AS reading_id
        FROM old_sightings AS old
    """)
    op.drop_table("old_sightings")


def move_registry_cases() -> None:
    op.execute("""
        INSERT INTO replaced_cases BY NAME
        SELECT DISTINCT file_id AS reading_id, replaced_by, site_group, site, year_low, year_high
        FROM registry_records WHERE replaced_by IS NOT NULL
    """)
    op.drop_column("registry_records", "replaced_by")
    op.alter_column("registry_records", "file_id", new_column_name="reading_id")


def move_tables() -> None:
    """The newest file's values counted, so a value's precedence is the number of its file."""
    op.execute("""
        INSERT INTO clinical_columns BY NAME
        SELECT file_id AS reading_id, position, name, max(sql_type) FILTER (value IS NOT NULL) AS sql_type,
            coalesce(contains(
                regexp_replace(lower(declared), '[^a-z0-9]', '', 'g'), regexp_replace(lower(name), '[^a-z0-9]', '', 'g')
            ), false) AS is_identifying
        FROM clinical_values JOIN readings ON reading_id = file_id GROUP BY file_id, position, name, declared
    """)
    op.rename_table("clinical_values", "old_clinical_values")
    op.create_table(
        "clinical_values",
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String()),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.String()),
        sa.Column("precedence", sa.Integer(), nullable=False),
    )
    op.execute("""
        INSERT INTO clinical_values BY NAME
        SELECT * EXCLUDE (file_id, position, sql_type), file_id AS reading_id, file_id AS precedence
        FROM old_clinical_values
    """)
    op.drop_table("old_clinical_values")
    op.rename_table("reference_volumes", "old_reference_volumes")
    op.create_table(
        "reference_volumes",
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("roi_name", sa.String(), nullable=False),
        sa.Column("volume_cm3", sa.Double(), nullable=False),
        sa.Column("rounding_cm3", sa.Double()),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String()),
        sa.Column("contour_hash", sa.String()),
        sa.Column("precedence", sa.Integer(), nullable=False),
    )
    op.execute("""
        INSERT INTO reference_volumes BY NAME
        SELECT * EXCLUDE (file_id), file_id AS reading_id, file_id AS precedence FROM old_reference_volumes
    """)
    op.drop_table("old_reference_volumes")


def erase_dropped_columns() -> None:
    """Erase, from the earlier editions of a clinical table, the columns that its newest edition no longer has."""
    dropped = """
        WITH RECURSIVE editions AS (
            SELECT reading_id AS newest_id, reading_id FROM readings WHERE replaced_by IS NULL
            UNION ALL SELECT newest_id, readings.reading_id FROM readings
            JOIN editions ON readings.replaced_by = editions.reading_id
        )
        SELECT reading_id, name FROM editions JOIN clinical_columns USING (reading_id)
        WHERE lower(name) NOT IN (SELECT lower(name) FROM clinical_columns AS kept WHERE kept.reading_id = newest_id)
    """
    op.execute(f"UPDATE readings SET reader_version = 0 WHERE reading_id IN (SELECT reading_id FROM ({dropped}))")
    for table in ("clinical_values", "clinical_columns"):
        op.execute(f"""
            DELETE FROM {table} USING ({dropped}) AS dropped
            WHERE {table}.reading_id = dropped.reading_id AND {table}.name = dropped.name
        """)


def move_shape_metrics() -> None:
    op.add_column("ellipsoid_fits", sa.Column("metrics", sa.String()))
    op.execute("UPDATE ellipsoid_fits SET metrics = json_object('max_in_plane_diameter_mm', max_in_plane_diameter_mm)")
    op.drop_column("ellipsoid_fits", "max_in_plane_diameter_mm")


def allow_masks() -> None:
    op.add_column("structure_sets", sa.Column("measured_from", sa.String()))
    op.add_column("structure_sets", sa.Column("label", sa.String()))
    op.add_column("structure_sets", sa.Column("day", sa.Integer()))
    op.add_column("geometry_metrics", sa.Column("ibsi_diameter_mm", sa.Double()))
    op.add_column("ellipsoid_fits", sa.Column("centroid_mm", sa.ARRAY(sa.Double())))
    op.execute("UPDATE structure_sets SET measured_from = 'contour'")


def version_runs() -> None:
    op.add_column("fit_runs", sa.Column("version", sa.String()))
    op.execute(f"UPDATE fit_runs SET version = CASE WHEN kind = 'sizes' THEN '{SIZES_VERSION}' ELSE '1' END")
    # A frozen cohort's fit keeps the m that it was made with, also where the cohort that gave it has changed since.
    op.execute("""
        UPDATE fit_runs SET m_cohort = NULL, m_members_hash = NULL
        WHERE cohort LIKE '%@%' AND m_cohort NOT LIKE '%@%'
            AND m_members_hash IS DISTINCT FROM (SELECT members_hash FROM cohorts WHERE cohorts.cohort = m_cohort)
    """)


def move_run_inputs() -> None:
    op.create_table(
        "run_inputs",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("cohort", sa.String(), nullable=False),
        sa.Column("members_hash", sa.String(), nullable=False),
    )
    op.execute("""
        INSERT INTO run_inputs
        SELECT run_id, 'm_from', m_cohort, coalesce(m_members_hash, '') FROM fit_runs WHERE m_cohort IS NOT NULL
    """)
    op.drop_column("fit_runs", "m_cohort")
    op.drop_column("fit_runs", "m_members_hash")


def rename_run_details() -> None:
    bind = op.get_bind()
    for run_id, text in bind.execute(sa.text("SELECT run_id, details FROM fit_runs")).all():
        details = json.loads(text)
        details["plots"] = details.pop("pictures", {})
        details["failures"] = [
            {"key": dict(zip(KEY_FIELDS, key, strict=True)), "reason": reason} for *key, reason in details["failures"]
        ]
        update = sa.text("UPDATE fit_runs SET details = :details WHERE run_id = :run_id")
        bind.execute(update, {"details": json.dumps(details), "run_id": run_id})


def freeze_rules() -> None:
    """Write down the rules that version 0.1 made of each frozen definition."""
    op.add_column("cohorts", sa.Column("frozen", sa.String()))
    op.add_column("snapshot_rows", sa.Column("clinical_values", sa.String()))
    bind = op.get_bind()
    frozen_cohorts = bind.execute(sa.text("SELECT cohort, definition FROM cohorts WHERE frozen_at IS NOT NULL")).all()
    for name, text in frozen_cohorts:
        asked = json.loads(text)
        frozen: dict[str, Any]
        if asked["kind"] == "contours":
            frozen = {"rules": contour_rules(asked), "columns": PATIENT_COLUMNS}
        else:
            frozen = {"rules": registry_rules(asked), "plausible_size_mm": plausible_size_mm(asked)}
        update = sa.text("UPDATE cohorts SET frozen = :frozen WHERE cohort = :name")
        bind.execute(update, {"frozen": json.dumps(frozen), "name": name})


def rule(key: str, label: str, *, is_quiet: bool = False) -> dict[str, object]:
    return {"key": key, "label": label, "is_quiet": is_quiet}


def contour_rules(asked: dict[str, Any]) -> list[dict[str, object]]:
    species = asked["species"] or [asked["sole_species"] or "unknown"]
    rules = [
        rule("gtv", "Has a GTV"),
        rule("species", f"Species {' or '.join(species)}", is_quiet=not asked["species"]),
    ]
    if asked["years"]:
        rules.append(rule("years", f"Imaged in {span(*asked['years'])}"))
    rules += where_rules(asked)
    if asked["single_gtv"]:
        rules.append(rule("single_gtv", "Single GTV"))
    if asked["one_piece"] is not False:
        rules.append(rule("one_piece", "In one piece"))
    rules.append(rule("review", "Not excluded in review", is_quiet=True))
    if asked["volume"] == "reference":
        rules.append(rule("measured", "Has a planning-system volume"))
    else:
        rules.append(rule("measured", "Has a volume", is_quiet=True))
    if asked["max_mismatch"] is not None:
        rules.append(rule("mismatch", f"Ellipsoid mismatch at most {100 * asked['max_mismatch']:g}%"))
    limits = {
        "min_size": "Diameter at least {:g} mm",
        "max_size": "Diameter at most {:g} mm",
        "min_volume": "Volume at least {:g} cm³",
        "max_volume": "Volume under {:g} cm³",
    }
    return rules + [rule(key, label.format(asked[key])) for key, label in limits.items() if asked[key]]


def registry_rules(asked: dict[str, Any]) -> list[dict[str, object]]:
    rules = []
    if asked["cancer"]:
        rules.append(rule("cancer", CANCERS[asked["cancer"]][0]))
    if asked["sex"]:
        rules.append(rule("sex", asked["sex"].capitalize()))
    if asked["age"]:
        rules.append(rule("age", f"Aged {span(*asked['age'])}"))
    if asked["years"]:
        rules.append(rule("years", f"Diagnosed in {span(*asked['years'])}"))
    rules += where_rules(asked)
    rules.append(rule("sized", "Has a usable size"))
    if (asked["min_size"] or 0) > 1:
        rules.append(rule("min_size", f"Size at least {math.ceil(asked['min_size'])} mm"))
    largest_mm = largest_size_mm(asked)
    if largest_mm:
        remark = "" if asked["max_size"] else " (the largest plausible)"
        rules.append(rule("max_size", f"Size at most {math.floor(largest_mm)} mm{remark}"))
    return rules


def where_rules(asked: dict[str, Any]) -> list[dict[str, object]]:
    spellings = {
        "CAST('t' AS BOOLEAN)": "true",
        "CAST('f' AS BOOLEAN)": "false",
        " !~~ ": " NOT LIKE ",
        " ~~* ": " ILIKE ",
        " ~~ ": " LIKE ",
    }
    rules = []
    for number, condition in enumerate(asked["where"], 1):
        for stored, shown in spellings.items():
            condition = condition.replace(stored, shown)
        if condition.startswith("(") and condition.endswith(")"):
            condition = condition[1:-1]
        rules.append(rule(f"where_{number}", f"Where {condition}"))
    return rules


def largest_size_mm(asked: dict[str, Any]) -> float | None:
    if asked["max_size"]:
        return float(asked["max_size"])
    return plausible_size_mm(asked)


def plausible_size_mm(asked: dict[str, Any]) -> float | None:
    if asked["cancer"]:
        return CANCERS[asked["cancer"]][1]
    return None


def span(low: int, high: int) -> str:
    if low == high:
        return f"{low}"
    if high == 9999:
        return f"{low}+"
    return f"{low}-{high}"
