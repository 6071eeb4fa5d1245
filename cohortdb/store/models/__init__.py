"""The tables. They may change from one release to the next; the views are the interface."""

from cohortdb.store.models.base import Base
from cohortdb.store.models.contours import (
    Contours,
    EllipsoidFit,
    GeometryMetrics,
    LesionOutline,
    Patient,
    StoredNameRule,
    Structure,
    StructureSet,
)
from cohortdb.store.models.registry import RegistryColumn, RegistryRecord, ReplacedCases
from cohortdb.store.models.reviews import OutlinePair, Review, ReviewOutcome
from cohortdb.store.models.sources import Forgotten, Import, Reading, RememberedPath, SettingRow, Sighting
from cohortdb.store.models.studies import (
    AnalysisVersion,
    FitParameter,
    FitRun,
    RunColumns,
    RunInput,
    SnapshotRow,
    StoredCohort,
    WrittenReport,
)
from cohortdb.store.models.tables import ClinicalColumn, ClinicalValue, ListedScan, ReferenceVolume

__all__ = [
    "AnalysisVersion",
    "Base",
    "ClinicalColumn",
    "ClinicalValue",
    "Contours",
    "EllipsoidFit",
    "FitParameter",
    "FitRun",
    "Forgotten",
    "GeometryMetrics",
    "Import",
    "LesionOutline",
    "ListedScan",
    "OutlinePair",
    "Patient",
    "Reading",
    "ReferenceVolume",
    "RegistryColumn",
    "RegistryRecord",
    "RememberedPath",
    "ReplacedCases",
    "Review",
    "ReviewOutcome",
    "RunColumns",
    "RunInput",
    "SettingRow",
    "Sighting",
    "SnapshotRow",
    "StoredCohort",
    "StoredNameRule",
    "Structure",
    "StructureSet",
    "WrittenReport",
]
