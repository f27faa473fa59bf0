"""A `Status` in words, for the dashboard and for the terminal."""

from datetime import timedelta

from gwdask.cluster.watch import BackgroundStatus, StageStatus, Status

HEADINGS = ("Stage", "Tasks", "Time", "Left", "Data", "Speed")
_UNITS = (("days", 86_400, 2), ("h", 3600, 1), ("min", 60, 2), ("s", 1, 0))


def headline(status: Status) -> str:
    """The state, and for how long the command has run."""
    elapsed = _clock(status.updated - status.started)
    if status.state == "running":
        return f"Running for {elapsed}, on {status.workers:,} worker{'s' * (status.workers != 1)}"
    return f"{status.state.capitalize()} after {elapsed}"


def stage_row(name: str, stage: StageStatus) -> tuple[str, ...]:
    """The cells under the `HEADINGS`. Data are summed over detectors."""
    return (
        name,
        f"{stage.done:,} of {stage.tasks:,}",
        _clock(stage.seconds)
        if stage.done > stage.reused or stage.done < stage.tasks
        else "before",
        _clock(stage.seconds_left) if stage.seconds_left else "",
        duration(stage.data_seconds) if stage.data_seconds else "",
        f"{stage.speed:,.0f} \N{MULTIPLICATION SIGN} real time" if stage.speed else "",
    )


def background_line(background: BackgroundStatus) -> str:
    """The years so far."""
    return f"{amount(background.years)} of {amount(background.wanted_years)} years of background"


def duration(seconds: float) -> str:
    """In a unit that suits it."""
    name, unit, _ = next(own for own in _UNITS if seconds >= own[1] * own[2])
    return f"{amount(seconds / unit)} {name}"


def amount(number: float) -> str:
    """To three digits, or whole."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
