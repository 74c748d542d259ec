"""Time browseflow beside its alternatives, and print a Markdown table.

Exits 1 if two sides disagree on an answer. A missed target is shown, and is no failure.
"""

import argparse
import os
import platform
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Measured, Row

HEADER = ["Work", "Beside", "Ours, s (CPU)", "Theirs, s (CPU)", "Speed-up", "Target"]
HEADER += ["Peak MB, ours / theirs", "Same answer"]


def benchmarks() -> list[str]:
    files = sorted(set(Path(__file__).parent.glob("*.py")) - {Path(__file__)})
    return [file.stem for file in files if "\ndef rows(" in file.read_text(encoding="utf-8")]


def cells(row: Row) -> list[str]:
    def times(side: Measured) -> str:
        return f"{side.seconds:.3g} ({side.cpu_seconds:.3g})"

    ratio, target = row.theirs.seconds / row.ours.seconds, row.target
    return [
        row.work,
        row.beside,
        times(row.ours),
        times(row.theirs),
        f"{ratio:.3g}x",
        "" if target is None else f"{target:.3g}x, {'met' if ratio >= target else 'missed'}",
        f"{row.ours.peak_mb:,.0f} / {row.theirs.peak_mb:,.0f}",
        "n/a" if row.same is None else "yes" if row.same else "NO",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(benchmarks())}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    parser.add_argument("--scratch", type=Path, help="a folder that keeps the generated inputs")
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks()):
        parser.error(f"no benchmark {min(unknown)!r}; choose from {', '.join(benchmarks())}")

    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}, scale {options.scale:g}\n")
    print(f"| {' | '.join(HEADER)} |\n|{' --- |' * len(HEADER)}")
    agreed = True
    with TemporaryDirectory() as temporary:
        scratch = (options.scratch or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        for name in options.names or benchmarks():
            for row in import_module(name).rows(scratch, options.scale):
                print(f"| {' | '.join(cells(row))} |", flush=True)
                agreed &= row.same is None or bool(row.same)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
