"""Running a command: progress on standard error, the result on standard output, and bad input as status 2."""

import contextlib
import json
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

from rich.console import Console, RenderableType

from ...models.core.errors import InputError
from ...models.core.progress import Progress, quietly
from ..text import printable

BAD_INPUT_STATUS = 2


@contextlib.contextmanager
def refusing_bad_input() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        print(f"mirrorrig: {printable(error)}", file=sys.stderr)
        raise SystemExit(BAD_INPUT_STATUS) from None


def run(
    work: Callable[[Progress], Any], as_json: bool, show: Callable[[Any], RenderableType], bar: bool = True
) -> Any:
    """Without `bar`, the terminal is left to work that talks to the operator itself."""
    with refusing_bad_input(), showing_progress() if bar else contextlib.nullcontext(quietly) as progress:
        result = work(progress)
    if as_json:
        print(json.dumps(_finite(result), indent=2))
    else:
        console = Console(
            markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 160
        )
        console.print(show(result), crop=False)
    return result


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextlib.contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        said = set()

        def by_lines(doing: str, fraction: float | None) -> None:
            line = doing if fraction is None else f"{doing}: {int(fraction * 10) * 10}%"
            if line not in said:
                said.add(line)
                print(printable(line), file=sys.stderr, flush=True)

        yield by_lines
        return

    from rich import progress as bars

    columns = (
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("Working", total=None)

        def by_bar(doing: str, fraction: float | None) -> None:
            display.update(
                task,
                description=printable(doing),
                total=None if fraction is None else 1.0,
                completed=fraction,
            )

        yield by_bar
