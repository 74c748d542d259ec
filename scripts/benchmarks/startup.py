"""`--help` beside importing torch."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, command


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    torch = command("python", "-c", "import torch", repeats=5)
    for program in ("bf", "bf-data"):
        ours = command(program, "--help", repeats=5)
        yield Row(f"`{program} --help`", "`import torch`", ours, torch, target=4, same=None)
