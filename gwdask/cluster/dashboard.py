"""gwdask's page in Dask's dashboard. The scheduler serves it, from what the command last sent."""

import math
from typing import Any

import numpy as np
from distributed import Client, Scheduler
from tornado.web import RequestHandler

from gwdask.cluster import standing
from gwdask.cluster.supervision import supervisor_of
from gwdask.cluster.watch import BackgroundStatus, Status
from gwdask.io.templates import page_template

PAGE = "gwdask"


def install_page(client: Client) -> None:
    """Add the page to the scheduler's dashboard, unless it is there."""
    client.run_on_scheduler(_install)


def show_status(client: Client, status: Status) -> None:
    """Send the page its content, and learn how many workers there are."""
    content = status.model_dump(exclude={"traceback"})
    status.workers = supervisor_of(client).workers = client.run_on_scheduler(_receive, content)


def _receive(content: dict[str, Any], dask_scheduler: Scheduler) -> int:
    workers = len(dask_scheduler.workers)
    dask_scheduler.set_metadata([PAGE], content | {"workers": workers})
    return workers


def _install(dask_scheduler: Scheduler) -> None:
    from distributed.dashboard.scheduler import template_variables

    if PAGE not in (pages := template_variables(dask_scheduler)["pages"]):
        pages.insert(0, PAGE)
        given = {"scheduler": dask_scheduler, "pages": pages}
        dask_scheduler.http_application.add_handlers(".*", [(f".*/{PAGE}", _Page, given)])


class _Page(RequestHandler):
    def initialize(self, scheduler: Scheduler, pages: list[str]) -> None:
        self._scheduler, self._pages = scheduler, pages

    def get(self) -> None:
        status = Status.model_validate(self._scheduler.get_metadata([PAGE], {}))
        page = page_template("gwdask.cluster", "dashboard")
        self.write(page.render(status=status, pages=self._pages, words=standing, plot=_plot))


def _plot(background: BackgroundStatus) -> dict[str, Any] | None:
    """The curve and the ticks, as shares of the plot's width and height."""
    from matplotlib.ticker import MaxNLocator

    if len(set(background.ranks)) < 2 or len(background.ranks) != len(background.rates):
        return None
    logs = np.log10(background.rates)
    across = MaxNLocator(6).tick_values(min(background.ranks), max(background.ranks))
    low, high = math.floor(logs.min()), math.floor(logs.max()) + 1
    x = np.interp(background.ranks, [across[0], across[-1]], [0, 1])
    return {
        "points": list(zip(x, (logs - low) / (high - low), strict=True)),
        "across": list(zip(np.linspace(0, 1, len(across)), across, strict=True)),
        "up": [((power - low) / (high - low), power) for power in range(low, high + 1)],
    }
