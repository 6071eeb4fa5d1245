"""Registry cases."""

from sqlalchemy import BigInteger, ForeignKey, SmallInteger
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.store.models.base import Base


class RegistryRecord(Base):
    """A decoded registry case, or a table cell of `n_cases`. It has no key, which would triple its cost."""

    __tablename__ = "registry_records"
    __mapper_args__ = {"primary_key": ["reading_id", "patient_id", "record_number"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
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
    """The site as coarsely as exports are selected, by which two files are found to overlap."""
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
    site_recode: Mapped[str | None]
    declared_cancer: Mapped[str | None]
    other_values: Mapped[list[str] | None]
    """The value of each `RegistryColumn` of the reading, spelt so that SQL can cast it."""


class RegistryColumn(Base):
    """A column of a registry file that is kept as it is, rather than decoded."""

    __tablename__ = "registry_columns"
    __mapper_args__ = {"primary_key": ["reading_id", "position"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    position: Mapped[int]
    """Its place in `other_values`, counted from 1."""
    name: Mapped[str]
    sql_type: Mapped[str | None]
    """NULL if the file has no known value in the column."""
    is_identifying: Mapped[bool]


class ReplacedCases(Base):
    """The cases of one site and span of years that a newer export took the place of. They are kept out of sight."""

    __tablename__ = "replaced_cases"
    __mapper_args__ = {"primary_key": ["reading_id", "replaced_by"]}  # noqa: RUF012
    reading_id: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    replaced_by: Mapped[int] = mapped_column(ForeignKey("readings.reading_id"))
    site_group: Mapped[str | None]
    site: Mapped[str | None]
    year_low: Mapped[int | None] = mapped_column(SmallInteger)
    year_high: Mapped[int | None] = mapped_column(SmallInteger)
