"""The tables. They may change from one release to the next; the views are the interface."""

from cohortdb.store.models.base import Base
from cohortdb.store.models.contours import (
    Contours,
    EllipsoidFit,
    GeometryMetrics,
    NameRule,
    Patient,
    Review,
    Structure,
    StructureSet,
)
from cohortdb.store.models.sources import Forgotten, Import, Setting, Sighting
from cohortdb.store.models.studies import FitParameter, FitRun, SnapshotRow, StoredCohort, WrittenReport
from cohortdb.store.models.tables import ClinicalValue, ReferenceVolume, RegistryRecord

__all__ = [
    "Base",
    "ClinicalValue",
    "Contours",
    "EllipsoidFit",
    "FitParameter",
    "FitRun",
    "Forgotten",
    "GeometryMetrics",
    "Import",
    "NameRule",
    "Patient",
    "ReferenceVolume",
    "RegistryRecord",
    "Review",
    "Setting",
    "Sighting",
    "SnapshotRow",
    "StoredCohort",
    "Structure",
    "StructureSet",
    "WrittenReport",
]
