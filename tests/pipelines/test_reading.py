import gzip
import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from browseflow.pipelines import values
from browseflow.pipelines.formats import MAX_LINE_BYTES
from browseflow.pipelines.reading import Table, open_table
from browseflow.schemas.errors import InputError

COLUMNS = {"user_id": values.text, "price": values.number, "click": values.flag}
CLEAN = "user_id,price,click\n007,1.5,0\n9007199254740993,,1\n"
ROWS = {"user_id": ["007", "9007199254740993"], "price": [1.5, None], "click": [False, True]}


def read(source):
    return open_table(source, COLUMNS).read(COLUMNS).to_pydict()


def saved(tmp_path, content, name="log.csv"):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("user_id", "User ID").replace("click", "CLICK"),
        CLEAN.replace(",,", ",NULL,").replace(",0", ",false").replace(",1\n", ",1.0\n"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "Export of Monday, 3 May\n\n" + CLEAN,
        '{"user_id": "007", "price": 1.5, "click": false}\n'
        '{"user_id": 9007199254740993, "click": 1}',
    ],
)
def test_ways_of_saving_a_table_read_alike(tmp_path, content):
    assert read(saved(tmp_path, content)) == ROWS
    assert read(saved(tmp_path, gzip.compress(content.encode()), "log.CSV.gz")) == ROWS


def test_frames_and_parquet_read_alike(tmp_path):
    pq.write_table(pa.table(ROWS), tmp_path / "log.parquet")
    frame = pd.DataFrame(ROWS).astype({"user_id": "category"})
    for source in tmp_path / "log.parquet", pa.table(ROWS), pl.DataFrame(ROWS), frame:
        assert read(source) == ROWS


def test_folders_globs_and_names_that_look_like_globs(tmp_path):
    folder = tmp_path / "it's [1] *"
    saved(folder, CLEAN[: CLEAN.index("9007")], "day=1/a.csv")
    saved(folder, '{"click": 1, "user_id": "9007199254740993", "price": null}', "day=2/[b].jsonl")
    saved(folder, "junk", "__MACOSX/a.csv")
    saved(folder, "junk", "notes.txt")
    assert read(folder) == read(tmp_path / "*" / "day=*") == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "8,2.", "line 4: found 2 fields where the header has 3.*cut off"),
        (CLEAN + "\n8,1;5,1\n", "line 5, column 'price': '1;5' is not a number"),
        (CLEAN + "8,1,2\n", "line 4, column 'click': '2' is not 0/1"),
        ('price,click,user_id\n1,0,"a\n2,1,b\n3,1,c\n', "line 2: a quote is never closed"),
        (CLEAN.replace("price", "cost"), "no column 'price'. It has: 'user_id', 'cost'"),
        (CLEAN.replace("price", "price,price"), "more than one column named 'price'"),
        (CLEAN.replace("007", "é").encode("latin-1"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ('{"user_id": 1}\n{"user_id": 2, "pri', "JSON Lines.*line"),
        (b"PAR1 and no more", "Parquet magic"),
        ("", "is empty"),
        pytest.param("x" * (MAX_LINE_BYTES + 1), "limit of 4 MiB", id="long header"),
        pytest.param(CLEAN + "x" * 3 * MAX_LINE_BYTES, "limit of 4 MiB", id="long row"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=f"(?s)log.csv.*{message}"):
        read(saved(tmp_path, content))


def test_a_cut_off_archive_is_refused(tmp_path):
    packed = gzip.compress((CLEAN + "".join(f"{i},1,0\n" for i in range(5000))).encode())
    with pytest.raises(InputError, match=r"log\.csv\.gz"):
        read(saved(tmp_path, packed[: len(packed) // 2], "log.csv.gz"))


def test_pieces_hold_every_row_once_and_know_their_lines(tmp_path):
    body = "Title\nuser_id,price,click\n" + "".join(f"{i},{i}.5,0\n" for i in range(2000))
    (file,) = open_table(saved(tmp_path, body), COLUMNS).parts
    pieces = file.pieces(3000)
    assert len(pieces) > 4
    assert Table(pieces).read(COLUMNS) == Table([file]).read(COLUMNS)

    for bad in "1500,x,0", "1500,0":
        (file,) = open_table(saved(tmp_path, body.replace("1500,1500.5,0", bad)), COLUMNS).parts
        with pytest.raises(InputError, match="line 1503"):
            Table(file.pieces(3000)).read(COLUMNS)

    (file,) = open_table(saved(tmp_path, body + '"a\nb",1,0\n'), COLUMNS).parts
    assert file.pieces(3000) == [file]


def test_a_column_that_changes_type_after_a_million_rows(tmp_path):
    table = open_table(saved(tmp_path, "id,size\n" + "1,2\n" * 1_100_000 + "x07,2.5\n"))
    assert table.attribute_kind("id") is values.text
    assert table.attribute_kind("size") is values.number
    assert table.read({"id": values.text})["id"][-1].as_py() == "x07"
    with pytest.raises(InputError, match="line 1100002"):
        table.read({"id": values.integer})


@pytest.mark.parametrize("cells", [["1,5", "2,25"], ["1.5", "2", "#DIV/0!"], ["$1.5", "$2.5"]])
def test_spoiled_numbers_do_not_pass_for_categories(tmp_path, cells):
    table = open_table(saved(tmp_path, "id;price\n" + "".join(f"1;{cell}\n" for cell in cells)))
    with pytest.raises(InputError, match="price:category"):
        table.attribute_kind("price")


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from browseflow.pipelines import reading, values
for path in sys.argv[1:]:
    try:
        reading.open_table(path).read({"id": values.text})
    except reading.InputError as error:
        print(error)
"""


def test_an_endless_line_is_refused_under_a_memory_cap(tmp_path):
    endless = gzip.compress(b"x" * (8 << 20)) * 1024  # unpacks to 8 GiB
    starts = {"a.csv.gz": b"id,b\n1,2\n", "b.jsonl.gz": b'{"id": "'}
    paths = [
        saved(tmp_path, gzip.compress(start) + endless, name) for name, start in starts.items()
    ]
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True
    )
    csv_refusal, json_refusal = done.stdout.splitlines()
    assert "limit of 4 MiB" in csv_refusal
    assert "exceeded" in json_refusal
