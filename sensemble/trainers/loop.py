"""The training loop runs a fit's epochs, with their validations, checkpoints and early stop."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..core.errors import SensembleError
from ..data.dataset import Dataset
from ..scoring.metrics import LogLoss
from .balancing import balanced_rows
from .batch import Batch
from .batching import batches_at_once, draw_batches, steps_per_epoch
from .checkpoints import Checkpoints
from .classifier import Classifier, ClassifierOutput
from .job import FitCallbacks, Job
from .learner import Learner
from .objective import Objective
from .step import TrainStep, will_replay


def train_loop(
    model: Classifier, job: Job, data: Dataset, callbacks: FitCallbacks, checkpoints: Checkpoints
) -> tuple[Classifier, ClassifierOutput | None]:
    """Train the model by gradient descent, from the restored checkpoint if there is one.

    Return the model to keep, which is the EMA copy if the recipe has one, and its last validation
    predictions. Those are None after an early stop, or without validation clips.
    """
    recipe, clips, device = model.recipe, data.clips, job.hardware.device
    train, valid = clips.rows(job.train_ids), clips.rows(job.valid_ids)
    steps = steps_per_epoch(len(train), recipe.batch_size)
    at_once = batches_at_once(recipe, clips, model.pipeline.values_per_clip(clips), device)
    objective, target = Objective(recipe, data, job), data.for_head(recipe.target)
    report_every = 1 if recipe.early_stopping else math.ceil(recipe.epochs / recipe.validations)
    learner = Learner(model, recordable=will_replay(recipe, clips, device))
    learner.restore(checkpoints.restored)
    train_step = TrainStep(model, learner, objective, job.hardware)
    resumed, scores = checkpoints.position.steps, checkpoints.position.scores
    all_steps, predictions = steps * recipe.epochs, None

    def augmented_batches(epoch: int) -> Iterator[tuple[int, np.ndarray, Batch]]:
        """Yield the epoch's remaining batches, each with its index and its rows of the dataset."""
        rng = job.randomness(epoch)
        sampled = balanced_rows(train, target.labels[train], recipe.balanced_sampling, rng)
        drawn = draw_batches(recipe, clips, sampled, rng, device)
        done = max(resumed - epoch * steps, 0)
        for first in range(done - done % at_once, steps, at_once):
            group, rng = drawn[first : first + at_once], job.randomness(epoch, first, "augment")
            together = model.pipeline.for_training(
                clips, np.concatenate(group), objective.annotations, rng
            )
            ends = np.cumsum([len(rows) for rows in group])
            for index, (rows, end) in enumerate(zip(group, ends, strict=True), first):
                if index >= done:
                    yield index, rows, together.select(slice(end - len(rows), end))

    def require_finite(values: float | np.ndarray, epoch: int) -> None:
        if not np.isfinite(values).all():
            raise SensembleError(
                f"The loss turned NaN or infinite in epoch {epoch + 1} of {job.name}. Lower "
                f"optimizer.lr (now {recipe.optimizer.lr:g}) or the weights of the loss terms."
            )

    epochs = range(max(resumed - 1, 0) // steps, recipe.epochs)
    batches = augmented_batches(epochs.start)
    for epoch in epochs:
        model.train()
        model.heads.dropout.train(epoch >= recipe.model.dropout_after)
        for index, rows, batch in batches:
            step = epoch * steps + index
            batch, share = recipe.mixing(batch, job.randomness(epoch, index))
            with checkpoints.stopwatch:
                learner.set_rate(recipe.optimizer.rate(step, steps, recipe.epochs))
                train_step(batch, rows, share, epoch, step / all_steps)
                learner.update_averages(step)
            is_last = step + 1 == all_steps
            # A finished seed is stored only once the other seeds finish, which may take hours.
            checkpoints.offer(step + 1, learner.state, now=is_last and recipe.seeds > 1)
            callbacks.step(epoch, step + 1, checkpoints.seconds)

        if epoch + 1 in epochs:
            # Prefetch before reading the loss, so that the host augments while a GPU trains.
            upcoming = augmented_batches(epoch + 1)
            batches = chain([next(upcoming)], upcoming)
        curves = {
            "train_loss": learner.epoch_loss.item() / steps,
            "learning_rate": recipe.optimizer.rate((epoch + 1) * steps - 1, steps, recipe.epochs),
        }
        learner.epoch_loss.zero_()
        require_finite(curves["train_loss"], epoch)
        if (recipe.epochs - 1 - epoch) % report_every:
            continue
        if len(valid):
            in_bf16 = job.hardware.precision == "bf16" and epoch < recipe.epochs - 1
            predictions = learner.result.predict(
                clips, valid, bf16=in_bf16, timer=checkpoints.stopwatch
            )
            probabilities = predictions.probabilities[recipe.target]
            require_finite(probabilities, epoch)
            score = target.metric(target.labels[valid], probabilities)
            curves["valid_log_loss"] = LogLoss()(target.labels[valid], probabilities)
            curves[f"valid_{target.metric.name}"] = score
            scores.append(target.metric.oriented(score))
        callbacks.epoch(epoch, curves)
        if recipe.early_stopping and recipe.early_stopping.should_stop(scores):
            return learner.result, None
    return learner.result, predictions
