"""The kinds of value that a column can hold. Each turns cells, typed or text, into one type."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from browseflow.pipelines.sql import query

Kind = Callable[[pa.Array], pa.Array]

NO_TEXT = pa.array(["", "NULL", "null", "\\N"])
NO_NUMBER = pa.array(["na", "n/a", "nan", "nat", "none"])
FLAG_WORDS = pa.array(["false", "true", "f", "t", "no", "yes"])
EXACT_FLOATS = 2**53


class BadValueError(Exception):
    """A cell that is not of its column's kind. The reader adds the file, line and column."""

    def __init__(self, row: int, remedy: str) -> None:
        super().__init__(row, remedy)
        self.row, self.remedy = row, remedy


def refuse(bad: pa.Array | np.ndarray, remedy: str) -> None:
    row = pc.index(pa.array(bad), True).as_py()
    if row >= 0:
        raise BadValueError(row, remedy)


def text(cells: pa.Array) -> pa.Array:
    """An id or a category, as the log spells it: `007` is not `7`."""
    if pa.types.is_floating(cells.type):
        cells = number(cells)
        refuse(
            pc.greater(pc.abs(cells), float(EXACT_FLOATS)),
            "is a float too large to be an exact id. Store the column as text or integers",
        )
        whole = pc.equal(cells, pc.floor(cells))
        digits = cells.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(whole, digits, cells.cast(pa.string()))
    if not pa.types.is_string(cells.type):
        return _cast(cells, pa.string(), "is not a single value. Write one row for each item")
    if all_digits(cells):
        return cells
    cells = pc.ascii_trim_whitespace(cells)
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = query("SELECT nfc_normalize(cell) FROM cells", cells=_table(cells))[0]
        cells = pc.utf8_trim_whitespace(cells.combine_chunks())
    return without(cells, pc.is_in(cells, NO_TEXT))


def number(cells: pa.Array) -> pa.Array:
    """A finite float64."""
    numbers = numeric(cells, "is not a number. Write it like 1234.5")
    numbers = numbers.cast(pa.float64(), safe=False)
    refuse(pc.is_inf(numbers), "is not a finite number")
    return pc.add(numbers, 0.0)  # -0.0 becomes 0.0


def integer(cells: pa.Array) -> pa.Array:
    """An int64, also when written `12.0`."""
    remedy = "is not a whole number"
    return _cast(numeric(cells, remedy), pa.int64(), remedy)


def code(cells: pa.Array) -> pa.Array:
    """Text from a source that numbers its ids and categories, where `720.0` means `720`."""
    if all_digits(cells):
        return cells
    cells = text(cells)
    is_number = pc.match_substring_regex(cells, r"^[-+]?\pN[\pN\pZ.,eE+]*$")
    respelled = integer(without(cells, pc.or_(pc.ascii_is_decimal(cells), pc.invert(is_number))))
    return pc.coalesce(respelled.cast(pa.string()), cells)


def flag(cells: pa.Array) -> pa.Array:
    """0/1 or true/false. An empty cell is false."""
    remedy = "is not 0/1 or true/false"
    with suppress(pa.ArrowInvalid):
        if pa.types.is_boolean(cells.type) or pa.types.is_string(cells.type):
            return cells.cast(pa.bool_()).fill_null(False)
    if pa.types.is_string(cells.type):
        word = pc.index_in(pc.ascii_lower(text(cells)), FLAG_WORDS)
        cells = pc.coalesce(pc.bit_wise_and(word, 1).cast(pa.string()), cells)
    numbers = numeric(cells, remedy).fill_null(0).to_numpy()
    refuse((numbers != 0) & (numbers != 1), remedy)
    return pa.array(numbers == 1)


def integer_list(cells: pa.Array) -> pa.Array:
    """A list<int64>, from a list or from JSON text such as `[1, 4]`."""
    remedy = "is not a list of whole numbers, like [1, 4]"
    if pa.types.is_string(cells.type):
        cells = text(cells)
        parsed = query("SELECT TRY_CAST(cell AS DOUBLE[]) FROM cells", cells=_table(cells))
        lists = parsed[0].combine_chunks()
        refuse(pc.and_(lists.is_null(), cells.is_valid()), remedy)
        cells = lists
    lists = _cast(cells, pa.list_(pa.int64()), remedy)
    holes = pc.list_parent_indices(lists).filter(lists.flatten().is_null())
    if len(holes):
        raise BadValueError(holes[0].as_py(), remedy)
    return lists


def numeric(cells: pa.Array, remedy: str) -> pa.Array:
    """int64 where that is exact, else float64 with NaN as null."""
    if pa.types.is_string(cells.type) or pa.types.is_integer(cells.type):
        with suppress(pa.ArrowInvalid):
            cells[:100].cast(pa.int64())  # a failing cast is slow, so fail on few cells
            return cells.cast(pa.int64())
    if pa.types.is_string(cells.type):
        cells = present(cells)
    elif pa.types.is_float32(cells.type) or pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # so that 0.1 stays 0.1, as in a CSV file
    numbers = _cast(cells, pa.float64(), remedy)
    return without(numbers, pc.is_nan(numbers))


def _cast(cells: pa.Array, target: pa.DataType, remedy: str) -> pa.Array:
    try:
        return cells.cast(target)
    except pa.ArrowException:
        start, stop = 0, len(cells)
        while stop - start > 1:  # Arrow does not say which cell failed
            middle = (start + stop) // 2
            try:
                cells[start:middle].cast(target)
                start = middle
            except pa.ArrowException:
                stop = middle
        raise BadValueError(start, remedy) from None


def all_digits(cells: pa.Array) -> bool:
    """The common case, which needs no cleaning."""
    return pa.types.is_string(cells.type) and not pc.ascii_is_decimal(cells).false_count


def present(cells: pa.Array) -> pa.Array:
    cells = text(cells)
    return without(cells, pc.is_in(pc.ascii_lower(cells), NO_NUMBER))


def without(cells: pa.Array, missing: pa.Array) -> pa.Array:
    return pc.if_else(missing, None, cells) if missing.true_count else cells


def _table(cells: pa.Array) -> pa.Table:
    return pa.table({"cell": cells})
