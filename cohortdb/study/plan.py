"""Reading a study file into the steps that it asks for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cohortdb import analyses
from cohortdb.cohorts.definition import Definition, check_name
from cohortdb.curation.names import NameOptions
from cohortdb.errors import CohortDBError
from cohortdb.ingest.options import DEFAULT_DATASET, IngestOptions
from cohortdb.ingest.run import Request
from cohortdb.ingest.survey import check_exists
from cohortdb.options import Options
from cohortdb.roles import NameRules
from cohortdb.study.sections import ReportSection, SourceSection, StudyFile, at


@dataclass(frozen=True)
class PlannedAnalysis:
    """One analysis to run on one cohort."""

    analysis: str
    cohort: str
    options: Options


@dataclass(frozen=True)
class Plan:
    """The steps of a study, with absolute paths and checked options."""

    path: Path
    database: Path
    sources: Sequence[Request]
    name_rules: Mapping[str, NameRules]
    cohorts: Mapping[str, Definition]
    analyses: Sequence[PlannedAnalysis]
    reports: Sequence[ReportSection]

    @property
    def datasets(self) -> list[str]:
        """The datasets that its sources go into."""
        return list(dict.fromkeys(source.options.dataset or DEFAULT_DATASET for source in self.sources))


def read_plan(path: Path) -> Plan:
    """Read a study file, and refuse any mistake that shows without the database."""
    file = StudyFile.read(path)
    heading = file.heading()
    sources = list(_sources(file))
    name_rules = _name_rules(file)
    cohorts = _cohorts(file)
    planned = list(_analyses(file, list(cohorts)))
    reports = list(_reports(file, tuple(cohorts), heading.title))
    if not (sources or name_rules or planned or reports):
        raise CohortDBError(f"{path} contains nothing to run. `cohortdb demo` writes a study file to start from.")
    return Plan(path, file.beside(heading.database), sources, name_rules, cohorts, planned, reports)


def _sources(file: StudyFile) -> Iterator[Request]:
    for place, table in file.numbered_tables("source").items():
        with at(file.path, place):
            source = SourceSection.parse(table)
            roots = [check_exists(file.beside(path)) for path in source.path]
        yield Request(roots, IngestOptions(**source.model_dump(exclude={"path"})))


def _name_rules(file: StudyFile) -> dict[str, NameRules]:
    rules: dict[str, NameRules] = {}
    for dataset, table in file.named_tables("names").items():
        with at(file.path, f"names.{dataset}"):
            rules[dataset] = NameOptions.parse(table).rules()
    return rules


def _cohorts(file: StudyFile) -> dict[str, Definition]:
    cohorts = {}
    for name, table in file.named_tables("cohort").items():
        with at(file.path, f"cohort.{name}"):
            cohorts[check_name(name)] = Definition.parse(table)
    return cohorts


def _analyses(file: StudyFile, cohorts: Sequence[str]) -> Iterator[PlannedAnalysis]:
    for name, analysis in analyses.load_all().items():
        planned = {}
        for cohort, table in file.repeatable_tables(name):
            with at(file.path, f"{name}.{cohort}"):
                options = analysis.options_model.parse(table)
                if (cohort, analysis.topic(options)) in planned:
                    raise CohortDBError("Two of these tables ask for the same result. Keep one.")
            planned[cohort, analysis.topic(options)] = PlannedAnalysis(name, cohort, options)
        if analysis.is_always_run:
            usual = analysis.options_model.parse({})
            planned = {(cohort, ""): PlannedAnalysis(name, cohort, usual) for cohort in cohorts} | planned
        yield from planned.values()


def _reports(file: StudyFile, cohorts: tuple[str, ...], title: str | None) -> Iterator[ReportSection]:
    for place, table in file.numbered_tables("report").items():
        with at(file.path, place):
            report = ReportSection.parse(table)
        completed = {
            "output": file.beside(report.output),
            "files": report.files and file.beside(report.files),
            "cohorts": report.cohorts or cohorts,
            "title": report.title or title,
        }
        yield report.model_copy(update=completed)
