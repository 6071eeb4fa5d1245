"""What is read from tables of patients: planning-system volumes, clinical data and sizes."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class ReferenceVolume(Base):
    """A planning system's volume. It is bound to the contour that it first matched, and lapses with an edit."""

    __tablename__ = "reference_volumes"
    __mapper_args__ = {"primary_key": ["reading_id", "patient_id", "roi_name"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    line: Mapped[int]
    dataset: Mapped[str]
    patient_id: Mapped[str]
    roi_name: Mapped[str]
    volume_cm3: Mapped[float]
    rounding_cm3: Mapped[float | None]
    """Half a step of its last decimal. NULL in a row that version 0.1 read."""
    source: Mapped[str]
    pseudonym: Mapped[str | None]
    contour_hash: Mapped[str | None]
    precedence: Mapped[int]
    """Where tables disagree, the highest counts."""


class ClinicalColumn(Base):
    """A column of a clinical table. It keeps its type even when all its values are gone."""

    __tablename__ = "clinical_columns"
    __mapper_args__ = {"primary_key": ["reading_id", "name"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    position: Mapped[int]
    name: Mapped[str]
    sql_type: Mapped[str | None]
    """NULL if the file has no value in the column."""
    is_identifying: Mapped[bool]


class ClinicalValue(Base):
    """One cell of a clinical table. The `clinical` view turns these back into typed columns."""

    __tablename__ = "clinical_values"
    __mapper_args__ = {"primary_key": ["reading_id", "patient_id", "name", "lesion", "scan_time"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    dataset: Mapped[str]
    patient_id: Mapped[str]
    pseudonym: Mapped[str | None]
    name: Mapped[str]
    value: Mapped[str | None]
    precedence: Mapped[int]
    """Where tables disagree, the highest counts."""
    lesion: Mapped[str | None] = mapped_column(default=None)
    """The name of the lesion that it is about, in lower case. NULL if it holds for all of them."""
    scan_time: Mapped[str | None] = mapped_column(default=None)
    """The date or the day of the visit that it is about. NULL if it holds for all of them."""


class ListedScan(Base):
    """One patient at one time in a table of sizes. It ties that structure set to the table's reading."""

    __tablename__ = "listed_scans"
    __mapper_args__ = {"primary_key": ["structure_set_id"]}  # noqa: RUF012
    structure_set_id: Mapped[str] = mapped_column(ForeignKey("structure_sets.structure_set_id"))
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    patient_id: Mapped[str]
    scan_time: Mapped[str]
    """The date or the day, or empty. The same patient and time in another table is a revision."""
    lesion_hashes: Mapped[str]
    precedence: Mapped[int]
    """Where tables disagree, the highest counts."""
