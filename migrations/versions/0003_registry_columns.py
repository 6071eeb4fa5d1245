"""Registry cases keep their group of SEER's site recode, their declared cancer and their export's other columns."""

import sqlalchemy as sa
from alembic import context, op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("registry_records", sa.Column("site_recode", sa.String()))
    op.add_column("registry_records", sa.Column("declared_cancer", sa.String()))
    op.add_column("registry_records", sa.Column("other_values", sa.ARRAY(sa.String())))
    op.create_table(
        "registry_columns",
        sa.Column("reading_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("sql_type", sa.String()),
        sa.Column("is_identifying", sa.Boolean(), nullable=False),
    )
    # A mean volume that was extrapolated into an open top bin may now be only a bound, so such runs become stale.
    op.execute("""
        UPDATE fit_runs SET version = '0'
        WHERE kind = 'sizes'
            AND run_id IN (SELECT run_id FROM fit_parameters WHERE quantity = 'volume')
            AND cohort IN (
                SELECT cohort FROM snapshot_rows
                WHERE (row_values ->> 'size_low_mm') IS NOT NULL AND (row_values ->> 'size_high_mm') IS NULL
            )
    """)


def downgrade() -> None:
    """Undo the upgrade of an empty database, or on the way to one. With data, the way back is a backup."""
    keeps_data = context.get_revision_argument() is not None
    if keeps_data and op.get_bind().scalar(sa.text("SELECT count(*) FROM readings")):
        raise RuntimeError("A database that holds data cannot be downgraded. Use a backup from before the upgrade.")
    op.drop_table("registry_columns")
    for column in ("other_values", "declared_cancer", "site_recode"):
        op.drop_column("registry_records", column)
