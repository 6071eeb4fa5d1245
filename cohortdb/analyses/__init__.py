"""The analyses. Each module or package here is one, and needs no other registration.

Its name is that of its command, its `CohortDB` method and its table in a study file. Its docstring is the command's
help. It defines one subclass of `fitting.analysis.Analysis`.
"""

import ast
import importlib
import importlib.util
import pkgutil
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cohortdb.fitting.analysis import AnyAnalysis


@cache
def names() -> list[str]:
    """List the analyses, without importing them."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def help_text(name: str) -> str:
    """Give an analysis's docstring, without importing it and so SciPy."""
    spec = importlib.util.find_spec(f"{__name__}.{name}")
    assert spec
    assert spec.origin
    return ast.get_docstring(ast.parse(Path(spec.origin).read_text(encoding="utf-8"))) or ""


def load(name: str) -> type["AnyAnalysis"]:
    """Import an analysis, and give its class."""
    from cohortdb.fitting.analysis import Analysis

    module = importlib.import_module(f"{__name__}.{name}")
    (analysis,) = (own for own in Analysis.__subclasses__() if own.__module__ == module.__name__)
    return analysis


def load_all() -> dict[str, type["AnyAnalysis"]]:
    """Give every analysis by its name, first those that are always run."""
    analyses = {name: load(name) for name in names()}
    return dict(sorted(analyses.items(), key=lambda named: not named[1].is_always_run))
