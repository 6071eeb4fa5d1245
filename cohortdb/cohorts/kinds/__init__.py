"""The kinds of cohort. All that differs between them is in one object each."""

from cohortdb.cohorts.kinds.base import CohortKind
from cohortdb.cohorts.kinds.registry import RegistryKind
from cohortdb.cohorts.kinds.tumours import TumourKind
from cohortdb.cohorts.rule import KindName

KINDS: dict[KindName, CohortKind] = {kind.name: kind for kind in (TumourKind(), RegistryKind())}

__all__ = ["KINDS", "CohortKind"]
