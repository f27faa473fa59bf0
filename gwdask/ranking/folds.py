"""Two folds of interleaved blocks of time, so that no model scores what it has learned from."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gwdask.arrays import Booleans, Floats, Integers

BOTH_FOLDS = (0, 1)
_GUARDS_IN_BLOCK = (10, 14)

Split = tuple[Booleans, Booleans]
"""The rows that a model learns from, and those that it scores."""


@dataclass(frozen=True)
class Folds:
    """Each repeat cuts GPS time into blocks of another length and offset, for all detectors."""

    guard: float
    """No row trains a model that scores a row within so many seconds of it."""
    seed: int

    @property
    def block(self) -> float:
        """The mean length of a block, in seconds."""
        return self.guard * float(np.mean(_GUARDS_IN_BLOCK))

    def by_time(self, gps: Floats, repeat: int, fold: int) -> Split:
        """Hold out `fold`, which is 0 or 1."""
        earlier, own, later = (
            self._fold_at(gps + shift, repeat) == fold for shift in (-self.guard, 0, self.guard)
        )
        return ~(earlier | own | later), own

    def training_share(self, repeat: int) -> float:
        """Of long data, that `by_time` lets a model learn from."""
        return 0.5 - self.guard / self._grid(repeat)[0]

    def at_random(self, labels: Booleans, repeat: int, fold: int) -> Split:
        """Hold out a random half of each class. This leaks: a glitch's triggers fall in both."""
        order = np.lexsort((self._random(repeat).random(len(labels)), labels))
        held_out = np.zeros(len(labels), bool)
        held_out[order[fold::2]] = True
        return ~held_out, held_out

    def blocks(self, start: float, end: float, repeat: int, fold: int) -> list[list[float]]:
        """The GPS starts and ends of those of a fold's blocks that touch this span."""
        block, offset = self._grid(repeat)
        numbers = range(math.floor(start / block + offset), math.ceil(end / block + offset))
        return [[(n - offset) * block, (n + 1 - offset) * block] for n in numbers if n % 2 == fold]

    def _grid(self, repeat: int) -> tuple[float, float]:
        random = self._random(repeat)
        return self.guard * random.uniform(*_GUARDS_IN_BLOCK), random.uniform(0, 2)

    def _fold_at(self, gps: Floats, repeat: int) -> Integers:
        block, offset = self._grid(repeat)
        folds: NDArray[np.int64] = np.floor(gps / block + offset).astype(np.int64) % 2
        return folds

    def _random(self, repeat: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, repeat])
