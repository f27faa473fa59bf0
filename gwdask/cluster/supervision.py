"""What gwdask may expect of a cluster, and do to it. That depends on who started it."""

from collections.abc import Collection
from weakref import WeakKeyDictionary

from distributed import Client, LocalCluster

from gwdask.cluster.progress import say


class Supervisor:
    """For a cluster of the user's own, which may get its workers at any time."""

    is_local = False
    """Whether gwdask started all of it on this machine, from this installation."""
    dashboard = ""
    """Its address, if the client's own is not the one."""
    tunnel = ""
    """The command that brings the dashboard to the user's own machine."""

    def __init__(self) -> None:
        self.workers = 0
        """How many there were at the last look."""
        self._told = False

    def attend(self, workers: int) -> None:
        """Called every second while no task ends. Raises if there is no hope of one."""
        if not workers and not self._told:
            say("Waiting for the cluster, which has no workers.")
        self.workers, self._told = workers, not workers

    def dismiss(self, addresses: Collection[str]) -> bool:
        """Have these workers end, whatever they are doing. False if that is not allowed."""
        return False


_supervisors: WeakKeyDictionary[Client, Supervisor] = WeakKeyDictionary()


def supervise(client: Client, supervisor: Supervisor) -> None:
    """Mark the cluster as one that gwdask started."""
    _supervisors[client] = supervisor


def supervisor_of(client: Client) -> Supervisor:
    """The one that was given to `supervise`, or else one for a user's cluster."""
    return _supervisors.setdefault(client, Supervisor())


def is_one_machine(client: Client) -> bool:
    """Whether all workers are sure to be processes of this machine."""
    return isinstance(client.cluster, LocalCluster)
