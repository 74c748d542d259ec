"""The reader of users' tables: CSV, TSV, JSON Lines, Parquet, or a data frame.

table = open_table("samples.csv", expect=["session_id", "depth"])
rows = table.read({"session_id": values.text, "depth": values.integer})
"""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from browseflow.pipelines import values
from browseflow.pipelines.csv_files import open_csv
from browseflow.pipelines.formats import (
    MAX_LINE_BYTES,
    File,
    Frame,
    JsonLinesFile,
    ParquetFile,
    Part,
    json_keys,
    open_stream,
    plain_name,
)
from browseflow.pipelines.paths import find_files
from browseflow.pipelines.values import BadValueError, Kind
from browseflow.schemas.errors import InputError

# A file, a folder, a glob or a list of those; or an Arrow table, or a pandas or Polars frame.
TableSource = Any
# Each column to return: its kind, or the kind with the name that the table has for it.
Columns = Mapping[str, Kind | tuple[str, Kind]]


@dataclass(frozen=True)
class Table:
    """Rows that have not been read yet. Column names match whatever their case and spacing."""

    parts: tuple[Part, ...]

    @property
    def label(self) -> str:
        return self.parts[0].label

    @property
    def columns(self) -> list[str]:
        names = (name.strip() for part in self.parts for name in part.names)
        return list({plain_name(name): name for name in names if name}.values())

    def has(self, name: str) -> bool:
        return plain_name(name) in map(plain_name, self.columns)

    def require(self, *names: str) -> None:
        for part in self.parts:
            for name in names:
                _find(part, name)

    def read(self, columns: Columns) -> pa.Table:
        """All rows of some columns."""
        batches = list(self.batches(columns))
        if batches:
            return pa.concat_tables(batches)
        empty = pa.array([], pa.string())
        return pa.table({name: kind(empty) for name, (_, kind) in _spelled(columns).items()})

    def batches(self, columns: Columns) -> Iterator[pa.Table]:
        """Stream some columns in file order. Rows with none of them filled in are skipped."""
        wanted = _spelled(columns)
        for part in self.parts:
            indices = {name: _find(part, column) for name, (column, _) in wanted.items()}
            distinct = sorted(set(indices.values()))
            first_row = 0
            with _naming(part.label):
                for arrays in part.cells(distinct):
                    cells = dict(zip(distinct, map(_decoded, arrays), strict=True))
                    converted = {}
                    for name, (_, kind) in wanted.items():
                        try:
                            converted[name] = kind(cells[indices[name]])
                        except BadValueError as bad:
                            value = repr(cells[indices[name]][bad.row].as_py())[:80]
                            raise InputError(
                                f"{part.label}, {part.place(first_row + bad.row)}, column "
                                f"{part.names[indices[name]].strip()!r}: {value} {bad.remedy}."
                            ) from None
                    first_row += len(arrays[0])
                    batch = pa.table(converted)
                    if all(array.null_count for array in arrays):
                        batch = batch.filter(reduce(pc.or_, map(pc.is_valid, arrays)))
                    if len(batch):
                        yield batch

    def attribute_kind(self, name: str) -> Kind:
        """`values.number` for a column of floats, else `values.text`. All its rows decide."""
        cells = fractions = numbers = numberlike = 0
        for part in self.parts:
            for batch in Table((part,)).batches({name: _as_is}):
                column = batch[0].combine_chunks()
                if part.typed:
                    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
                        return values.number
                    break
                distinct, counts = pc.value_counts(values.present(column).drop_null()).flatten()
                cells += pc.sum(counts, min_count=0).as_py()
                fractions += _count_like(distinct, counts, r"^[^\pL]*\d([.,]\d|[eE][-+]\d)")
                numbers += _count_like(distinct, counts, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$")
                numberlike += _count_like(distinct, counts, r"^\p{Sc}? ?[-+]?[\d.]")
        if fractions and numbers < cells < 2 * numberlike + 1:
            advice = f"Correct the cell, or declare the attribute as {name}:category."
            try:
                for _ in self.batches({name: values.number}):
                    pass
            except InputError as error:
                raise InputError(f"{error} Other cells there look like numbers. {advice}") from None
        return values.number if fractions and numbers == cells else values.text


def open_table(source: TableSource, expect: Collection[str] = ()) -> Table:
    """Open a table. `expect` holds likely column names, by which a CSV's header is found."""
    if not is_path(source):
        frame = as_arrow(source)
        return Table((Frame("the data frame", tuple(frame.column_names), frame),))
    parts = []
    for path in find_files(source):
        with _naming(str(path)):
            parts.append(open_file(path, expect))
    return Table(tuple(parts))


def open_file(path: Path, expect: Collection[str]) -> File:
    """Find a file's format and columns."""
    label = str(path)
    with open_stream(path) as stream:
        head = stream.read(MAX_LINE_BYTES)
    if head.startswith(b"PAR1"):
        with pq.ParquetFile(path) as file:
            return ParquetFile(
                label, tuple(file.schema_arrow.names), path, range(file.num_row_groups)
            )
    if not head.strip():
        raise InputError(f"{label} is empty.")
    if head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{"):
        return JsonLinesFile(label, json_keys(path), path)
    return open_csv(path, head, expect)


def is_path(source: TableSource) -> bool:
    if isinstance(source, list | tuple):
        return bool(source) and all(map(is_path, source))
    return isinstance(source, str | os.PathLike)


def as_arrow(frame: TableSource) -> pa.Table:
    try:
        return pa.table(frame)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read this {type(frame).__name__} as a table: {error}") from error


def _spelled(columns: Columns) -> dict[str, tuple[str, Kind]]:
    return {name: how if isinstance(how, tuple) else (name, how) for name, how in columns.items()}


def _find(part: Part, name: str) -> int:
    found = [i for i, other in enumerate(part.names) if plain_name(other) == plain_name(name)]
    if len(found) > 1:
        found = [index for index in found if part.names[index] == name] or found
    if len(found) > 1:
        raise InputError(f"{part.label} has more than one column named {name!r}.")
    if not found:
        present = ", ".join(repr(other.strip()[:40]) for other in part.names[:40])
        raise InputError(f"{part.label} has no column {name!r}. It has: {present}.")
    return found[0]


def _decoded(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        return _decoded(cells.dictionary).take(cells.indices)
    is_text = cells.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.null())
    return cells.cast(pa.string()) if is_text else cells


def _as_is(cells: pa.Array) -> pa.Array:
    return cells


def _count_like(distinct: pa.Array, counts: pa.Array, pattern: str) -> int:
    return pc.sum(counts.filter(pc.match_substring_regex(distinct, pattern)), min_count=0).as_py()


@contextmanager
def _naming(label: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        remedy = " Save it as UTF-8." if "UTF8" in str(error) else ""
        raise InputError(f"Cannot read {label}: {str(error).rstrip('.')}.{remedy}") from error
