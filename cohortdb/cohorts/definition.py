"""What a user asks of a cohort."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self, TypedDict

from cohortdb.cancers import CANCERS
from cohortdb.errors import UsageError, check_choice, suggest
from cohortdb.species import species_name

CONTOUR_RULES = ("single_gtv", "one_piece", "max_mismatch", "min_volume", "max_volume", "species", "volume")
REGISTRY_RULES = ("cancer", "age", "sex")
_OPEN_END = 9999


class Rules(TypedDict, total=False):
    """The keywords of `CohortDB.define`. Volumes are in cm³, and sizes are largest diameters in mm."""

    dataset: str | Sequence[str] | None
    kind: str | None
    single_gtv: bool
    one_piece: bool | None
    max_mismatch: float | None
    min_volume: float | None
    max_volume: float | None
    species: str | Sequence[str] | None
    volume: str | None
    cancer: str | None
    age: int | str | None
    sex: str | None
    min_size: float | None
    max_size: float | None
    years: int | str | None
    where: str | Sequence[str] | None


@dataclass(frozen=True)
class Definition:
    """Checked rules. Stored as JSON, so a field's name and meaning must outlast releases."""

    datasets: tuple[str, ...] = ()
    kind: str | None = None
    single_gtv: bool = False
    one_piece: bool | None = None
    max_mismatch: float | None = None
    min_volume: float | None = None
    max_volume: float | None = None
    species: tuple[str, ...] = ()
    volume: str | None = None
    cancer: str | None = None
    age: tuple[int, ...] = ()
    sex: str | None = None
    min_size: float | None = None
    max_size: float | None = None
    years: tuple[int, ...] = ()
    where: tuple[str, ...] = ()
    sole_species: str | None = None
    """The one species that the datasets held when no species was named. Another that arrives is not pooled."""
    frozen_largest_size_mm: tuple[float | None, ...] = ()
    """Holds the limit that a frozen cohort had, whatever today's default is."""

    @classmethod
    def parse(cls, rules: Rules) -> Self:
        given: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
        for name in given.keys() - Rules.__annotations__:
            raise UsageError(f"There is no rule '{name}'. {suggest(name, Rules.__annotations__)}")
        given |= {name: given[name].casefold() for name in ("cancer", "sex") if name in given}
        given |= {name: _span(name, given[name]) for name in ("age", "years") if name in given}
        given["datasets"], given["where"] = several(given.pop("dataset", ())), several(given.get("where", ()))
        given["species"] = tuple(sorted(set(map(species_name, several(given.get("species", ()))))))
        return cls(**given)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**{name: tuple(v) if isinstance(v, list) else v for name, v in json.loads(text).items()})  # type: ignore[arg-type]

    def __post_init__(self) -> None:
        check_choice("--kind", self.kind, ("contours", "registry"))
        check_choice("--volume", self.volume, ("contour", "reference"))
        check_choice("--cancer", self.cancer, CANCERS)
        check_choice("--sex", self.sex, ("female", "male"))
        for name in ("max_mismatch", "min_volume", "max_volume", "min_size", "max_size"):
            if not 0 <= (getattr(self, name) or 0) < math.inf:
                raise UsageError(f"{_option(name)} must be a number of zero or more.")
        if (self.max_mismatch or 0) > 5:
            raise UsageError("--max-mismatch is a share: write 0.35 for 35%.")
        for low, high in ((self.min_volume, self.max_volume), (self.min_size, self.max_size)):
            if high is not None and (high == 0 or (low or 0) > high):
                raise UsageError(f"No tumour lies between a minimum of {low or 0:g} and a maximum of {high:g}.")
        if len(self.kinds_asked()) > 1:
            options = ", ".join(map(_option, self._given(CONTOUR_RULES + REGISTRY_RULES)))
            raise UsageError(f"A cohort is of contours or of registry cases, and these do not go together: {options}.")

    def kinds_asked(self) -> set[str]:
        by_rule = {"contours": self._given(CONTOUR_RULES), "registry": self._given(REGISTRY_RULES)}
        return {kind for kind, given in by_rule.items() if given or kind == self.kind}

    @property
    def largest_size_mm(self) -> float | None:
        """--max-size, or else the cancer's largest plausible size."""
        if self.frozen_largest_size_mm:
            return self.frozen_largest_size_mm[0]
        return self.max_size or (CANCERS[self.cancer].largest_plausible_mm if self.cancer else None)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def _given(self, names: Sequence[str]) -> list[str]:
        return [each.name for each in fields(self) if each.name in names and getattr(self, each.name) != each.default]


def check_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise UsageError(
            f"'{name}' cannot name a cohort: use lower-case letters, digits and _, starting with a letter."
        )
    return name


def span_text(span: Sequence[int]) -> str:
    low, high = span
    return f"{low}" if low == high else f"{low}+" if high == _OPEN_END else f"{low}-{high}"


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def several(value: str | Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


def _span(name: str, value: int | str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,4})(?:\s*[-–]\s*(\d{1,4})|([+-]))?", str(value).strip())
    if not found or int(found[2] or _OPEN_END) < int(found[1]):
        one, other = (70, 72) if name == "age" else (2010, 2015)
        raise UsageError(f"{_option(name)} cannot be '{value}'. Write {one}, {one}-{other} or {one}+.")
    return int(found[1]), _OPEN_END if found[3] else int(found[2] or found[1])
