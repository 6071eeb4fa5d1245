"""The initial schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "cohorts",
        sa.Column("cohort", sa.String(), nullable=False),
        sa.Column("definition", sa.String(), nullable=False),
        sa.Column("members_hash", sa.String(), nullable=False),
        sa.Column("n_members", sa.BigInteger(), nullable=False),
        sa.Column("frozen_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("cohort"),
    )
    op.create_table(
        "forgotten", sa.Column("digest", sa.LargeBinary(), nullable=False), sa.PrimaryKeyConstraint("digest")
    )
    op.create_table(
        "imports",
        sa.Column("import_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("started_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("import_id"),
    )
    op.create_table(
        "name_rules",
        sa.Column("rule_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("pattern", sa.String(), nullable=False),
        sa.Column("is_gtv", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("rule_id"),
    )
    op.create_table(
        "patients",
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("pseudonym"),
    )
    op.create_table(
        "settings",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "written_reports",
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("pseudonyms", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("path"),
    )
    op.create_table(
        "fit_runs",
        sa.Column("run_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("cohort", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("definition", sa.String(), nullable=False),
        sa.Column("members_hash", sa.String(), nullable=False),
        sa.Column("m_cohort", sa.String(), nullable=True),
        sa.Column("m_members_hash", sa.String(), nullable=True),
        sa.Column("options", sa.String(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("versions", sa.String(), nullable=False),
        sa.Column("details", sa.String(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["cohort"],
            ["cohorts.cohort"],
        ),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "sightings",
        sa.Column("file_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("import_id", sa.Integer(), nullable=False),
        sa.Column("path", sa.String(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("modified_ns", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("content_id", sa.String(), nullable=True),
        sa.Column("declared", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["import_id"],
            ["imports.import_id"],
        ),
        sa.PrimaryKeyConstraint("file_id"),
    )
    op.create_table(
        "snapshot_rows",
        sa.Column("cohort", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=True),
        sa.Column("row_values", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["cohort"],
            ["cohorts.cohort"],
        ),
    )
    op.create_table(
        "structure_sets",
        sa.Column("structure_set_id", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("sop_instance_uid", sa.String(), nullable=True),
        sa.Column("study_date", sa.Date(), nullable=True),
        sa.Column("edited_at", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=True),
        sa.Column("approval_status", sa.String(), nullable=True),
        sa.Column("modality", sa.String(), nullable=True),
        sa.Column("species", sa.String(), nullable=True),
        sa.Column("geometry_version", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["pseudonym"],
            ["patients.pseudonym"],
        ),
        sa.PrimaryKeyConstraint("structure_set_id"),
    )
    op.create_table(
        "clinical_values",
        sa.Column("file_id", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=True),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("sql_type", sa.String(), nullable=False),
        sa.Column("value", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["file_id"],
            ["sightings.file_id"],
        ),
    )
    op.create_table(
        "fit_parameters",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("quantity", sa.String(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("model", sa.String(), nullable=False),
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("variant", sa.String(), nullable=True),
        sa.Column("parameter", sa.String(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("std_error", sa.Double(), nullable=True),
        sa.Column("ci_low", sa.Double(), nullable=True),
        sa.Column("ci_high", sa.Double(), nullable=True),
        sa.Column("unit", sa.String(), nullable=True),
        sa.Column("n", sa.BigInteger(), nullable=False),
        sa.Column("aic", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"],
            ["fit_runs.run_id"],
        ),
        sa.PrimaryKeyConstraint("run_id", "position"),
    )
    op.create_table(
        "reference_volumes",
        sa.Column("file_id", sa.Integer(), nullable=False),
        sa.Column("line", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=False),
        sa.Column("roi_name", sa.String(), nullable=False),
        sa.Column("volume_cm3", sa.Double(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=True),
        sa.Column("contour_hash", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["file_id"],
            ["sightings.file_id"],
        ),
        sa.PrimaryKeyConstraint("file_id", "line"),
    )
    op.create_table(
        "registry_records",
        sa.Column("file_id", sa.Integer(), nullable=False),
        sa.Column("dataset", sa.String(), nullable=False),
        sa.Column("patient_id", sa.String(), nullable=True),
        sa.Column("record_number", sa.SmallInteger(), nullable=True),
        sa.Column("sex", sa.String(), nullable=True),
        sa.Column("age_low", sa.SmallInteger(), nullable=True),
        sa.Column("age_high", sa.SmallInteger(), nullable=True),
        sa.Column("year_low", sa.SmallInteger(), nullable=True),
        sa.Column("year_high", sa.SmallInteger(), nullable=True),
        sa.Column("site", sa.String(), nullable=True),
        sa.Column("site_group", sa.String(), nullable=True),
        sa.Column("histology", sa.SmallInteger(), nullable=True),
        sa.Column("behaviour", sa.SmallInteger(), nullable=True),
        sa.Column("cancer", sa.String(), nullable=True),
        sa.Column("possible_cancer", sa.String(), nullable=True),
        sa.Column("size_item", sa.String(), nullable=True),
        sa.Column("size_code", sa.String(), nullable=True),
        sa.Column("size_status", sa.String(), nullable=False),
        sa.Column("size_mm", sa.Double(), nullable=True),
        sa.Column("size_low_mm", sa.Double(), nullable=True),
        sa.Column("size_high_mm", sa.Double(), nullable=True),
        sa.Column("size_limit_mm", sa.Double(), nullable=True),
        sa.Column("n_cases", sa.BigInteger(), nullable=False),
        sa.Column("replaced_by", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(
            ["file_id"],
            ["sightings.file_id"],
        ),
    )
    op.create_table(
        "reviews",
        sa.Column("review_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("file_id", sa.Integer(), nullable=True),
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("contour_hash", sa.String(), nullable=False),
        sa.Column("roi_name", sa.String(), nullable=True),
        sa.Column("decision", sa.String(), nullable=False),
        sa.Column("category", sa.String(), nullable=True),
        sa.Column("note", sa.String(), nullable=True),
        sa.Column("decided_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["file_id"],
            ["sightings.file_id"],
        ),
        sa.PrimaryKeyConstraint("review_id"),
    )
    op.create_table(
        "structures",
        sa.Column("structure_id", sa.String(), nullable=False),
        sa.Column("structure_set_id", sa.String(), nullable=False),
        sa.Column("roi_number", sa.Integer(), nullable=False),
        sa.Column("roi_name", sa.String(), nullable=False),
        sa.Column("interpreted_type", sa.String(), nullable=True),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("stated_volume_cm3", sa.Double(), nullable=True),
        sa.Column("contour_hash", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["structure_set_id"],
            ["structure_sets.structure_set_id"],
        ),
        sa.PrimaryKeyConstraint("structure_id"),
    )
    op.create_table(
        "contours",
        sa.Column("structure_id", sa.String(), nullable=False),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["structure_id"],
            ["structures.structure_id"],
        ),
    )
    op.create_table(
        "ellipsoid_fits",
        sa.Column("structure_id", sa.String(), nullable=False),
        sa.Column("n_pieces", sa.Integer(), nullable=True),
        sa.Column("max_in_plane_diameter_mm", sa.Double(), nullable=True),
        sa.Column("diameters_mm", sa.ARRAY(sa.Double()), nullable=True),
        sa.Column("centre_mm", sa.ARRAY(sa.Double()), nullable=True),
        sa.Column("axes", sa.ARRAY(sa.Double()), nullable=True),
        sa.Column("flags", sa.ARRAY(sa.String()), nullable=False),
        sa.ForeignKeyConstraint(
            ["structure_id"],
            ["structures.structure_id"],
        ),
        sa.PrimaryKeyConstraint("structure_id"),
    )
    op.create_table(
        "geometry_metrics",
        sa.Column("structure_id", sa.String(), nullable=False),
        sa.Column("n_slices", sa.Integer(), nullable=False),
        sa.Column("slice_spacing_mm", sa.Double(), nullable=True),
        sa.Column("spacing_source", sa.String(), nullable=True),
        sa.Column("volume_cm3", sa.Double(), nullable=True),
        sa.Column("max_diameter_mm", sa.Double(), nullable=True),
        sa.Column("flags", sa.ARRAY(sa.String()), nullable=False),
        sa.ForeignKeyConstraint(
            ["structure_id"],
            ["structures.structure_id"],
        ),
        sa.PrimaryKeyConstraint("structure_id"),
    )

    op.execute(f"INSERT INTO settings VALUES ('secret', '{secrets.token_hex()}'), ('views', '')")


def downgrade() -> None:
    op.drop_table("geometry_metrics")
    op.drop_table("ellipsoid_fits")
    op.drop_table("contours")
    op.drop_table("structures")
    op.drop_table("reviews")
    op.drop_table("registry_records")
    op.drop_table("reference_volumes")
    op.drop_table("fit_parameters")
    op.drop_table("clinical_values")
    op.drop_table("structure_sets")
    op.drop_table("snapshot_rows")
    op.drop_table("sightings")
    op.drop_table("fit_runs")
    op.drop_table("written_reports")
    op.drop_table("settings")
    op.drop_table("patients")
    op.drop_table("name_rules")
    op.drop_table("imports")
    op.drop_table("forgotten")
    op.drop_table("cohorts")
