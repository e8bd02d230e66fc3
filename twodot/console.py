"""Talking to the person at the terminal."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

# No markup: a file name such as "[red]" is the user's text.
stdout = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
stderr = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def say(message: str) -> None:
    stdout.print(message)


def warn(message: str) -> None:
    stderr.print(f"Warning: {message}", style="yellow")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Iterate with a bar on a terminal, and silently elsewhere."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        yield from bar.track(items, total=total, description=description)
