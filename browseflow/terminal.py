"""Messages and progress go to stderr, results to stdout. Users' text is never read as markup."""

from rich.console import Console
from rich.progress import Progress

results = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def progress() -> Progress:
    """Progress bars, drawn only on a terminal."""
    return Progress(console=messages, transient=True, disable=not messages.is_terminal)
