"""Patients, their structure sets and what was measured on them."""

from datetime import date, datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from cohortdb.file_kinds import MeasuredFrom
from cohortdb.roles import Role
from cohortdb.store.models.base import Base


class Patient(Base):
    """A person or animal within one dataset."""

    __tablename__ = "patients"
    pseudonym: Mapped[str] = mapped_column(primary_key=True)
    dataset: Mapped[str]
    patient_id: Mapped[str]


class StructureSet(Base):
    """One revision of an RTSTRUCT, a DICOM SEG or a mask. Revisions share their patient and SOP Instance UID."""

    __tablename__ = "structure_sets"
    structure_set_id: Mapped[str] = mapped_column(primary_key=True)
    pseudonym: Mapped[str] = mapped_column(ForeignKey("patients.pseudonym"))
    sop_instance_uid: Mapped[str | None]
    study_date: Mapped[date | None]
    edited_at: Mapped[datetime | None]
    created_at: Mapped[datetime | None]
    approval_status: Mapped[str | None]
    modality: Mapped[str | None]
    species: Mapped[str | None]
    issuer_digest: Mapped[bytes | None]
    """A keyed hash of the Issuer of Patient ID, which tells two hospitals apart without naming them."""
    measured_from: Mapped[MeasuredFrom | None]
    label: Mapped[str | None]
    day: Mapped[int | None]
    """The day of the scan, counted from any start, where its date is not known."""


class Structure(Base):
    """A region of interest."""

    __tablename__ = "structures"
    structure_id: Mapped[str] = mapped_column(primary_key=True)
    structure_set_id: Mapped[str] = mapped_column(ForeignKey("structure_sets.structure_set_id"))
    roi_number: Mapped[int]
    roi_name: Mapped[str]
    interpreted_type: Mapped[str | None]
    role: Mapped[Role]
    stated_volume_cm3: Mapped[float | None]
    contour_hash: Mapped[str | None]
    frame: Mapped[str | None] = mapped_column(default=None)
    """A keyed hash of its frame of reference, or of a mask's grid. NULL if that is not known."""


class LesionOutline(Base):
    """A GTV that counts, with its lesion and its scan. `cohortdb.lesions` works these rows out from the structures."""

    __tablename__ = "lesion_outlines"
    __mapper_args__ = {"primary_key": ["structure_id"]}  # noqa: RUF012
    structure_id: Mapped[str]
    """No foreign key: every change ends by bringing these rows up to date."""
    pseudonym: Mapped[str]
    lesion_id: Mapped[str]
    scan_number: Mapped[int]
    day: Mapped[int | None]
    is_primary: Mapped[bool]
    has_gone: Mapped[bool]
    set_order: Mapped[int]
    """Its place among the patient's outlines. The lowest wins among rivals, and gives the first scan."""
    size_order: Mapped[int]
    """Its place among the outlines of its scan. The lowest is the patient's tumour."""
    is_chosen: Mapped[bool]
    n_lesions: Mapped[int]
    """The number of lesions in its scan, without those that have gone."""
    flags: Mapped[list[str]]
    inputs_hash: Mapped[str]
    """A hash of all that the patient's rows were worked out from."""


class Contours(Base):
    """The outlines of a structure, packed by `geometry.Stack.pack`. A body outline is never stored.

    It has no key: with an index, DuckDB would write all the outlines again at each checkpoint.
    """

    __tablename__ = "contours"
    __mapper_args__ = {"primary_key": ["structure_id"]}  # noqa: RUF012
    structure_id: Mapped[str] = mapped_column(ForeignKey("structures.structure_id"))
    packed: Mapped[bytes]


class GeometryMetrics(Base):
    """What is measured on every structure."""

    __tablename__ = "geometry_metrics"
    structure_id: Mapped[str] = mapped_column(ForeignKey("structures.structure_id"), primary_key=True)
    n_slices: Mapped[int]
    slice_spacing_mm: Mapped[float | None]
    spacing_source: Mapped[str | None]
    volume_cm3: Mapped[float | None]
    max_diameter_mm: Mapped[float | None]
    flags: Mapped[list[str]]
    ibsi_diameter_mm: Mapped[float | None] = mapped_column(default=None)


class EllipsoidFit(Base):
    """The fitted ellipsoid, with the other measures of shape that only GTVs get."""

    __tablename__ = "ellipsoid_fits"
    structure_id: Mapped[str] = mapped_column(ForeignKey("structures.structure_id"), primary_key=True)
    n_pieces: Mapped[int | None]
    diameters_mm: Mapped[list[float] | None]
    centre_mm: Mapped[list[float] | None]
    axes: Mapped[list[float] | None]
    """The three unit axes, one after another, in the order of the diameters."""
    flags: Mapped[list[str]]
    metrics: Mapped[str | None]
    """JSON: the value of each shape metric of `cohortdb.metrics`."""
    centroid_mm: Mapped[list[float] | None] = mapped_column(default=None)


class StoredNameRule(Base):
    """A site's own pattern for what is, or is not, a GTV. Later rules win."""

    __tablename__ = "name_rules"
    rule_id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    dataset: Mapped[str]
    pattern: Mapped[str]
    is_gtv: Mapped[bool]
    is_node: Mapped[bool | None] = mapped_column(default=None)
    """Whether the names that it matches are lymph nodes."""
