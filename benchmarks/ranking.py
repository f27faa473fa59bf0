"""The templated search's rankings side by side, on the same triggers and injections.

python -m benchmarks.ranking FOLDER mlgwsc|nsbh SECONDS COUNT SEED [NOISE...]

NOISE is `glitchy`, `clean` (the same without its glitches) or `gaussian`; unset, it is all three.
Each takes its own run in FOLDER, and resumes there. Ratios are of the learned ranking to another.
"""

import sys
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import gwdask
from benchmarks.common import describe_machine, peak_megabytes
from gwdask.cluster.local import local_client
from gwdask.pipeline.inspiral import ranking as inspiral_ranking
from gwdask.pipeline.results.compare import FARS, compare_injections
from gwdask.strain.store import StrainStore

NOISES = {
    "glitchy": {},
    "clean": {"simulation.glitches": False},
    "gaussian": {"simulation.noise": "gaussian"},
}
WITHHELD = ("blip", "tomte", "fast_scattering", "scratchy")
RANKINGS = {
    "production": {"inspiral.ranking": "production"},
    "reweighted": {"inspiral.ranking": "reweighted"},
    "treeless": {"inspiral.ranking": "learned", "inspiral.trees": 0},
} | {name: {"inspiral.ranking": "learned"} for name in ("learned", *WITHHELD)}
COMPARISONS = [
    *((("glitchy", "learned"), ("glitchy", name)) for name in list(RANKINGS)[:3]),
    *((("glitchy", kind), ("glitchy", "production")) for kind in WITHHELD),
    *((("glitchy", name), ("clean", "learned")) for name in ("learned", "production")),
    (("gaussian", "learned"), ("gaussian", "production")),
]
"""Pairs of a noise and a ranking. A class of glitch names the learned one that never saw it."""


def report(label: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> None:
    for row in compare_injections(ours, theirs, FARS):
        found, volume = (
            f"{row[f'{name}_ratio']:.3f} ± {row[f'{name}_error']:.3f}"
            for name in ("found", "volume")
        )
        counts = f"{row['found_first']:.0f} : {row['found_second']:.0f}"
        print(
            f"{label}, {row['far']:g} a year: found {counts} = {found}, volume {volume}", flush=True
        )


def withholding(folder: Path, kind: str):
    """Hide a class of glitches from the training, as if they were signals."""
    glitches = pd.DataFrame(StrainStore(next(folder.glob("strain/*/"))).glitches)
    spans = glitches[glitches["class"] == kind][["start", "duration"]].to_numpy()
    hidden = np.concatenate([np.arange(start, start + seconds + 1) for start, seconds in spans])
    train = inspiral_ranking.train_trees

    def train_without(client, learned, clean, injections, threshold, masked, *rest):
        masked = np.sort(np.append(masked, hidden))
        return train(client, learned, clean, injections, threshold, masked, *rest)

    return patch.object(inspiral_ranking, "train_trees", train_without)


def main(folder: str, preset: str, seconds: str, count: str, seed: str, *noises: str) -> None:
    print(describe_machine())
    common = {"simulation.duration": int(seconds), "simulation.seed": int(seed)}
    common |= {"injections.0.count": int(count), "injections.0.seed": int(seed)}
    common |= {"forest": {"study": False, "repeats": 1, "trees": 8}, "report.pages": 0}

    def injections(client, noise: str, ranking: str) -> pd.DataFrame:
        out = Path(folder, noise)
        kept = Path(folder, f"{preset}-{seconds}-{count}-{seed}-{noise}-{ranking}.parquet")
        if not kept.exists():
            settings = common | NOISES[noise] | RANKINGS[ranking]
            with withholding(out, ranking) if ranking in WITHHELD else nullcontext():
                run = gwdask.run(preset, out=out, settings=settings, client=client)
            assert run.summary["ranking"]["inspiral"] == settings["inspiral.ranking"]
            cpu = {name: round(own) for name, own in run.summary["cpu_seconds"].items()}
            print(f"{noise}, {ranking}: {cpu}; a worker's peak {peak_megabytes(client):.0f} MB")
            run.injections.to_parquet(kept)
        return pd.read_parquet(kept)

    with local_client() as client:
        for ours, theirs in COMPARISONS:
            if {ours[0], theirs[0]} <= set(noises or NOISES):
                tables = (injections(client, *own) for own in (ours, theirs))
                report(f"{' '.join(ours)} over {' '.join(theirs)}", *tables)


if __name__ == "__main__":
    main(*sys.argv[1:])
