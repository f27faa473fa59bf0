"""Both kinds of trigger of one strain, as features draw on them."""

from dataclasses import dataclass

from gwdask.arrays import Columns, Floats
from gwdask.pipeline.data.qtransform import QTriggers
from gwdask.pipeline.inspiral.injections import InjectionPass
from gwdask.pipeline.inspiral.triggers import Triggers
from gwdask.ranking.features import CLUSTER_WINDOW, LEAST_SNR, REACH
from gwdask.signals.mergers import Merger

# Seconds. No template lasts so long.
_LONGEST_REACH = 8192
Block = tuple[float, float]


@dataclass(frozen=True)
class Analysis:
    """Both kinds of trigger of one strain: the clean one, or that of a pass of injections."""

    triggers: Triggers
    clusters: QTriggers
    mergers: tuple[Merger, ...] = ()
    """Those that were added to it."""

    @classmethod
    def of(cls, injected: InjectionPass) -> Analysis:
        """That of a pass."""
        return cls(injected.triggers, injected.q_triggers, injected.mergers)

    def near(self, block: Block) -> Analysis:
        """A smaller handle, for the task of one block."""
        triggers = self.triggers.touching([widened(block, REACH + 1)])
        start, end = widened(block, _LONGEST_REACH)
        mergers = tuple(own for own in self.mergers if start < own.gps < end)
        return Analysis(triggers, self.clusters.touching(start, end), mergers)

    def clustered(self, detector: str, block: Block) -> Columns:
        """The triggers of a block and within reach of it, clustered over the bank."""
        wider = widened(block, REACH + CLUSTER_WINDOW)
        return self.triggers.loudest(detector, wider, "snr", CLUSTER_WINDOW, LEAST_SNR)

    def q_clusters(self, detector: str, block: Block, durations: Floats) -> Columns:
        """All that the features of a block's triggers, of templates so long, can draw on."""
        reach = float(durations.max(initial=REACH)) + 1
        return self.clusters.read(detector, *widened(block, reach))


def widened(block: Block, seconds: float) -> Block:
    """By so many on each side."""
    return block[0] - seconds, block[1] + seconds
