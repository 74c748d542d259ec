"""Input past a stated limit is refused before it can take memory."""

import subprocess
import sys

import pytest

UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from browseflow.cli import apps
getattr(apps, sys.argv.pop(1))()
"""
NINE_EVENTS = [word for number in range(9) for word in ("--event", f"e{number}")]


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["bf_data", "build", "taobao", "--synthetic", 100, "--feed-size", 10**9], "200"),
        (["bf_data", "build", "taobao", "--synthetic", 10**12], "20,000,000"),
        (["bf_data", "build", "custom", "--raw", "log.csv", *NINE_EVENTS], "8"),
        (["bf", "eval", "RUN", "-k", 10**9], "1024"),
        (["bf", "sample", "RUN", "-k", 10**9, "--out", "samples.parquet"], "1024"),
    ],
)
def test_it_is_refused_under_a_memory_cap(arguments, limit, shop_run, tmp_path):
    (tmp_path / "log.csv").write_text("session_id,item_id\n1,2\n")
    words = [str(shop_run.folder if word == "RUN" else word) for word in arguments]
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *words], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr
    assert limit in done.stderr
    assert "Traceback" not in done.stderr
