"""Columns of times: ISO text, or Unix times in any unit. A time without a zone is in UTC."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines.sql import query
from browseflow.pipelines.values import all_digits, numeric, present, refuse, without

YEAR_2100 = 4_102_444_800_000
NOT_A_TIME = "is not a time. Write times like 2024-01-31T10:00:00, or as Unix seconds"


def time(cells: pa.Array) -> pa.Array:
    """Unix milliseconds, as int64."""
    return _dates_or(_unix, cells)


def moment(cells: pa.Array) -> pa.Array:
    """A time or any number, as a float64 of which only the order counts."""
    return _dates_or(_finite, cells).cast(pa.float64(), safe=False)


def plausible(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """Unix milliseconds, with those outside 1970 to 2099 taken as corrupt and made null."""
    corrupt = pc.or_(pc.less(times, 0), pc.greater_equal(times, YEAR_2100))
    return pc.if_else(corrupt, None, times) if pc.any(corrupt).as_py() else times


def _dates_or(read_numbers: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return cells.cast(pa.timestamp("ms", "UTC"), safe=False).cast(pa.int64())
    if not pa.types.is_string(cells.type) or all_digits(cells):
        return read_numbers(cells)
    cells = present(cells)
    is_date = pc.match_substring_regex(cells, r"^\d{4}[-/]")  # year first, so never ambiguous
    numbers = read_numbers(without(cells, is_date))
    dates = _dates(without(cells, pc.invert(is_date)))
    return pc.coalesce(dates.cast(numbers.type, safe=False), numbers)


def _dates(cells: pa.Array) -> pa.Array:
    for zone in "UTC", None:  # Arrow is quicker, but reads only strict ISO with one kind of zone
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.timestamp("us", zone))
            return time(cells.cast(pa.timestamp("us", zone)))
    sql = "SELECT epoch_ms(date_trunc('millisecond', TRY_CAST(cell AS TIMESTAMPTZ))) FROM cells"
    parsed = query(sql, cells=pa.table({"cell": cells}))[0].combine_chunks()
    refuse(pc.and_(parsed.is_null(), cells.is_valid()), NOT_A_TIME)
    return parsed


def _finite(cells: pa.Array) -> pa.Array:
    numbers = numeric(cells, NOT_A_TIME)
    refuse(pc.is_inf(numbers), NOT_A_TIME)
    return numbers


def _unix(cells: pa.Array) -> pa.Array:
    numbers = _finite(cells)
    if _look_like_dates(numbers.drop_null().to_numpy()):
        refuse(
            numbers.is_valid(),
            "looks like a spreadsheet or YYYYMMDD date, not a Unix time. "
            "Write times like 2024-01-31T10:00:00",
        )
    values = numbers.fill_null(0).to_numpy()
    # Seconds pass 1e11 in the year 5138, and milliseconds passed it in 1973.
    size, is_float = np.abs(values), values.dtype.kind == "f"
    divide = np.divide if is_float else np.floor_divide
    millis = np.where(size < 1e11, values * 1000, values)
    for smallest, per_milli in (1e14, 1000), (1e17, 1_000_000):
        if size.max(initial=0) >= smallest:
            millis = np.where(size >= smallest, divide(values, per_milli), millis)
    if is_float:
        millis = np.floor(np.clip(millis, -1e17, 1e17) + 1e-3).astype(np.int64)
    return without(pa.array(millis), numbers.is_null())


def _look_like_dates(values: np.ndarray) -> bool:
    if not len(values):
        return False
    low, high = values.min(), values.max()
    if low >= 36526 and high < 55000:  # a spreadsheet's days, 2000 to 2050
        return True
    return low >= 20000101 and high <= 20501231 and bool(np.all(values % 10000 <= 1231))
