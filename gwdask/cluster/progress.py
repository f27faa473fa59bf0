"""What a command tells the person who waits for it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from gwdask.cluster.watch import open_round

_LOG_INTERVAL = 30.0
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


@dataclass(frozen=True)
class _Round:
    name: str
    total: int
    reused: int
    seconds: float


_untold: ContextVar[list[_Round] | None] = ContextVar("untold", default=None)
"""The rounds of the latest stage, while its line waits to see whether more will follow."""


def say(message: str) -> None:
    """Print one line of status."""
    _tell_rounds()
    _console.print(message)


@contextmanager
def joining_rounds() -> Iterator[None]:
    """Within the block, consecutive bars whose names start with one word leave a single line."""
    token = _untold.set([])
    try:
        yield
    finally:
        _tell_rounds()
        _untold.reset(token)


@contextmanager
def progress_bar(
    name: str, total: int, done: int = 0, data_seconds: float = 0.0
) -> Iterator[Callable[[int], None]]:
    """Show the progress of `total` tasks with the time left; tell what it yields how many end.

    Where there is no terminal to redraw, as in a batch job's log, a line is printed now and then.
    """
    untold, stage = _untold.get(), name.partition(" ")[0]
    if untold and untold[0].name != stage:
        _tell_rounds()
    columns = [*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn()]
    columns.append(TimeRemainingColumn())
    bars = Progress(*columns, console=_console, speed_estimate_period=3600, transient=True)
    bar = bars.add_task(f"{name:<13}", total=total, completed=done)
    start = last_line = time.monotonic()
    report = open_round(stage, total, done, data_seconds)

    def advance(count: int) -> None:
        nonlocal last_line
        bars.advance(bar, count)
        state = bars.tasks[0]
        report(round(state.completed))
        due = time.monotonic() - last_line > _LOG_INTERVAL
        if due and not _console.is_interactive and state.time_remaining:
            left = timedelta(seconds=state.time_remaining)
            _console.print(f"{name:<13} {state.completed:,.0f} of {total:,} tasks, {left} left")
            last_line = time.monotonic()

    try:
        with bars if _console.is_interactive and done < total else nullcontext():
            yield advance
    except BaseException:
        # The earlier rounds alone would make the stage look finished.
        if untold:
            untold.clear()
        raise
    finished = _Round(stage, total, done, time.monotonic() - start)
    if untold is None:
        _console.print(_describe([finished]))
    else:
        untold.append(finished)


def _tell_rounds() -> None:
    if rounds := _untold.get():
        _console.print(_describe(rounds))
        rounds.clear()


def _describe(rounds: list[_Round]) -> str:
    name, reused = f"{rounds[0].name:<13}", sum(one.reused for one in rounds)
    computed = sum(one.total for one in rounds) - reused
    if not computed:
        return f"{name} already done"
    elapsed = timedelta(seconds=round(sum(one.seconds for one in rounds)))
    line = f"{name} {computed:,} task{'s' * (computed > 1)} in {elapsed}"
    return f"{line}, and {reused:,} from before" if reused else line
