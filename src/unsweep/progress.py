"""Progress bars on stderr, for a person at a terminal."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, drawing a bar that disappears at the end."""
    if not sys.stderr.isatty():
        yield from items
        return

    from rich import progress
    from rich.console import Console
    from rich.markup import escape

    yield from progress.track(
        items, escape(description), total=total, console=Console(stderr=True), transient=True
    )
