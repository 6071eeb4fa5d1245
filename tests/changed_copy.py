"""A copy of cohortdb with some code added, as a later version or a contributor would have it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.builders import ROOT


class ChangedCopy:
    def __init__(self, additions):
        """Copy the code, and add some text to the end of each named file."""
        self.folder = Path("changed").absolute()
        for name in ("cohortdb", "migrations", "reports"):
            shutil.copytree(ROOT / name, self.folder / name, dirs_exist_ok=True)
        for path, text in additions.items():
            with (self.folder / path).open("a", encoding="utf-8") as file:
                file.write(f"\n{text}\n")

    def python(self, *arguments):
        """Run Python with the copy in place of cohortdb, and give what it prints."""
        environment = os.environ | {"PYTHONPATH": str(self.folder), "PYTHONUTF8": "1"}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout
