"""Settings of the random forest."""

from typing import Annotated

from pydantic import Field

from gwdask.config.section import FullPath, Section

_LeafSize = Annotated[int, Field(ge=1, le=1000)]
_SignalWeight = Annotated[float, Field(ge=1, le=100)] | None


class ForestSettings(Section):
    """The forest that scores each detector's triggers. It learns from the run's injections."""

    model: FullPath | None = None
    """Another run's `inspiral/forest.npz`, to score with in place of training."""
    trees: int = Field(128, ge=1, le=4096)
    """The number of trees."""
    leaf_size: _LeafSize = 8
    """The fewest triggers in a leaf."""
    signal_weight: _SignalWeight = 10.0
    """w: in training, a signal weighs (w / SNR)² noise triggers. With `null` it weighs as one."""
    repeats: int = Field(5, ge=1, le=50)
    """How many times the two-fold cross-validation is made, each time with other folds."""
    seed: int = Field(0, ge=0)
    """Fixes the folds and the trees."""
    study: bool = False
    """Also try other features, random folds and shuffled labels, and scan the next two settings.
    The saved model then takes the best of the scan."""
    scan_leaf_sizes: tuple[_LeafSize, ...] = Field((2, 8, 32), min_length=1, max_length=20)
    """The values of `leaf_size` that a study tries."""
    scan_signal_weights: tuple[_SignalWeight, ...] = Field((None, 10), min_length=1, max_length=20)
    """The values of `signal_weight` that a study tries."""
