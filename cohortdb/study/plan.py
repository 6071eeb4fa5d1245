"""Reading a study file, and finding its mistakes before anything is written."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from cohortdb.analysis.options import GrowthOptions, SizeOptions
from cohortdb.cohorts import conditions
from cohortdb.cohorts.definition import Definition, Rules, check_name, several
from cohortdb.curation.names import check_pattern
from cohortdb.errors import CohortDBError, NotFoundError, suggest
from cohortdb.ingest.options import DEFAULT_DATASET, IngestOptions
from cohortdb.ingest.survey import check_exists
from cohortdb.readers.sheets import read_text
from cohortdb.readers.source import Source
from cohortdb.roles import NameRule, NameRules
from cohortdb.store.views import fixed_views
from cohortdb.study import schema

OptionsT = TypeVar("OptionsT", bound=SizeOptions)


@dataclass(frozen=True)
class PlannedReport:
    output: Path
    cohorts: Sequence[str]
    title: str | None
    identified: bool


@dataclass(frozen=True)
class Plan:
    """The steps of a study, with absolute paths and checked options."""

    path: Path
    database: Path
    sources: Sequence[tuple[Sequence[Path], IngestOptions]]
    name_rules: Mapping[str, NameRules]
    cohorts: Mapping[str, Definition]
    analyses: Mapping[str, SizeOptions]
    growths: Mapping[str, GrowthOptions]
    reports: Sequence[PlannedReport]

    def check_names(
        self, datasets: Collection[str], cohorts: Collection[str], clinical_columns: Collection[str]
    ) -> None:
        """Checks what the file refers to, given what the database already has."""
        own = {options.dataset or DEFAULT_DATASET for _, options in self.sources}
        known = {"dataset": {*datasets, *own}, "cohort": {*cohorts, *self.cohorts}}
        mentions = [(f"names.{name}", "dataset", name) for name in self.name_rules]
        mentions += [
            (f"cohort.{name}.dataset", "dataset", each) for name, d in self.cohorts.items() for each in d.datasets
        ]
        for section, runs in (("analyze", self.analyses), ("growth", self.growths)):
            mentions += [(f"{section}.{name}", "cohort", name) for name in runs]
            mentions += [
                (f"{section}.{name}.m_from", "cohort", each.m_from) for name, each in runs.items() if each.m_from
            ]
        mentions += [("report.cohorts", "cohort", name) for report in self.reports for name in report.cohorts]
        for key, what, name in mentions:
            if name not in known[what]:
                raise CohortDBError(f"{self.path}: {key}: {NotFoundError(what, name, known[what])}")
        # The columns of a clinical table are known only once it is read.
        reads_clinical = any(options.read_as == "clinical" for _, options in self.sources)
        columns = [*clinical_columns, *(column for view in fixed_views().values() for column in view.columns)]
        for name, definition in self.cohorts.items():
            with at(self.path, f"cohort.{name}.dataset"):
                if not definition.datasets and len(known["dataset"]) > 1:
                    raise CohortDBError(f"Say which dataset: {', '.join(sorted(known['dataset']))}.")
            with at(self.path, f"cohort.{name}.where"):
                for condition in definition.where:
                    conditions.checked(condition, None if reads_clinical else columns)


@contextmanager
def at(path: Path, key: str) -> Iterator[None]:
    """Names the file and key in any error, with the command line's options spelt as keys."""
    try:
        yield
    except CohortDBError as error:
        message = re.sub(r"--([a-z][a-z0-9-]*)", lambda option: option[1].replace("-", "_"), str(error))
        raise CohortDBError(f"{path}: {key}: {message}") from None


def read_plan(path: Path) -> Plan:
    study = _parse(path)

    def beside(name: str) -> Path:
        return (path.parent / os.path.expanduser(name)).resolve()

    sources, name_rules, cohorts = [], {}, {}
    for number, source in enumerate(study.source, 1):
        with at(path, f"source {number}"):
            paths = [check_exists(beside(each)) for each in several(source.path)]
            sources.append((paths, IngestOptions(**source.model_dump(exclude={"path"}))))
    for dataset, rules in study.names.items():
        with at(path, f"names.{dataset}"):
            patterns = ((several(rules.gtv), True), (several(rules.not_gtv), False))
            name_rules[dataset] = [
                NameRule(check_pattern(each), is_gtv) for group, is_gtv in patterns for each in group
            ]
    for name, section in study.cohort.items():
        with at(path, f"cohort.{name}"):
            cohorts[check_name(name)] = Definition.parse(cast("Rules", dict(section)))
    analyses = dict.fromkeys(cohorts, SizeOptions()) | _options(path, "analyze", study.analyze, SizeOptions)
    reports = [
        PlannedReport(beside(each.output), each.cohorts or list(cohorts), each.title or study.title, each.identified)
        for each in study.report
    ]
    if not (sources or analyses or reports or name_rules or study.growth):
        raise CohortDBError(f"{path} has nothing to do. `cohortdb demo` writes a study file to start from.")
    growths = _options(path, "growth", study.growth, GrowthOptions)
    return Plan(path, beside(study.database), sources, name_rules, cohorts, analyses, growths, reports)


def _options(path: Path, section: str, tables: Mapping[str, Any], kind: type[OptionsT]) -> dict[str, OptionsT]:
    options = {}
    for name, table in tables.items():
        with at(path, f"{section}.{name}"):
            options[name] = kind(**dict(table))
    return options


def _parse(path: Path) -> schema.Study:
    try:
        return schema.Study.model_validate(tomllib.loads(re.sub(r"\r\n?", "\n", read_text(Source.at(path)))))
    except OSError as error:
        raise CohortDBError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        advice = "It takes plain spaces and straight quotes, and single ones around a Windows path: 'C:\\exports'."
        raise CohortDBError(f"{path} is not valid TOML: {error}. {advice}") from None
    except ValidationError as error:
        mistakes = dict(_mistake(each) for each in reversed(error.errors()))  # of a union's several, the first
        raise CohortDBError("\n".join(f"{path}: {key}: {text}" for key, text in reversed(mistakes.items()))) from None


def _mistake(error: Mapping[str, Any]) -> tuple[str, str]:
    place = error["loc"][:3]
    key = "".join(f" {part + 1}" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if error["type"] == "extra_forbidden":
        section = schema.SECTIONS[place[0]] if len(place) > 1 else schema.Study
        keys = [field.alias or name for name, field in section.model_fields.items()]
        return key, f"There is no such key. {suggest(str(place[-1]), keys)}"
    if error["type"] == "list_type" and len(place) == 1:
        return key, f"Write [[{key}]], with double brackets."
    if error["type"] in ("model_type", "dict_type") and len(place) < 3:
        return key, f"Write it as a table with a name: [{place[0]}.NAME]."
    return key, "This key is required." if error["type"] == "missing" else f"{error['msg']}."
