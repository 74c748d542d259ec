"""DuckDB, set up so that the machine's time zone and network play no part."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from browseflow.schemas.errors import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(**settings: str) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


@contextmanager
def spilling(memory: int, folder: Path) -> Iterator["DuckDBPyConnection"]:
    """A database that keeps within `memory` bytes by writing to `folder`."""
    import duckdb

    try:
        with connect(memory_limit=f"{memory}B", temp_directory=str(folder)) as connection:
            yield connection
    except duckdb.OutOfMemoryException as error:
        raise InputError(
            "The build ran out of memory or disk space. Try a larger --memory."
        ) from error
    except duckdb.IOException as error:
        raise OSError(str(error)) from error


def query(sql: str, **tables: pa.Table) -> pa.Table:
    """Run a query over Arrow tables, which it knows by their keywords."""
    with _in_memory().cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(sql).to_arrow_table()


@cache
def _in_memory() -> "DuckDBPyConnection":
    return connect(temp_directory="")
