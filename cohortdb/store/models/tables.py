"""What is read from tables: registry cases, planning-system volumes and clinical data."""

from sqlalchemy import BigInteger, ForeignKey, SmallInteger
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class RegistryRecord(Base):
    """A decoded registry case, or a table cell of `n_cases`. It has no key, which would triple its cost."""

    __tablename__ = "registry_records"
    __mapper_args__ = {"primary_key": ["file_id", "patient_id", "record_number"]}  # noqa: RUF012
    file_id: Mapped[int] = mapped_column(ForeignKey("sightings.file_id"))
    dataset: Mapped[str]
    patient_id: Mapped[str | None]
    record_number: Mapped[int | None] = mapped_column(SmallInteger)
    sex: Mapped[str | None]
    age_low: Mapped[int | None] = mapped_column(SmallInteger)
    age_high: Mapped[int | None] = mapped_column(SmallInteger)
    year_low: Mapped[int | None] = mapped_column(SmallInteger)
    year_high: Mapped[int | None] = mapped_column(SmallInteger)
    site: Mapped[str | None]
    site_group: Mapped[str | None]
    histology: Mapped[int | None] = mapped_column(SmallInteger)
    behaviour: Mapped[int | None] = mapped_column(SmallInteger)
    cancer: Mapped[str | None]
    possible_cancer: Mapped[str | None]
    size_item: Mapped[str | None]
    size_code: Mapped[str | None]
    size_status: Mapped[str]
    size_mm: Mapped[float | None]
    size_low_mm: Mapped[float | None]
    size_high_mm: Mapped[float | None]
    size_limit_mm: Mapped[float | None]
    n_cases: Mapped[int] = mapped_column(BigInteger)
    replaced_by: Mapped[int | None]
    """The file that took this case's place. The case is kept, out of sight, so that the import can be undone."""


class ReferenceVolume(Base):
    """A planning system's volume. It is bound to the contour that it first matched, and lapses with an edit."""

    __tablename__ = "reference_volumes"
    file_id: Mapped[int] = mapped_column(ForeignKey("sightings.file_id"), primary_key=True)
    line: Mapped[int] = mapped_column(primary_key=True)
    dataset: Mapped[str]
    patient_id: Mapped[str]
    roi_name: Mapped[str]
    volume_cm3: Mapped[float]
    source: Mapped[str]
    pseudonym: Mapped[str | None]
    contour_hash: Mapped[str | None]


class ClinicalValue(Base):
    """One cell of a clinical table. The `clinical` view turns these back into typed columns."""

    __tablename__ = "clinical_values"
    __mapper_args__ = {"primary_key": ["file_id", "patient_id", "name"]}  # noqa: RUF012
    file_id: Mapped[int] = mapped_column(ForeignKey("sightings.file_id"))
    dataset: Mapped[str]
    patient_id: Mapped[str]
    pseudonym: Mapped[str | None]
    position: Mapped[int]
    name: Mapped[str]
    sql_type: Mapped[str]
    value: Mapped[str | None]
