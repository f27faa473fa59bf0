"""What `--dry-run`, `status` and `clean` print."""

import time

from gwdask.cluster import standing
from gwdask.cluster.standing import amount, duration
from gwdask.cluster.watch import Status
from gwdask.errors import RESUMABLE
from gwdask.pipeline.estimate import Estimate
from gwdask.report.text import aligned


def size(count: float) -> str:
    """Of so many bytes."""
    units = (("TB", 1e12), ("GB", 1e9), ("MB", 1e6), ("kB", 1e3))
    name, unit = next((own for own in units if count >= own[1]), units[-1])
    return f"{amount(count / unit)} {name}"


def _hours(hours: float) -> str:
    return amount(hours) if hours >= 0.001 else "< 0.001"


def describe_estimate(estimate: Estimate) -> str:
    """The plan."""
    live = (f"{name} {duration(own)}" for name, own in estimate.live_seconds.items())
    lines = [f"Data: {', '.join(live)}."]
    lines += [f"Templates: {estimate.templates:,}."] * bool(estimate.templates)
    for search, years in estimate.background_years.items():
        most = amount(estimate.most_background_years[search])
        lines.append(
            f"Background, {search}: {amount(years)} years. The data can give about {most}."
        )
    rows = [
        (own.stage, f"{own.tasks:,}", _hours(own.core_seconds / 3600), size(own.disk_bytes))
        for own in estimate.work
    ]
    tasks = sum(own.tasks for own in estimate.work)
    rows.append(("all", f"{tasks:,}", _hours(estimate.core_hours), size(estimate.disk_bytes)))
    lines += ["", *aligned([("Stage", "Tasks", "Core-hours", "Disk"), *rows]), ""]
    lines.append(f"Memory: {size(estimate.worker_bytes)} for each worker.")
    if seconds := estimate.clock_seconds:
        workers = f"{estimate.workers:,} worker{'s' * (estimate.workers != 1)}"
        lines.append(f"Time: about {duration(seconds)} on {workers}.")
    lines.append("These are rough figures, without start-up and a first run's compiling.")
    return "\n".join(lines)


def describe_status(status: Status) -> str:
    """The state, the stages and the background."""
    told = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(status.updated))
    lines = [f"{standing.headline(status)} (as of {told})."]
    if status.error:
        lines.append(status.error)
    elif status.state in ("interrupted", "killed"):
        lines.append(RESUMABLE)
    if status.state == "running" and status.dashboard:
        lines.append(f"Dashboard: {status.dashboard}")
    if rows := [standing.stage_row(*own) for own in status.stages.items()]:
        lines += ["", *aligned([standing.HEADINGS, *rows])]
    lines += [""] * bool(status.background)
    lines += [
        f"{name}: {standing.background_line(own)}." for name, own in status.background.items()
    ]
    return "\n".join(lines)
