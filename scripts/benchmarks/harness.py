"""Measure two sides of a comparison, each in a process of its own.

A benchmark is a file in this folder with a function `rows(scratch, scale)` that yields `Row`s.
`scratch` is a folder that all benchmarks of a run share, and `scale` multiplies the input size.
"""

import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

# A child starts with its parent's peak memory, so the parent that measures it has to be tiny.
_LAUNCHER = """
import json, os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as file:
    json.dump([time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak / 1e6], file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    peak_mb: float  # of the largest process
    answer: Any  # a command's output, or what a function returned


@dataclass(frozen=True)
class Row:
    work: str
    beside: str
    ours: Measured
    theirs: Measured
    target: float | None  # for theirs.seconds / ours.seconds
    same: bool | None  # whether the answers agree; None where the sides do different jobs


def command(program: str, *arguments: object, repeats: int = 1, worst_exit: int = 0) -> Measured:
    """A whole process, at its fastest. `program` is `python`, `bf` or `bf-data`."""
    executable = sys.executable if program == "python" else Path(sys.executable).with_name(program)
    found = []
    for _ in range(repeats):
        with TemporaryDirectory() as folder:
            usage = Path(folder) / "usage.json"
            launch = [sys.executable, "-S", "-c", _LAUNCHER, usage, executable, *arguments]
            done = subprocess.run(list(map(str, launch)), capture_output=True, text=True)
            if not 0 <= done.returncode <= worst_exit:
                sys.exit(f"{program} {' '.join(map(str, arguments))} failed:\n{done.stderr}")
            found.append(Measured(*json.loads(usage.read_bytes()), done.stdout))
    return min(found, key=lambda measured: measured.seconds)


def call(
    prepare: Callable[..., Callable[[], Any]], *arguments: object, repeats: int = 3
) -> Measured:
    """Time the function that `prepare(*arguments)` returns, at its fastest.

    Imports and whatever `prepare` does are not timed. With two or more repeats, neither is
    compilation. Peak memory covers all of it.
    """
    with TemporaryDirectory() as folder:
        exchange = Path(folder) / "exchange"
        exchange.write_bytes(pickle.dumps((prepare, arguments, repeats)))
        process = command("python", __file__, exchange)
        return replace(process, **pickle.loads(exchange.read_bytes()))


def _serve(exchange: Path) -> None:
    prepare, arguments, repeats = pickle.loads(exchange.read_bytes())
    work, times = prepare(*arguments), []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    seconds, cpu_seconds = min(times)
    result = {"seconds": seconds, "cpu_seconds": cpu_seconds, "answer": answer}
    exchange.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
