"""The four recipes of docs/architecture.md are true."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from tests.builders import ROOT, box, write_set, write_text
from tests.changed_copy import ChangedCopy

SIDES_MM = [12, 14, 15, 17, 18, 19, 20, 21, 23, 25, 28, 34]
STUDY = """
[cohort.checked]
approved = true
where = "roundness < 0.8"
[average.checked]
[[report]]
"""
SCRIPT = """
import json
from cohortdb import CohortDB
db = CohortDB()
cohort = db.define("python", approved=True)
print(json.dumps({
    "diameters_cm": (cohort.members.max_diameter_mm / 10).tolist(),
    "roundness": cohort.members.roundness.tolist(),
    "mean_cm": db.average(cohort).fits.value[0],
    "median_cm": db.analyze(cohort).estimate("diameter", "median", model="log_logistic").value,
}))
"""


@pytest.fixture
def copy(db):
    """The code with all four recipes, beside a database that the unchanged code has made."""
    for side_mm in SIDES_MM:
        write_set(f"export/{side_mm}", f"P{side_mm}", {"GTV": box(side_mm)}, ApprovalStatus="APPROVED")
    write_set("export/draft", "DRAFT", {"GTV": box(50)}, ApprovalStatus="UNAPPROVED")
    db.ingest("export")
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    recipes = dict(re.findall(r"(?s)```python\n# [\w ]+ (cohortdb/\S+)\n(.*?)```", page))
    assert len(recipes) == 4
    return ChangedCopy(recipes)


def test_they_reach_python(copy):
    found = json.loads(copy.python("-c", SCRIPT))
    assert found["roundness"] == pytest.approx([math.pi / 4] * len(SIDES_MM))  # of a square
    assert found["mean_cm"] == pytest.approx(np.mean(found["diameters_cm"]))
    _, _, median_cm = stats.fisk.fit(found["diameters_cm"], floc=0)
    assert found["median_cm"] == pytest.approx(median_cm, rel=1e-3)


def test_they_reach_the_command_line_the_study_file_and_the_report(copy):
    defined = copy.python("-m", "cohortdb", "cohort", "define", "shell", "--approved", "--where", "roundness < 0.8")
    assert "12 of 13 patients" in defined
    assert re.search(r"mean +[\d.]+ +cm", copy.python("-m", "cohortdb", "average", "shell"))
    assert "log-logistic" in copy.python("-m", "cohortdb", "analyze", "shell", "--all")

    copy.python("-m", "cohortdb", "run", str(write_text("study.toml", STUDY)))
    page = Path("report.html").read_text(encoding="utf-8")
    assert '<span class="rule">Approved</span>' in page
    assert ">Roundness</button>" in page
    assert "<h3>Average</h3>" in page
    assert "gamma and log-logistic distributions were fitted" in page
    assert '"name":"Log-logistic"' in page
