"""The keys of a study file and their types. They mirror the options of the commands."""

from dataclasses import fields
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model

from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.cohorts.definition import Rules


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Source(Section):
    path: str | list[str]
    dataset: str = "default"
    read_as: str | None = Field(None, alias="as")
    species: str | None = None
    cancer: str | None = None
    id_from: str = "dicom"
    replace: bool = False
    append: bool = False
    keep_columns: tuple[str, ...] = ()


class Names(Section):
    gtv: str | list[str] = []
    not_gtv: str | list[str] = []


class Report(Section):
    output: str = "report.html"
    cohorts: list[str] = []
    title: str | None = None
    identified: bool = False


def _section(name: str, source: Any) -> Any:
    """A section with the keys of a dataclass or a TypedDict, so that an option is declared once."""
    defaults = {each.name: each.default for each in fields(source)} if source is not Rules else {}
    keys: dict[str, Any] = {key: (hint, defaults.get(key)) for key, hint in get_type_hints(source).items()}
    return create_model(name, __base__=Section, **keys)


CohortRules, Analyze, Growth = (
    _section("Cohort", Rules),
    _section("Analyze", SizeOptions),
    _section("Growth", GrowthOptions),
)
SECTIONS = {
    "source": Source,
    "names": Names,
    "cohort": CohortRules,
    "analyze": Analyze,
    "growth": Growth,
    "report": Report,
}


class Study(Section):
    title: str | None = None
    database: str = "cohort.duckdb"
    source: list[Source] = []
    names: dict[str, Names] = {}
    cohort: dict[str, CohortRules] = {}  # type: ignore[valid-type]
    analyze: dict[str, Analyze] = {}  # type: ignore[valid-type]
    growth: dict[str, Growth] = {}  # type: ignore[valid-type]
    report: list[Report] = []
