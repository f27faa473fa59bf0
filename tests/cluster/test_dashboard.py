"""The live page, in a real browser."""

import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from gwdask.cluster import watch
from gwdask.cluster.connect import Venue
from gwdask.cluster.progress import progress_bar
from gwdask.pipeline.storage.stage import Covering, Stage
from tests.cluster.servers import until

pytestmark = pytest.mark.validation


def shows(browser, text):
    return until(lambda: text in browser.execute_script("return document.body.innerText"), 30)


def test_the_page_follows_the_work_without_being_loaded_again(browser, client, tmp_path):
    with watching_on(client) as status:
        browser.set_window_size(1200, 900)
        browser.get(status.dashboard.replace("gwdask", "status"))
        browser.find_element("link text", "Gwdask").click()
        shows(browser, "on 2 workers")
        browser.execute_script("window.same = true")
        parts = {str(n): Covering(partial(time.sleep, 0.01), ["H1"], 0, 7200) for n in range(4)}
        Stage("<b>inspiral", tmp_path, "key").run(client, parts)
        shows(browser, "<b>inspiral\t\t4 of 4")
        shows(browser, "2 h")

        watch.want_background("inspiral", 100)
        with watch.gathering_background(80), progress_bar("slides 1 of 2", 4) as advance:
            advance(1)
            shows(browser, "inspiral: 20 of 100 years of background")
        watch.show_rates(np.array([12.0, 10, 8]), np.array([0.01, 1, 50]))
        line = "return [...document.querySelector('polyline')?.points ?? []].map(p => [p.x, p.y])"
        x, y = np.transpose(until(lambda: browser.execute_script(line)))
        assert x[0] > x[1] > x[2]
        assert (y[0] - y[1]) / (y[1] - y[2]) == pytest.approx(2 / np.log10(50), rel=0.01)
    shows(browser, "Finished after")
    assert browser.execute_script("return window.same")
    browser.set_window_size(400, 800)
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


def test_dasks_own_pages_group_tasks_by_stage(client, undisturbed):
    groups = client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes))
    assert {"conditioning", "inspiral", "qtransform", "burst maps"} <= set(groups)


@contextmanager
def watching_on(client):
    with watch.watching() as status, Venue(None, None, None, client).connected([]):
        yield status
