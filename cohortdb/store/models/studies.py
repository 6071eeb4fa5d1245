"""Cohorts, their fits and their reports. Columns described as JSON hold it as text."""

from datetime import datetime

from sqlalchemy import BigInteger, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class StoredCohort(Base):
    """A definition (JSON) and the hash of what it now selects. A frozen cohort is named NAME@LABEL."""

    __tablename__ = "cohorts"
    cohort: Mapped[str] = mapped_column(primary_key=True)
    definition: Mapped[str]
    members_hash: Mapped[str]
    n_members: Mapped[int] = mapped_column(BigInteger)
    frozen_at: Mapped[datetime | None] = mapped_column(default=None)
    frozen: Mapped[str | None] = mapped_column(default=None)
    """JSON: the rules and columns that a frozen cohort's rows were made with."""


class SnapshotRow(Base):
    """A patient, or a group of registry cases, with its values and rule outcomes (JSON).

    A frozen cohort has them for good. A live registry cohort has them too, so that no analysis reads millions of cases.
    """

    __tablename__ = "snapshot_rows"
    __mapper_args__ = {"primary_key": ["cohort", "position"]}  # noqa: RUF012
    cohort: Mapped[str] = mapped_column(ForeignKey("cohorts.cohort"))
    position: Mapped[int]
    pseudonym: Mapped[str | None]
    row_values: Mapped[str]
    clinical_values: Mapped[str | None]


class AnalysisVersion(Base):
    """The version of an analysis in the code that last opened the database. Runs of any other version are stale."""

    __tablename__ = "analysis_versions"
    kind: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]


class FitRun(Base):
    """One analysis of one cohort, with all that is needed to repeat it."""

    __tablename__ = "fit_runs"
    run_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    cohort: Mapped[str] = mapped_column(ForeignKey("cohorts.cohort"))
    kind: Mapped[str]
    """The analysis, such as sizes or growth."""
    definition: Mapped[str]
    members_hash: Mapped[str]
    options: Mapped[str]
    seed: Mapped[int] = mapped_column(BigInteger)
    versions: Mapped[str]
    details: Mapped[str]
    """JSON: what is not a parameter, such as histograms, notes and failed fits. It names no patient."""
    created_at: Mapped[datetime]
    version: Mapped[str | None]
    topic: Mapped[str | None] = mapped_column(default=None)
    """What it is about, such as a column. Runs of one analysis on different topics stand side by side."""


class RunInput(Base):
    """Another cohort that a run used, such as the one that gave m. The run is stale when that cohort changes."""

    __tablename__ = "run_inputs"
    __mapper_args__ = {"primary_key": ["run_id", "role"]}  # noqa: RUF012
    run_id: Mapped[int] = mapped_column(ForeignKey("fit_runs.run_id"))
    role: Mapped[str]
    """The option that named it."""
    cohort: Mapped[str]
    members_hash: Mapped[str]


class RunColumns(Base):
    """The columns of a live cohort that a run used beside the sizes. The run is stale when their values change."""

    __tablename__ = "run_columns"
    __mapper_args__ = {"primary_key": ["run_id", "cohort"]}  # noqa: RUF012
    run_id: Mapped[int] = mapped_column(ForeignKey("fit_runs.run_id"))
    cohort: Mapped[str]
    """Empty for a run that was stale when it was frozen."""
    names: Mapped[list[str]]
    hash_then: Mapped[str]
    hash_now: Mapped[str | None]


class FitParameter(Base):
    """One estimate of a run."""

    __tablename__ = "fit_parameters"
    run_id: Mapped[int] = mapped_column(ForeignKey("fit_runs.run_id"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    quantity: Mapped[str]
    source: Mapped[str]
    model: Mapped[str]
    method: Mapped[str]
    variant: Mapped[str | None]
    parameter: Mapped[str]
    value: Mapped[float | None]
    """NULL where the data give only a bound."""
    std_error: Mapped[float | None]
    ci_low: Mapped[float | None]
    ci_high: Mapped[float | None]
    unit: Mapped[str | None]
    n: Mapped[int] = mapped_column(BigInteger)
    aic: Mapped[float | None]
    p_value: Mapped[float | None] = mapped_column(default=None)


class WrittenReport(Base):
    """A report on disk, and who is in it."""

    __tablename__ = "written_reports"
    path: Mapped[str] = mapped_column(primary_key=True)
    pseudonyms: Mapped[list[str]]
    fingerprint: Mapped[str]
