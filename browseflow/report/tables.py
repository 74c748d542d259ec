"""Scores for the terminal, and as Markdown."""

import re
from collections.abc import Mapping

from rich import box
from rich.table import Table
from rich.text import Text

from browseflow.report.sheets import LEADS, Cell, Rows, Sheet, describe, remarks, sheets
from browseflow.schemas.text import printable
from browseflow.terminal import print_whole, results


def print_scores(rows: Rows, skipped: Mapping[str, str] | None = None) -> None:
    """Print one simulator's metrics, or compare several that were scored on the same records."""

    def say(line: str) -> None:
        results.print(printable(line), soft_wrap=True)

    for line in describe(rows):
        say(line)
    shown = sheets(rows, brief=True)
    for sheet in shown:
        results.print()
        results.print(printable(sheet.title), style="bold", soft_wrap=True)
        print_whole(_rich(sheet))
        for note in sheet.notes:
            say(note)
    if any(cell.leads for sheet in shown for row in sheet.rows for cell in row):
        say(f"* {LEADS}")
    for names, note in remarks(rows, skipped):
        say(f"{names}: {note}")


def markdown(rows: Rows, skipped: Mapping[str, str] | None = None) -> str:
    """Every table, with what was scored."""
    blocks = [".\n".join(_escaped(line.rstrip(".")) for line in describe(rows)) + "."]
    if len(rows) > 1:
        blocks.append(f"Bold is {LEADS}")
    for sheet in sheets(rows):
        lines = [sheet.header, ["---"] + ["---:"] * (len(sheet.header) - 1)]
        lines += [[_marked(cell, _shows_intervals(sheet)) for cell in row] for row in sheet.rows]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        blocks += [f"### {_escaped(sheet.title)}", table, *map(_escaped, sheet.notes)]
    blocks += [_escaped(f"{names}: {note}") for names, note in remarks(rows, skipped)]
    return "\n\n".join(blocks) + "\n"


def _shows_intervals(sheet: Sheet) -> bool:
    """Text has room for them only where a table has few; `results.json` has them all."""
    return max(sum(bool(cell.interval) for cell in row) for row in sheet.rows) <= 2


def _rich(sheet: Sheet) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column, label in enumerate(sheet.header):
        lines = label.replace(": ", ":\n") if ": " in label else label.replace(" ", "\n", 1)
        table.add_column(
            lines if len(sheet.header) > 3 else label,
            justify="right" if column else "left",
            no_wrap=True,
        )
    for row in sheet.rows:
        texts = [
            f"{'* ' * cell.leads}{printable(cell.text)} {cell.interval * _shows_intervals(sheet)}"
            for cell in row
        ]
        table.add_row(*(Text(text.rstrip()) for text in texts))
    return table


def _marked(cell: Cell, with_interval: bool) -> str:
    text = f"**{_escaped(cell.text)}**" if cell.leads else _escaped(cell.text)
    return f"{text} {cell.interval * with_interval}".rstrip()


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*\[\]<>|&~$#]|\b_|_\b)", r"\\\1", printable(text))
