"""Writing a samples file or a feeds file, in the format that its name says."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from browseflow.pipelines.atomic import beside
from browseflow.pipelines.reading import open_table
from browseflow.pipelines.sql import connect
from browseflow.schemas.errors import InputError

TEXT_FORMATS = {
    ".jsonl": "FORMAT json",
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
}
FORMULA = r"^([=@\t\r]|[-+].*[^\d.])"


def write_table(parts: Iterable[pa.Table], path: Path) -> int:
    """Write the file whole or not at all, and return its number of rows.

    An existing file is replaced only if it has the same columns.
    """
    import duckdb

    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in TEXT_FORMATS and path.suffix.lower() != ".parquet":
        raise InputError(f"Name {path} with .parquet, .jsonl, .csv or .tsv, to say its format.")
    first = next(parts := iter(parts))
    if path.exists() and _columns(path, first.column_names) != first.column_names:
        raise InputError(f"{path} exists and holds something else. Choose another --out.")
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet, text = (beside(path, f"{os.getpid()}{end}") for end in (".parquet", ".text"))
    try:
        with pq.ParquetWriter(parquet, first.schema) as writer:
            for part in chain([first], parts):
                if suffix in (".csv", ".tsv"):
                    _refuse_formulas(part, path)
                writer.write_table(part)
        with pq.ParquetFile(parquet) as file:
            count = file.metadata.num_rows
            if suffix in TEXT_FORMATS:
                packing = "gzip" if path.suffix.lower() == ".gz" else "none"
                how = f"{TEXT_FORMATS[suffix]}, COMPRESSION {packing}"
                with connect() as database:
                    batches = file.iter_batches()
                    database.register(
                        "rows", pa.RecordBatchReader.from_batches(file.schema_arrow, batches)
                    )
                    database.execute(f'COPY "rows" TO $path ({how})', {"path": str(text)})
        (text if suffix in TEXT_FORMATS else parquet).replace(path)
    except duckdb.IOException as error:
        raise InputError(f"Cannot write {path}: {error}") from error
    finally:
        parquet.unlink(missing_ok=True)
        text.unlink(missing_ok=True)
    return count


def _columns(path: Path, expected: list[str]) -> list[str]:
    try:
        return open_table(path, expected).columns if path.is_file() else []
    except InputError:
        return []


def _refuse_formulas(table: pa.Table, path: Path) -> None:
    """Escaping would change an id, and a spreadsheet would run it unescaped."""
    texts = (column for column in table.columns if pa.types.is_string(column.type))
    for cells in (pa.array(table.column_names), *texts):
        if len(risky := cells.filter(pc.match_substring_regex(cells, FORMULA))):
            raise InputError(
                f"A spreadsheet would take {risky[0].as_py()!r} in {path} for a formula. "
                "Write .parquet or .jsonl instead."
            )
