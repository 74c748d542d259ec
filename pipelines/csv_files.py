"""CSV and TSV files, with any common separator and a title above the header."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from browseflow.pipelines.formats import MAX_LINE_BYTES, File, compression, open_stream, plain_name
from browseflow.schemas.errors import InputError

HEADER_WITHIN_LINES = 30


@dataclass(frozen=True)
class CsvFile(File):
    separator: str
    header_line: int
    span: range | None = None  # of bytes, from the start of a line

    typed = False

    @property
    def size(self) -> int:
        return super().size if self.span is None else len(self.span)

    def cells(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        ragged: list[pyarrow.csv.InvalidRow] = []

        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            if row.text.strip(self.separator + " \t"):
                ragged.append(row)
            return "error" if ragged else "skip"

        keys = [str(column) for column in range(len(self.names))]
        # A quote left open in the last column swallows the rest of the file without an error.
        types = {keys[-1]: pa.binary()} if self.span is None else {}
        types |= {keys[column]: pa.string() for column in columns}
        rows, last_cell = 0, pa.scalar(b"")
        try:
            with self._stream() as stream:
                for batch in pyarrow.csv.open_csv(
                    stream,
                    pyarrow.csv.ReadOptions(
                        use_threads=False,
                        block_size=MAX_LINE_BYTES,
                        column_names=keys,
                        skip_rows=0 if self._start else self.header_line,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self.separator,
                        quote_char=self.span is None and '"',  # a piece has no quotes
                        newlines_in_values=self.span is None,
                        ignore_empty_lines=False,  # so that rows count lines
                        invalid_row_handler=skip_if_blank,
                    ),
                    pyarrow.csv.ConvertOptions(
                        include_columns=list(types),
                        column_types=types,
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                ):
                    if len(batch) and self.span is None:
                        rows, last_cell = rows + len(batch), batch[keys[-1]][-1].cast(pa.binary())
                    yield [batch[keys[column]] for column in columns]
            if b"\n" in (cell := last_cell.as_py() or b"") and self.separator.encode() in cell:
                raise InputError(f"{self.label}, {self.place(rows - 1)}: a quote is never closed.")
        except pa.ArrowInvalid as error:
            if ragged:
                row = ragged[0]
                raise InputError(
                    f"{self.label}, line {self._lines_before() + row.number}: found "
                    f"{row.actual_columns} fields where the header has {row.expected_columns}: "
                    f"{row.text[:80]!r}. Was the file cut off, or is a quote missing?"
                ) from error
            if "straddl" in str(error):
                raise _too_long(self.label) from error
            if "Empty CSV" not in str(error) and "skip initial" not in str(error):  # header only
                raise

    def place(self, row: int) -> str:
        return f"line {(self._lines_before() or self.header_line) + row + 1}"

    def pieces(self, size: int) -> Sequence[File]:
        if self.size < 2 * size or compression(self.path):
            return [self]
        cuts = [0]
        with self.path.open("rb") as file:
            while block := file.read(min(size, MAX_LINE_BYTES)):
                if b'"' in block:  # a line break may then lie inside a cell
                    return [self]
                if file.tell() - cuts[-1] >= size and b"\n" in block:
                    cuts.append(file.tell() - len(block) + block.rindex(b"\n") + 1)
        spans = pairwise(sorted({*cuts, self.size}))
        return [replace(self, span=range(start, stop)) for start, stop in spans]

    @property
    def _start(self) -> int:
        return self.span.start if self.span else 0

    def _stream(self) -> pa.NativeFile:
        if self.span is None:
            return open_stream(self.path)
        return pa.OSFile(str(self.path)).get_stream(self.span.start, len(self.span))

    def _lines_before(self) -> int:
        with self.path.open("rb") as file:
            sizes = (min(1 << 24, self._start - at) for at in range(0, self._start, 1 << 24))
            return sum(file.read(size).count(b"\n") for size in sizes)


def open_csv(path: Path, head: bytes, expect: Collection[str]) -> CsvFile:
    """The header is the line of `head` that holds most of the names expected."""
    label = str(path)
    lines = re.split(rb"\r\n?|\n", head, maxsplit=HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
    if len(lines[0]) == MAX_LINE_BYTES:
        raise _too_long(label)
    if b"\0" in lines[0] or head.startswith((b"PK\3\4", b"[")):
        raise InputError(f"{label} is not UTF-8 CSV, TSV or JSON Lines, nor Parquet.")
    expected = set(map(plain_name, expect))
    headers = [
        CsvFile(label, _split(line, separator), path, separator, number)
        for number, line in enumerate(lines, 1)
        for separator in ",\t;|"
    ]
    best = max(headers, key=lambda file: len(expected.intersection(map(plain_name, file.names))))
    if expected.isdisjoint(map(plain_name, best.names)):
        return max(headers[:4], key=lambda file: len(file.names))
    return best


def _split(line: bytes, separator: str) -> tuple[str, ...]:
    text = line[: csv.field_size_limit()].decode("utf-8-sig", "replace").replace("\0", "")
    return tuple(next(csv.reader([text], delimiter=separator), ()))


def _too_long(label: str) -> InputError:
    return InputError(
        f"{label} has a line over the limit of {MAX_LINE_BYTES >> 20} MiB. Is a quote left open?"
    )
