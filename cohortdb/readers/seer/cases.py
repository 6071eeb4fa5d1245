"""Reading a layout's text into columns of codes. Each distinct label is read once, however many rows have it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cohortdb.errors import InputError
from cohortdb.readers import values
from cohortdb.readers.seer import fields, totals
from cohortdb.readers.seer.layout import Layout
from cohortdb.readers.tables import Chunk

Mask = NDArray[np.bool_] | np.bool_
"""A value for each row, or one for all."""

UNREADABLE_SHARE = 0.01
UNREADABLE_LINES = 3
"""With more unreadable lines than both of these, the fault is in the export and leaving them out would bias it."""

_TYPES = {"sex": pa.string(), "site_group": pa.string(), "n_cases": pa.int64()}
_COLUMNS = list(dict.fromkeys(output for each in fields.FIELDS for output in each.outputs))


@dataclass
class Account:
    """What became of the lines: those read equal those kept plus those left out."""

    n_kept: int = 0
    left_out: Counter[str] = field(default_factory=Counter)
    unreadable: list[tuple[int, str]] = field(default_factory=list)
    """Line numbers with the cause, never the content."""
    notes: list[str] = field(default_factory=list)

    @property
    def n_read(self) -> int:
        return self.n_kept + self.left_out.total() + len(self.unreadable)

    def unreadable_text(self) -> str:
        listed = "; ".join(f"line {line} {cause}" for line, cause in sorted(self.unreadable)[:5])
        return listed + (f"; and {len(self.unreadable) - 5:,} more" if len(self.unreadable) > 5 else "")

    def check(self, *, tolerant: bool) -> None:
        if len(self.unreadable) > tolerant * max(UNREADABLE_LINES, UNREADABLE_SHARE * self.n_read):
            raise InputError(
                f"{self.unreadable_text()}. Export it again with SEER's own labels, and with quotes around "
                "fields that hold the separator"
            )


def read_cases(layout: Layout, account: Account) -> Iterator[tuple[pa.Table, float]]:
    """Tables that all have every column, each with the share of the file read so far."""
    variables = layout.variables()
    filled = {each.outputs[0] for each in variables.values()}
    if "size_to" in filled and not {"size_from", "n_cases"} <= filled:
        raise InputError("a table of size bins needs the columns from_mm, to_mm and count")
    if "n_cases" in filled:
        chunk = totals.without_totals(layout, variables, account.left_out)
        yield _decode(chunk, layout, variables, None, account), 1.0
        account.check(tolerant=False)  # one lost cell is many lost cases
    else:
        patient = values.position_of(layout.names, fields.PATIENT_NAMES)
        for chunk in layout.chunks([*variables, *([] if patient is None else [patient])]):
            cases = _decode(chunk, layout, variables, None if patient is None else chunk.columns[-1], account)
            account.check(tolerant=True)
            yield cases, chunk.share_read
    if not account.n_kept:
        account.check(tolerant=False)
        raise InputError("it has no cases")


def _decode(
    chunk: Chunk, layout: Layout, variables: Mapping[int, fields.Field], patients: pa.Array | None, account: Account
) -> pa.Table:
    n = len(chunk.lines)
    columns = {name: pa.nulls(n, _TYPES.get(name, pa.int16())) for name in _COLUMNS}
    is_filled, is_bad = np.zeros(n, dtype=bool), np.zeros(n, dtype=bool)
    account.unreadable += [(line, "has the wrong number of columns") for line in chunk.unreadable]
    for (position, variable), texts in zip(variables.items(), chunk.columns, strict=False):
        decoded, has_text, fails = _read_column(variable, texts)
        cause = f"has a value in '{layout.names[position]}' that is not one of its labels or whole numbers"
        account.unreadable += [(line, cause) for line in chunk.lines[fails & ~is_bad].tolist()]
        is_filled, is_bad = is_filled | has_text, is_bad | fails
        earlier = columns[variable.outputs[0]]
        for name, column in zip(variable.outputs, decoded, strict=True):
            is_first = columns[name].null_count == n
            columns[name] = (
                column
                if is_first
                else pc.if_else(pc.is_null(earlier), pc.coalesce(columns[name], column), columns[name])
            )
    columns["patient_id"] = pa.nulls(n, pa.string()) if patients is None else patients
    keep = is_filled & ~is_bad
    account.left_out["empty or a remark"] += chunk.n_remarks + int((~is_filled).sum())
    account.n_kept += int(keep.sum())
    return pa.table(columns) if keep.all() else pa.table(columns).filter(keep)


def _read_column(variable: fields.Field, texts: pa.Array) -> tuple[list[pa.Array], Mask, Mask]:
    """The variable's outputs, and which rows have any text, and which have text that cannot be read."""
    encoded = texts.dictionary_encode()
    read = [_read_label(variable, label) for label in encoded.dictionary.to_pylist()]
    outputs = [
        pa.array([row[index] for row, _, _ in read], _TYPES.get(name, pa.int16())).take(encoded.indices)
        for index, name in enumerate(variable.outputs)
    ]
    has_text, fails = (np.array([each[index] for each in read], dtype=bool) for index in (1, 2))
    indices = np.asarray(encoded.indices)
    return outputs, has_text.all() or has_text[indices], fails.any() and fails[indices]


@lru_cache(maxsize=100_000)
def _read_label(variable: fields.Field, text: str) -> tuple[tuple[int | str | None, ...], bool, bool]:
    label = values.clean(text)
    try:
        return variable.read("" if fields.is_total(label) else label), label not in ("", "-"), False
    except ValueError:
        return variable.read(""), True, True
