"""Messages and progress go to stderr, results to stdout. Users' text is never read as markup."""

from rich.console import Console
from rich.progress import Progress
from rich.table import Table

results = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def progress() -> Progress:
    """Progress bars, drawn only on a terminal."""
    return Progress(console=messages, transient=True, disable=not messages.is_terminal)


def print_whole(table: Table) -> None:
    """A figure that is cut short or folded is worse than a line that wraps."""
    table.width = results.measure(table, options=results.options.update(width=10_000)).maximum
    results.print(table, crop=False)
