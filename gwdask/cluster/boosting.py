"""XGBoost across the workers of a cluster."""

import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.delayed import delayed
from distributed import Client
from distributed.comm.addressing import get_address_host

from gwdask.cluster.progress import say
from gwdask.cluster.supervision import is_one_machine
from gwdask.errors import ResourceError

if TYPE_CHECKING:
    import xgboost

_ATTEMPTS = 4
# Seconds for which workers wait for one that has gone silent.
_PATIENCE = 120

Partition = Callable[[], tuple[Any, Any, Any]]
"""Loads some rows, their labels and their weights. It must have rows."""


def trains_across(client: Client) -> bool:
    """Whether workers share the training. Not on one machine, which would have to open ports."""
    return not is_one_machine(client) and len(client.nthreads()) > 1


def train_across(
    client: Client, partitions: Sequence[Partition], features: int,
    arguments: Callable[[Any], dict[str, Any]],
) -> tuple[xgboost.Booster, float]:  # fmt: skip
    """The booster and its CPU seconds. `arguments` gives those of `train` for a matrix."""
    import xgboost.collective
    import xgboost.dask

    # Its tracker runs beside the scheduler, and would guess at a network that workers may not have.
    host = client.run_on_scheduler(lambda dask_scheduler: get_address_host(dask_scheduler.address))
    patience = xgboost.collective.Config(
        timeout=_PATIENCE, tracker_timeout=_PATIENCE, tracker_host_ip=host
    )
    for _ in range(_ATTEMPTS):
        before = client.run(time.process_time, on_error="ignore")
        try:
            with client.as_current():
                rows, labels, weights = _arrays(partitions, features)
                matrix = xgboost.dask.DaskDMatrix(client, rows, labels, weight=weights)
                trained = xgboost.dask.train(client, coll_cfg=patience, **arguments(matrix))
        except Exception as error:
            # A lost worker shows as any of several errors, depending on what it was doing.
            cause = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            say(f"Training failed ({cause}).")
        else:
            after = client.run(time.process_time, on_error="ignore")
            return trained["booster"], sum(after[own] - before.get(own, 0) for own in after)
    raise ResourceError(f"XGBoost's training failed {_ATTEMPTS} times, at last with: {cause}.")


def _arrays(partitions: Sequence[Partition], features: int) -> list[Any]:
    import dask.array

    loaded = [delayed(load, nout=3, pure=False)() for load in partitions]
    shapes = (np.nan, features), (np.nan,), (np.nan,)
    return [
        dask.array.concatenate([dask.array.from_delayed(one, shape, np.float32) for one in own])
        for own, shape in zip(zip(*loaded, strict=True), shapes, strict=True)
    ]
