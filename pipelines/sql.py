"""DuckDB, set up so that the machine's time zone and network play no part."""

from functools import cache
from typing import TYPE_CHECKING

import pyarrow as pa

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect(**settings: str) -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False, **settings})
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def query(sql: str, **tables: pa.Table) -> pa.Table:
    """Run a query over Arrow tables, which it knows by their keywords."""
    with _in_memory().cursor() as cursor:
        for name, table in tables.items():
            cursor.register(name, table)
        return cursor.sql(sql).to_arrow_table()


@cache
def _in_memory() -> "DuckDBPyConnection":
    return connect(temp_directory="")
