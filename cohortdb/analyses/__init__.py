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
    """Give an analysis's docstring, without importing it, since that would load SciPy."""
    spec = importlib.util.find_spec(f"{__name__}.{name}")
    assert spec
    assert spec.origin
    return ast.get_docstring(ast.parse(Path(spec.origin).read_text(encoding="utf-8"))) or ""


def load(name: str) -> type["AnyAnalysis"]:
    """Import an analysis, and give its class."""
    from cohortdb.fitting.analysis import Analysis

    module = importlib.import_module(f"{__name__}.{name}")
    (analysis,) = (subclass for subclass in Analysis.__subclasses__() if subclass.__module__ == module.__name__)
    return analysis


def load_all() -> dict[str, type["AnyAnalysis"]]:
    """Give every analysis by its name. Those that are always run come first."""
    always_run = [name for name in names() if load(name).is_always_run]
    on_request = [name for name in names() if name not in always_run]
    return {name: load(name) for name in always_run + on_request}
