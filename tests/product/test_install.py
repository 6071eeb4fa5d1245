"""Installed as a user would install it: from the package index, into a new environment, and run elsewhere."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import ROOT


def run(*command):
    """Run a program that must succeed, and give what it prints."""
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_cohortdb_runs_the_demo(way):
    uv = (sys.executable, "-m", "uv")
    if way == "wheel":
        run(*uv, "build", ROOT, "--out-dir", "dist")  # by way of the source distribution
        (package,) = Path("dist").glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(*uv, "venv", "--python", sys.executable, "clean")
    run(*uv, "pip", "install", "--python", "clean", package)
    installed = run(*uv, "pip", "list", "--python", "clean").split()
    for unwanted in ("pytest", "distributed", "hypothesis"):
        assert unwanted not in installed
    scripts = "Scripts" if sys.platform == "win32" else "bin"
    program = Path("clean", scripts, "cohortdb").absolute()
    report = run(program, "demo").strip()
    assert "Tumour sizes in synthetic data" in Path(report).read_text(encoding="utf-8")
