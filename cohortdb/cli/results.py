"""Commands that fit, report, and run whole studies."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cohortdb.cli.shared import Cohort, Db, bars, note, open_db, show

M = Annotated[float | None, Option("--m", metavar="M", help="The exponent of V = (π/6) d^m.")]
MFrom = Annotated[
    str | None, Option(metavar="COHORT", help="Take m, with its error and scatter, from a contour cohort.")
]
Seed = Annotated[int, Option(metavar="N", help="For the random numbers.")]


def demo(
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="A new folder; cohortdb-demo by default.")] = None,
    db: Annotated[Path | None, Option(metavar="PATH", help="The database; a new one in DIR by default.")] = None,
) -> None:
    """Repeat the paper's study on synthetic exports, and print the report's path.

    Example: cohortdb demo
    """
    from cohortdb.api import CohortDB

    result = CohortDB.demo(folder, database=db, progress=bars)
    note("\n".join([*(str(next(each.blocks())) for each in result.ingests), *result.errors]))
    if result.errors:
        raise Exit(1)
    note("One file is broken on purpose. Next: open the report, or edit study.toml beside it into your own study.")
    print(*result.reports)


def run(
    study: Annotated[Path, Argument(metavar="STUDY.toml", help="`cohortdb demo` writes one to start from.")],
    db: Annotated[
        Path | None, Option(metavar="PATH", envvar="COHORTDB_DB", help="Instead of the study's database.")
    ] = None,
) -> None:
    """Ingest, define, analyse and report as a study file says, doing only what changed.

    Example: cohortdb run study.toml
    """
    from cohortdb.api import CohortDB

    show((open_db(db) if db else CohortDB.of_study(study, progress=bars)).run(study))


def analyze(cohort: Cohort, m: M = None, m_from: MFrom = None, seed: Seed = 0, db: Db = None) -> None:
    """Run, store and print every size analysis that applies.

    Example: cohortdb analyze nsclc --m-from paper
    """
    show(open_db(db).analyze(cohort, m=m, m_from=m_from, seed=seed))


def growth(
    cohort: Cohort,
    age: Annotated[float | None, Option(metavar="YEARS", help="The cases' age, where the cohort does not say.")] = None,
    m: M = None,
    m_from: MFrom = None,
    sigma_m: Annotated[float | None, Option(metavar="SD", help="Also fit with m normal, of this spread.")] = None,
    alpha: Annotated[float, Option(metavar="A", help="The exponent of dV/dt = r V^α.", show_default="2/3")] = 2 / 3,
    b: Annotated[float | None, Option("--b", metavar="B", help="The incidence curve's b, per year.")] = None,
    c: Annotated[float | None, Option("--c", metavar="C", help="The incidence curve's c, per year².")] = None,
    lag: Annotated[float, Option(metavar="YEARS", help="The incidence curve's own lag.")] = 10.0,
    v0: Annotated[float, Option(metavar="CM3", help="The volume of the first cell.")] = 1e-9,
    tumours: Annotated[int, Option(metavar="N", help="How many to simulate.")] = 10_000,
    seed: Seed = 0,
    db: Db = None,
) -> None:
    """Fit the growth model to registry cases of one age, exactly and by Monte Carlo.

    Example: cohortdb growth nsclc_70 --m-from paper
    """
    options = {key: value for key, value in locals().items() if key not in ("cohort", "db")}
    show(open_db(db).growth(cohort, **options))


def report(
    cohorts: Annotated[list[str] | None, Argument(metavar="[COHORT]...", help="All live cohorts by default.")] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write it.")] = Path("report.html"),
    identified: Annotated[bool, Option("--identified", help="Show IDs, names of structures, dates and paths.")] = False,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")] = None,
    db: Db = None,
) -> None:
    """Write one offline HTML report, analysing whatever is missing or stale first.

    Example: cohortdb report paper -o paper.html
    """
    path = open_db(db).report(*cohorts or (), output=output, identified=identified, title=title)
    note(
        "It identifies patients: keep it to yourself."
        if identified
        else "It shows pseudonyms only. Open it in any browser:"
    )
    print(path)
