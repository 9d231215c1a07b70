"""Running a job, with its progress shown and its curves passed on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sensemble.core.dataset import Dataset
from sensemble.core.progress import Advance, Progress
from sensemble.trainers.job import Fit, Job
from sensemble.trainers.loop import fit, steps_per_epoch

Curves = Callable[[int, dict[str, float]], None]
"""Takes an epoch's number, from 1, and its metrics."""


def fit_every_seed(
    job: Job, data: Dataset, title: str, progress: Progress, curves: Curves | None = None
) -> Fit:
    """One job for each of the recipe's seeds. The curves are the first one's."""
    recipe, fits = job.recipe, []
    steps = recipe["epochs"] * steps_per_epoch(len(job.train_ids), recipe["batch_size"])
    with progress.task(title, steps * recipe["seeds"]) as advance:
        for offset in range(recipe["seeds"]):
            own = replace(job, recipe=recipe | {"seed": recipe["seed"] + offset})
            sink = _Sink(recipe["epochs"], advance, None if offset else curves)
            fits.append(fit(own, data, sink))
    return Fit.committee(fits)


@dataclass
class _Sink:
    epochs: int
    advance: Advance
    curves: Curves | None
    last_loss: str = ""

    def step(self, epoch: int) -> None:
        self.advance(f"epoch {epoch + 1}/{self.epochs}{self.last_loss}")

    def epoch(self, epoch: int, metrics: dict[str, float]) -> None:
        if self.curves is not None:
            self.curves(epoch + 1, metrics)
        self.last_loss = f", loss {metrics['train_loss']:.3f}"
