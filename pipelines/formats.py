"""Parts of a table: a file, a byte range of one, or a data frame. Each streams raw cells."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from browseflow.pipelines.sql import connect
from browseflow.schemas.errors import InputError

MAX_LINE_BYTES = 4 << 20
BATCH_ROWS = 1 << 16


def plain_name(name: str) -> str:
    """Column names match whatever their case and spacing: `User ID` is `user_id`."""
    return re.sub(r"\s+", "_", name.strip()).casefold()


@dataclass(frozen=True)
class Part:
    label: str  # what messages call it
    names: tuple[str, ...]

    typed = True  # whether cells have types of their own, or are all text

    def cells(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        raise NotImplementedError

    def place(self, row: int) -> str:
        return f"row {row + 1:,}"


@dataclass(frozen=True)
class Frame(Part):
    table: pa.Table

    def cells(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        for batch in self.table.select(columns).to_batches(BATCH_ROWS):
            yield batch.columns


@dataclass(frozen=True)
class File(Part):
    path: Path

    @property
    def size(self) -> int:
        """Roughly the bytes that its rows would take as CSV."""
        return self.path.stat().st_size * (6 if compression(self.path) else 1)

    def pieces(self, size: int) -> Sequence["File"]:
        """Parts of about `size` bytes that can be read side by side."""
        return [self]


@dataclass(frozen=True)
class ParquetFile(File):
    groups: range

    @property
    def size(self) -> int:
        return 40 * self._rows(self.groups)

    def cells(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        names = [self.names[column] for column in columns]
        with pq.ParquetFile(self.path, pre_buffer=False, buffer_size=1 << 20) as file:
            for batch in file.iter_batches(BATCH_ROWS, self.groups, names):
                yield batch.select(names).columns

    def place(self, row: int) -> str:
        return super().place(row + self._rows(range(self.groups.start)))

    def pieces(self, size: int) -> Sequence[File]:
        step = max(1, len(self.groups) * size // max(self.size, 1))
        starts = range(0, len(self.groups), step)
        return [replace(self, groups=self.groups[start : start + step]) for start in starts]

    def _rows(self, groups: range) -> int:
        metadata = pq.read_metadata(self.path)
        return sum(metadata.row_group(group).num_rows for group in groups)


@dataclass(frozen=True)
class JsonLinesFile(File):
    typed = False

    def cells(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        types = {self.names[column]: "VARCHAR" for column in columns}
        for batch in _scan_json(self.path, "SELECT * FROM read_ndjson({}, columns = ?)", types):
            yield batch.columns


def json_keys(path: Path) -> tuple[str, ...]:
    """Of every line, since one such as `click_time` may first appear late."""
    found = _scan_json(path, "SELECT DISTINCT unnest(json_keys(json)) FROM read_ndjson_objects({})")
    return tuple(sorted(key for batch in found for key in batch[0].to_pylist()))


def compression(path: Path) -> str | None:
    return "gzip" if path.suffix.lower() == ".gz" else None


def open_stream(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression(path))


def _scan_json(path: Path, sql: str, *parameters: object) -> Iterator[pa.RecordBatch]:
    import duckdb

    file = f"?, compression = ?, hive_partitioning = false, maximum_object_size = {MAX_LINE_BYTES}"
    arguments = [glob.escape(str(path.absolute())), compression(path) or "none", *parameters]
    try:
        with connect(temp_directory="", threads="1") as connection:
            yield from connection.sql(sql.format(file), params=arguments).to_arrow_reader(
                BATCH_ROWS
            )
    except (duckdb.Error, OSError) as error:
        raise InputError(
            f"Cannot read {path} as JSON Lines: {str(error).splitlines()[0]}"
        ) from None
