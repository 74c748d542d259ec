from datetime import UTC, datetime

import pyarrow as pa
import pytest

from browseflow.pipelines import times, values
from browseflow.pipelines.values import BadValueError

MOMENT = datetime(2024, 1, 31, 10, 0, 0, 250_000, UTC)
MS = 1_706_695_200_250
SPELLINGS = [
    *("2024-01-31T10:00:00.25Z", "2024-01-31 10:00:00.250", "2024-01-31T12:00:00.2509+02:00"),
    *("2024/01/31 10:00:00.25", "1706695200.25", f"{MS}", f"{MS}000", f" {MS}000000"),
]


@pytest.mark.parametrize(
    "cells", [SPELLINGS, *([each] for each in SPELLINGS), [MOMENT], [MS], [MS / 1000]]
)
def test_spellings_of_one_time(cells):
    assert times.time(pa.array([*cells, None])).to_pylist() == [MS] * len(cells) + [None]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (times.time, ["2024-01-31", "01/02/2024"]),
        (times.time, ["2024-01-31", "2024-13-45"]),
        (times.time, [None, "45304.41"]),
        (times.time, [None, 20240131]),
        (values.text, [1.0, 2.0**53 + 2]),
        (values.number, ["1", "inf"]),
        (values.integer, ["1.0", "1.5"]),
        (values.code, ["1", "581,738"]),
        (values.flag, ["yes", "maybe"]),
        (values.integer_list, ["[1]", "[1, null]"]),
        (values.integer_list, ["[]", "1 2"]),
    ],
)
def test_a_bad_or_ambiguous_cell_is_found(kind, cells):
    with pytest.raises(BadValueError) as caught:
        kind(pa.array(cells))
    assert caught.value.row == 1


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        (values.text, ["007", "NULL", "NA", "cafe\u0301"], ["007", None, "NA", "caf\u00e9"]),
        (values.text, [7.0, float("nan"), 1e15], ["7", None, "1000000000000000"]),
        (values.code, ["720.0", "007", "u1", "NULL"], ["720", "007", "u1", None]),
        (values.flag, ["TRUE", "no", "1.0", None], [True, False, True, False]),
        (values.number, pa.array([0.1], pa.float32()), [0.1]),
        (values.integer_list, ["[2, 1]", "[]", None], [[2, 1], [], None]),
    ],
)
def test_kinds(kind, cells, expected):
    assert kind(pa.array(cells)).to_pylist() == expected
