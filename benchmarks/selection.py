"""Greedy ensemble selection at the published scale, beside AutoGluon's, on simulated predictions.

    pip install autogluon.core
    python benchmarks/selection.py

It writes 2.8 GB of scratch files. The last line is JSON; `ratio` is AutoGluon's time over ours.
"""

import argparse
import json
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
from scipy.special import softmax

from sensemble import Workspace
from sensemble.data.dataset import Dataset
from sensemble.ensemble.greedy import STEPS
from sensemble.ensemble.pool import Pool
from sensemble.ensemble.selection import Selection
from sensemble.scoring.predictions import Predictions

ROWS, CLASSES, FAMILIES, BLEND_SIZE = 14_742, 126, 5, 17

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Stored:
    """Holds a member as the registry does: fold scores at hand, and predictions on disk."""

    name: str
    fold_scores: dict[int, float]
    folder: Path
    family: str = ""

    def predictions(self) -> Predictions:
        return Predictions.load(self.folder)


def simulate(labels: np.ndarray, members: int) -> Iterator[np.ndarray]:
    """Simulate members that err alike: on hard rows, on similar classes, and by family.

    The best score about 0.9, as in the published system.
    """
    rng, rows = np.random.default_rng(0), np.arange(len(labels))

    def noise() -> np.ndarray:
        return rng.standard_normal((len(labels), CLASSES), dtype=np.float32)

    clarity = rng.gamma(6, 1.4, len(labels))
    shared, families = 0.8 * noise(), [0.5 * noise() for _ in range(FAMILIES)]
    shared[rows, labels ^ 1] += 2.5
    for member in range(members):
        logits = shared + families[member % FAMILIES] + 0.9 * noise()
        logits[rows, labels] += clarity * rng.uniform(0.75, 1.0)
        yield softmax(logits, axis=1)


def store(data: Dataset, folder: Path, members: int) -> list[Stored]:
    stored, folds = [], tuple(fold.index for fold in data.folds)
    for member, values in enumerate(simulate(data.labels, members)):
        Predictions(data.ids, data.classes, values, data.fingerprint, folds).save(
            folder / str(member)
        )
        scores = {f.index: data.metric(data.labels[f.valid], values[f.valid]) for f in data.folds}
        stored.append(Stored(str(member), scores, folder / str(member)))
    return stored


def ours(data: Dataset, members: list[Stored]) -> np.ndarray:
    """Select from closed files, so that opening and reading them is counted."""
    return Selection("greedy").choose(Pool(data, members), range(len(data.folds)))


def peer(data: Dataset, members: list[Stored]) -> tuple[float, np.ndarray]:
    """Time AutoGluon's selection, on arrays that are in memory before its clock starts."""
    from autogluon.core.metrics import accuracy
    from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

    arrays = [np.array(member.predictions().probabilities) for member in members]
    selection = EnsembleSelection(STEPS, "multiclass", accuracy)
    return timed(lambda: selection.fit(arrays, data.labels).weights_)


def timed(work: Callable[[], _Result]) -> tuple[float, _Result]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def peak_megabytes(work: Callable[[], object]) -> float:
    """Measure what Python and NumPy allocate, which leaves out the mapped files."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def through_the_registry(ws: Workspace, data: Dataset, members: list[Stored]) -> dict[str, float]:
    for member in members:
        values = member.predictions().probabilities
        with ws.run(data, name=member.name) as run:
            for fold in data.folds:
                run.log_fold(fold, values[fold.valid], classes=data.classes)
    return {
        "blend_17_seconds": timed(lambda: ws.blend(data, top=len(members)))[0],
        "blend_17_greedy_seconds": timed(lambda: ws.blend(data, method="greedy"))[0],
        "blend_17_default_seconds": timed(lambda: ws.blend(data))[0],
        "scaling_17_seconds": timed(lambda: ws.analysis(data).scaling())[0],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=371)
    parser.add_argument("--without-peer", action="store_true", help="time only Sensemble")
    options = parser.parse_args()

    with TemporaryDirectory() as scratch:
        ws = Workspace(Path(scratch) / "workspace")
        data = ws.add_data("simulated", {"label": np.arange(ROWS) % CLASSES})
        members = store(data, Path(scratch), options.members)

        def score(weights: np.ndarray) -> float:
            return data.metric(data.labels, Pool(data, members).mix(weights, np.arange(ROWS))[1])

        def median_seconds(some: list[Stored]) -> float:
            return float(np.median([timed(lambda: ours(data, some))[0] for _ in range(5)]))

        seconds = median_seconds(members)
        result = {
            "members": len(members),
            "best_member": max(np.mean([*member.fold_scores.values()]) for member in members),
            "seconds": seconds,
            "score": score(ours(data, members)),
            "seconds_for_a_tenth": median_seconds(members[: len(members) // 10]),
            "peak_mb": peak_megabytes(lambda: ours(data, members)),
            **through_the_registry(ws, data, members[:BLEND_SIZE]),
        }
        if not options.without_peer:
            peer_seconds, weights = peer(data, members)
            result |= {
                "peer_seconds": peer_seconds,
                "peer_score": score(weights),
                "ratio": peer_seconds / seconds,
            }
    print(json.dumps({key: round(value, 5) for key, value in result.items()}))


if __name__ == "__main__":
    main()
