"""`bf-data validate` beside the build that made the dataset."""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, command


def rows(scratch: Path, scale: float) -> Iterator[Row]:
    visits = round(123_000 * scale)  # the build benchmark's log, of about 10 million rows
    raw, out = scratch / f"kuairand-{visits}", scratch / "validated"
    if not raw.exists():
        command("bf-data", "synth", "kuairand", "--visits", visits, "--out", raw)
    build = command("bf-data", "build", "kuairand", "--raw", raw, "--out", out)
    validate = command("bf-data", "validate", out, repeats=3)
    yield Row(
        f"`bf-data validate`, {visits:,} synthetic KuaiRand visits",
        "The build",
        validate,
        build,
        target=5,
        same=None,
    )
