"""dask-ml's grid search, over rows that stay on the workers."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array
import numpy as np
from dask_ml.model_selection import GridSearchCV
from distributed import Client

from gwdask.arrays import Integers
from gwdask.cluster.progress import progress_bar
from gwdask.cluster.tasks import run_graph


@dataclass(frozen=True)
class Splits:
    """Folds, in the form that dask-ml takes. A worker makes them."""

    count: int
    make: Callable[[], Iterator[tuple[Integers, Integers]]]
    """Gives each fold's rows to learn from and to score."""

    def get_n_splits(self, *_: Any) -> int:
        """The `count`."""
        return self.count

    def split(self, *_: Any) -> Iterator[tuple[Integers, Integers]]:
        """What `make` gives."""
        return self.make()


def grid_search(
    client: Client, name: str, estimator: Any, grid: Mapping[str, Sequence[Any]], scoring: Any,
    splits: Splits, rows: int,
) -> tuple[dict[str, Any], float]:  # fmt: skip
    """The search's `cv_results_` and its seconds. The `estimator` is given numbers of `rows`."""
    with progress_bar(name, math.prod(map(len, grid.values())) * splits.count) as advance:
        search = GridSearchCV(
            estimator,
            grid,
            scoring=scoring,
            cv=splits,
            iid=False,
            refit=False,
            # Given the client itself, dask-ml would try a failed task again for ever.
            scheduler=lambda graph, keys, **_: run_graph(client, "scan", graph, keys, advance),
        )
        results = search.fit(dask.array.arange(rows, chunks=-1)).cv_results_
    seconds = np.sum(results["mean_fit_time"] + results["mean_score_time"]) * splits.count
    return results, float(seconds)
