"""The views that rules look at, as SQLAlchemy tables, and the SQL text of an expression on them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import SQLCompiler

from cohortdb.file_kinds import MeasuredFrom
from cohortdb.store.views import fixed_views

Condition = sa.ColumnElement[Any]
"""True for a candidate who passes, false for one who fails, and NULL where that is unknown."""


def _columns_of(view: str) -> Any:
    return sa.table(view, *map(sa.column, fixed_views()[view].columns)).c


tumour = _columns_of("structure_metrics")
"""The columns of a patient's tumour, such as `tumour.volume_cm3`. All are NULL for a patient without one."""

IS_FROM_TABLE = tumour.measured_from == MeasuredFrom.TABLE.value


def choice(fact: str) -> Condition:
    """Give a fact about how the tumour was chosen, such as `has_gone`. It is NULL for a patient without a GTV."""
    return sa.literal_column(f"lesion_choice.{fact}", sa.Boolean)


case = _columns_of("registry_cases")
"""The columns of a registry case, such as `case.sex`."""


class _Compiler(SQLCompiler):
    def render_literal_value(self, value: Any, type_: Any) -> str:
        # With an exponent, DuckDB reads a number as the very same double. Without one, it reads a decimal.
        if isinstance(value, float):
            return f"{value:.17e}"
        return str(super().render_literal_value(value, type_))


class _Dialect(DefaultDialect):
    statement_compiler = _Compiler
    supports_native_boolean = True


_DIALECT = _Dialect(paramstyle="qmark")


def as_sql(expression: sa.ColumnElement[Any]) -> str:
    """Write an expression as SQL with its values in place, since a view takes no parameters."""
    return f"({expression.compile(dialect=_DIALECT, compile_kwargs={'literal_binds': True})})"
