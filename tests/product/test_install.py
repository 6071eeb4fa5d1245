"""Installed as a user would install it: from the package index, into a new environment, and run elsewhere."""

import gzip
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from cohortdb import CohortDB
from tests.builders import ROOT

UV = (sys.executable, "-m", "uv")


def run(*command):
    """Run a program that must succeed, and give what it prints."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(package):
    """Install the package into a new environment, and give its program."""
    run(*UV, "venv", "--python", sys.executable, "clean")
    run(*UV, "pip", "install", "--python", "clean", package)
    installed = run(*UV, "pip", "list", "--python", "clean").split()
    for unwanted in ("pytest", "distributed", "hypothesis"):
        assert unwanted not in installed
    scripts = "Scripts" if sys.platform == "win32" else "bin"
    return Path("clean", scripts, "cohortdb").absolute()


def test_installed_from_a_wheel_it_runs_the_demo_and_gets_the_same_numbers(demo):
    run(*UV, "build", ROOT, "--out-dir", "dist")  # by way of the source distribution
    (wheel,) = Path("dist").glob("*.whl")
    report = run(install(wheel), "demo").strip()
    assert "Tumour sizes in synthetic data" in Path(report).read_text(encoding="utf-8")
    again = CohortDB(Path(report).with_name("cohort.duckdb"))
    assert again.sql("FROM fit_results").equals(CohortDB(demo / "cohort.duckdb").sql("FROM fit_results"))


def test_installed_from_git_it_upgrades_a_database_and_reports_on_it():
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("this is not a git checkout")
    Path("cohort.duckdb").write_bytes(gzip.decompress((ROOT / "tests/data/study-0.1.duckdb.gz").read_bytes()))
    report = run(install(f"git+{ROOT.as_uri()}"), "report", "lung").strip()
    assert "<h1>Cohort lung</h1>" in Path(report).read_text(encoding="utf-8")
