"""Lesions and scans, their clinical values, analyses of other columns, and reviewers."""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "0004"
down_revision = "0003"

_NEW_COLUMNS: tuple[tuple[str, str, sa.types.TypeEngine[Any]], ...] = (
    ("structures", "frame", sa.String()),
    ("name_rules", "is_node", sa.Boolean()),
    ("clinical_values", "lesion", sa.String()),
    ("clinical_values", "scan_time", sa.String()),
    ("fit_runs", "topic", sa.String()),
    ("reviews", "decision_id", sa.String()),
    ("reviews", "reviewer", sa.String()),
    ("reviews", "browser", sa.String()),
    ("reviews", "seen", sa.ARRAY(sa.String())),
    ("fit_parameters", "p_value", sa.Double()),
)


def upgrade() -> None:
    for table, name, column_type in _NEW_COLUMNS:
        op.add_column(table, sa.Column(name, column_type))
    op.create_table(
        "lesion_outlines",
        sa.Column("structure_id", sa.String(), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("lesion_id", sa.String(), nullable=False),
        sa.Column("scan_number", sa.Integer(), nullable=False),
        sa.Column("day", sa.Integer()),
        sa.Column("is_primary", sa.Boolean(), nullable=False),
        sa.Column("has_gone", sa.Boolean(), nullable=False),
        sa.Column("set_order", sa.Integer(), nullable=False),
        sa.Column("size_order", sa.Integer(), nullable=False),
        sa.Column("is_chosen", sa.Boolean(), nullable=False),
        sa.Column("n_lesions", sa.Integer(), nullable=False),
        sa.Column("flags", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("inputs_hash", sa.String(), nullable=False),
    )
    op.create_table(
        "run_columns",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("cohort", sa.String(), nullable=False),
        sa.Column("names", sa.ARRAY(sa.String()), nullable=False),
        sa.Column("hash_then", sa.String(), nullable=False),
        sa.Column("hash_now", sa.String()),
    )
    op.create_table(
        "review_outcomes",
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("contour_hash", sa.String(), nullable=False),
        sa.Column("outline", sa.String(), nullable=False),
        sa.Column("roi_name", sa.String()),
        sa.Column("verdict", sa.String(), nullable=False),
        sa.Column("category", sa.String()),
        sa.Column("is_disputed", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "outline_pairs",
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.Column("contour_hash", sa.String(), nullable=False),
        sa.Column("other_hash", sa.String(), nullable=False),
        sa.Column("is_same", sa.Boolean(), nullable=False),
    )


def downgrade() -> None:
    """Undo the upgrade of an empty database, or on the way to one. With data, the way back is a backup."""
    keeps_data = context.get_revision_argument() is not None
    if keeps_data and op.get_bind().scalar(sa.text("SELECT count(*) FROM readings")):
        raise RuntimeError("A database that holds data cannot be downgraded. Use a backup from before the upgrade.")
    for table in ("outline_pairs", "review_outcomes", "run_columns", "lesion_outlines"):
        op.drop_table(table)
    for table, name, _ in _NEW_COLUMNS:
        op.drop_column(table, name)
