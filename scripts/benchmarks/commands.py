"""The time and peak memory of each command, on a tiny log and on a large one.

python scripts/benchmarks/commands.py [--visits N]... [--scratch DIR]
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import command

from browseflow.schemas.manifest import Manifest

ITEMS_PER_VISIT = 2.5
ATTRIBUTES = "--item-attribute author --item-attribute tag --item-attribute seconds"
COMMANDS = [
    f"bf-data build custom --raw log.parquet --items items.parquet {ATTRIBUTES} --out dataset",
    "bf-data validate dataset",
    "bf-data show dataset",
    "bf-data audit dataset",
    "bf-data export dataset --out feeds.parquet",
    "bf train dataset --out run --max-epochs 1 --overwrite",
    "bf sample run --out samples.parquet",
    "bf eval run --report report.html",
    "bf eval dataset --samples samples.parquet",
    "bf compare run --a logged --b feeds.parquet --records 20000",
]


def write_log(visits: int) -> None:
    """Short visits, 20 for each user. Every item is shown, and the other rows are long-tailed."""
    rng, count = np.random.default_rng(0), round(visits * ITEMS_PER_VISIT)
    visit = np.repeat(np.arange(visits), rng.geometric(0.2, visits))
    shown = rng.permutation(np.append(np.arange(count), rng.zipf(1.2, len(visit) - count) % count))
    tag = rng.integers(50, size=count)
    day, second = visit // (visits // 20), np.arange(len(visit)) - np.searchsorted(visit, visit)
    log = {
        "user_id": visit % (visits // 20),
        "timestamp": 1_700_000_000 + day * 86_400 + second,
        "item_id": shown,
        "click": rng.random(len(visit)) < tag[shown] / 400,
    }
    items = {"item_id": np.arange(count), "author": rng.integers(count // 3, size=count)}
    items |= {"tag": tag, "seconds": rng.exponential(40, count)}
    for name, columns in ("log", log), ("items", items):
        pq.write_table(pa.table(columns), f"{name}.parquet", 1 << 18)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, action="append", help="default: 500 and 2 million")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the files")
    options = parser.parse_args()
    with TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        for visits in options.visits or (500, 2_000_000):
            (folder := scratch / f"commands-{visits}").mkdir(parents=True, exist_ok=True)
            os.chdir(folder)
            write_log(visits)
            print("| Command | Seconds (CPU) | Peak MB |\n| --- | --- | --- |")
            for line in COMMANDS:
                took = command(*line.split(), worst_exit=int("audit" in line))  # 1: it finds a leak
                times = f"{took.seconds:.1f} ({took.cpu_seconds:.1f})"
                print(f"| `{line}` | {times} | {took.peak_mb:,.0f} |", flush=True)
            manifest = Manifest.read(Path("dataset"))
            print(f"\n{manifest.records} records, {manifest.accounting.counts['items']:,} items\n")


if __name__ == "__main__":
    main()
