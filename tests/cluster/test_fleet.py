"""The fleet, against a queue that fails in ways which a real one cannot be made to."""

from unittest.mock import Mock

import pytest

from gwdask.cluster import fleet
from gwdask.config.deployment import Deployment
from tests.cluster.servers import until


class Unreliable:
    """No job starts, and the first two cancellations are lost."""

    def __init__(self):
        self.jobs, self.lost = set(), 2

    def submit(self, name):
        self.jobs.add(name)

    def cancel(self, names):
        self.lost -= 1
        self.jobs -= set(names if self.lost < 0 else ())

    def alive(self):
        return set(self.jobs)

    def delay(self, name):
        return "The queue is closed."


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(fleet, "_TICK", 0.01)


def test_a_lost_answer_and_a_lost_cancellation_do_no_harm(monkeypatch, capsys):
    answers, queue = iter([OSError()]), Unreliable()

    def census(_):
        if error := next(answers, None):
            raise error
        return 1000, {}

    client = Mock(run_on_scheduler=census)
    with fleet.Fleet(client, queue, Deployment(max_jobs=3), "test").sailing():
        until(lambda: len(queue.jobs) == 3, 10)
        monkeypatch.setattr(fleet, "_PATIENCE", 0)
        until(lambda: "The queue is closed." in capsys.readouterr().err, 10)
    assert not queue.jobs
