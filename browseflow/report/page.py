"""`report.html`: one file, with no script and nothing to fetch."""

import os
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from browseflow.pipelines.atomic import beside
from browseflow.report.figures import charts
from browseflow.report.sheets import LEADS, Rows, describe, remarks, sheets, verdict
from browseflow.schemas.errors import InputError


def write_report(rows: Rows, path: str | Path, skipped: Mapping[str, str] | None = None) -> None:
    """Tables, figures and example sessions for simulators scored on the same records."""
    check_target(Path(path))
    templates = Environment(
        loader=PackageLoader("browseflow.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    first = next(iter(rows.values()))
    page = templates.get_template("report.html.jinja").render(
        rows=rows,
        scope=first.scope,
        events=list(first.events),
        description=describe(rows),
        verdict=verdict(rows),
        remarks=remarks(rows, skipped),
        sheets=sheets(rows),
        leads=LEADS,
        figures=[
            (chart, b64encode(chart.render(rows, "svg")).decode())
            for chart in charts(rows).values()
        ],
    )
    write_whole(Path(path), page.encode())


def save_figure(rows: Rows, name: str, path: str | Path) -> None:
    """One of the report's figures as a PNG file."""
    check_target(Path(path), (".png",))
    available = charts(rows)
    if name not in available:
        raise InputError(f"There is no figure {name!r}. Choose from {', '.join(available)}.")
    write_whole(Path(path), available[name].render(rows, "png"))


def check_target(path: Path, suffixes: tuple[str, ...] = (".html", ".htm")) -> None:
    """A slip in the arguments must not write over the samples or the log."""
    if path.is_dir() or (path.exists() and path.suffix.lower() not in suffixes):
        raise InputError(f"{path} exists and is no {suffixes[0]} file. Choose another name.")


def write_whole(path: Path, content: bytes) -> None:
    """Readers, and other writers, see the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = beside(path, str(os.getpid()))
    try:
        staged.write_bytes(content)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)
