"""`bf-data build kuairand` on 100M rows, beside itself on 10M. The log takes 7 GB of disk."""

from collections.abc import Iterator
from pathlib import Path

from build import generated, per_row, timed_build
from harness import Row


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    large, plain = (timed_build(generated(scratch, n * scale), scratch / "built") for n in (10, 1))
    yield per_row(f"Build KuaiRand, {large[1]:,} rows", large, plain)
