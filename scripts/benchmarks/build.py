"""`bf-data build kuairand` on 10M rows, beside pandas, Polars and itself with one heavy user."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import duckdb
import pyarrow.csv
from harness import Measured, Row, command

from browseflow.schemas.manifest import Manifest
from browseflow.synthetic import write_log

VISITS = 123_000  # about 10M rows
HEAVY_USER_ROWS = 250_000

# A hash of each table, without the filler, which the rivals choose more simply.
ANSWER = """
SELECT
    (SELECT sum(hash(parse_filename(filename)[:4], session_id, user_id, timestamp, page, profile,
                     history_items, history_depths, history_clicks, feed[:depth], len(feed), depth,
                     continues, click_ranks, click_positions, click_events))
     FROM read_parquet($out || '/sessions/*', filename = true)),
    (SELECT sum(hash(session_id, slots)) FROM read_parquet($out || '/slots/*')),
    (SELECT sum(hash(item_index::INT, item_id, author_id, video_type, upload_type, video_duration,
                     music_type, tag))
     FROM read_parquet($out || '/items/*'))
"""


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    raw, out = generated(scratch, scale), scratch / "built"
    ours, count = timed_build(raw, out)
    work, expected = f"Build KuaiRand, {count:,} rows", _answer(out)
    for rival, target in ("pandas", 4), ("Polars", 1):
        script = Path(__file__).with_name(f"build_{rival.lower()}.py")
        theirs = command("python", script, raw, scratch / rival)
        yield Row(work, rival, ours, theirs, target, _answer(scratch / rival) == expected)

    heavy = timed_build(_with_heavy_user(raw, scratch / "kuairand-heavy"), out)
    yield per_row(f"The same, plus one user with {heavy[1] - count:,} rows", heavy, (ours, count))


def generated(scratch: Path, scale: float) -> Path:
    raw = scratch / f"kuairand-{round(VISITS * scale)}"
    if not raw.exists():
        write_log("kuairand", round(VISITS * scale), raw)
    # The first build after installing compiles its kernels, which is not to be timed.
    command("bf-data", "build", "kuairand", "--synthetic", 100, "--out", scratch / "built")
    return raw


def timed_build(raw: Path, out: Path) -> tuple[Measured, int]:
    measured = command("bf-data", "build", "kuairand", "--raw", raw, "--out", out)
    return measured, Manifest.read(out).accounting.rows_read


def per_row(work: str, harder: tuple[Measured, int], plain: tuple[Measured, int]) -> Row:
    """A harder build beside the plain one, whose times are scaled to as many rows."""
    (ours, count), (base, base_count) = harder, plain
    times = count / base_count
    scaled = replace(base, seconds=base.seconds * times, cpu_seconds=base.cpu_seconds * times)
    return Row(work, f"Itself at {base_count:,} rows, per row", ours, scaled, 1 / 1.3, None)


def _answer(out: Path) -> object:
    return duckdb.execute(ANSWER, {"out": str(out)}).fetchall()


def _with_heavy_user(raw: Path, copy: Path) -> Path:
    """The log, and its first rows once more as those of a single new user."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(raw, copy, copy_function=os.link)
    (log,) = copy.glob("data/log_*")
    head = next(pyarrow.csv.open_csv(log, pyarrow.csv.ReadOptions(block_size=32 << 20)))
    head = head.slice(0, HEAVY_USER_ROWS)
    head = head.set_column(0, "user_id", pyarrow.repeat(-1, len(head)))
    pyarrow.csv.write_csv(head, log.with_name("log_random_4_22_to_5_08_1k.csv"))
    return copy
