"""Decision trees as plain arrays, which are quick to apply and can be stored without code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gwdask.arrays import Columns, Floats, Integers, concatenate_rows
from gwdask.kernels.compiled import kernel

# Rows that go through one tree before the next, so that both stay in cache.
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Trees:
    """The nodes of one tree after another. A row goes left if its feature is at most `value`."""

    feature: Integers
    """The column that a node looks at, or -1 in a leaf."""
    value: Floats
    """A node's threshold, or a leaf's share of signal."""
    right: Integers
    """How many nodes further on the right child is. The left one is the next node."""
    is_root: Integers

    @classmethod
    def joined(cls, parts: Sequence[Columns]) -> Trees:
        """One forest from the `vars` of several."""
        return cls(**concatenate_rows(list(parts)))

    def is_sound(self, features: int) -> bool:
        """Whether every row of so many `features` ends in a leaf, with a score from 0 to 1."""
        size, kinds = self.feature.size, [array.dtype.kind for array in vars(self).values()]
        if kinds != list("ifii") or any(array.shape != (size,) for array in vars(self).values()):
            return False
        inner = np.flatnonzero(self.feature >= 0)
        steps, leaves = self.right[inner], self.value[self.feature < 0]
        return bool(
            self.is_root.any()
            and np.all(self.feature < features)
            and np.all((steps > 0) & (steps < size - inner))
            and np.all((leaves >= 0) & (leaves <= 1))
        )

    def score(self, rows: Floats) -> Floats:
        """The mean over the trees of each row's leaf. `rows` is shaped (rows, features)."""
        roots, table = np.flatnonzero(self.is_root), np.ascontiguousarray(rows, np.float32)
        return _sum_leaves(self.feature, self.value, self.right, roots, table) / len(roots)


@kernel
def _sum_leaves(
    feature: Integers, value: Floats, right: Integers, roots: Integers, rows: Floats
) -> Floats:
    sums = np.zeros(len(rows))
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        for root in roots:
            for row in range(first, min(first + _ROWS_AT_ONCE, len(rows))):
                node = root
                while feature[node] >= 0:
                    node += 1 if rows[row, feature[node]] <= value[node] else right[node]
                sums[row] += value[node]
    return sums
