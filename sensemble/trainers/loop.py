"""The training loop."""

import math
from collections.abc import Iterator

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.metrics import LogLoss
from sensemble.trainers.batch import Batch
from sensemble.trainers.batching import batches_at_once, draw_batches, steps_per_epoch
from sensemble.trainers.checkpoints import Checkpoints
from sensemble.trainers.classifier import Answers, Classifier
from sensemble.trainers.job import Job, Sink
from sensemble.trainers.learner import Learner
from sensemble.trainers.losses import Outputs
from sensemble.trainers.objective import Objective


def descend(
    model: Classifier, job: Job, data: Dataset, sink: Sink, checkpoints: Checkpoints
) -> tuple[Classifier, Answers | None]:
    """The model after its last epoch, and its answers for the job's validation rows."""
    recipe, clips = model.recipe, data.clips
    train, valid = clips.rows(job.train_ids), clips.rows(job.valid_ids)
    steps = steps_per_epoch(len(train), recipe.batch_size)
    at_once = batches_at_once(recipe, clips)
    objective, target = Objective(recipe, data, job), data.for_head(recipe.target)
    report_every = 1 if recipe.early_stopping else math.ceil(recipe.epochs / recipe.validations)
    learner = Learner(model)
    learner.restore(checkpoints.restored)
    resumed, scores = checkpoints.position.steps, checkpoints.position.scores
    last_step, answers = steps * recipe.epochs - 1, None

    def augmented_batches(epoch: int) -> Iterator[tuple[int, np.ndarray, Batch]]:
        """Those that are still to do, each with its number in the epoch."""
        batches = draw_batches(recipe, clips, train, job.randomness(epoch))
        done = max(resumed - epoch * steps, 0)
        for first in range(done - done % at_once, steps, at_once):
            group, rng = batches[first : first + at_once], job.randomness(epoch, first, "augment")
            together = model.pipeline.for_training(
                clips, np.concatenate(group), objective.annotations, rng
            )
            ends = np.cumsum([len(rows) for rows in group])
            for index, (rows, end) in enumerate(zip(group, ends, strict=True), first):
                if index >= done:
                    yield index, rows, together.select(slice(end - len(rows), end))

    def forward(batch: Batch) -> Outputs:
        with job.hardware.autocast():
            return model(batch)

    def require_finite(values: float | np.ndarray, epoch: int) -> None:
        if not np.isfinite(values).all():
            raise SensembleError(
                f"The loss turned NaN or infinite in epoch {epoch + 1} of {job.name}. Lower "
                f"optimizer.lr (now {recipe.optimizer.lr:g}) or the weights of the loss terms."
            )

    for epoch in range(max(resumed - 1, 0) // steps, recipe.epochs):
        model.train()
        model.heads.dropout.train(epoch >= recipe.model.dropout_after)
        for index, rows, batch in augmented_batches(epoch):
            step = epoch * steps + index
            batch, share = recipe.mixing(batch, job.randomness(epoch, index))
            loss_of = objective.of(batch, rows, share, step / (steps * recipe.epochs))
            with model.stopwatch:
                loss = loss_of(forward(batch))
                loss.backward()
                if recipe.awp is not None and epoch >= recipe.awp.after:
                    with recipe.awp.uphill(model):
                        loss_of(forward(batch)).backward()
                learner.update(step, recipe.optimizer.rate(step, steps, recipe.epochs), loss)
            # One of several seeds is stored only with the others, which may take hours.
            checkpoints.offer(step + 1, learner.state, now=step == last_step and recipe.seeds > 1)
            sink.step(epoch, step + 1, checkpoints.seconds)

        curves = {
            "train_loss": learner.epoch_loss.item() / steps,
            "learning_rate": recipe.optimizer.rate((epoch + 1) * steps - 1, steps, recipe.epochs),
        }
        learner.epoch_loss.zero_()
        require_finite(curves["train_loss"], epoch)
        if (recipe.epochs - 1 - epoch) % report_every:
            continue
        if len(valid):
            answers = learner.result.predict(clips, valid)
            found = answers.probabilities[recipe.target]
            require_finite(found, epoch)
            score = target.metric(target.labels[valid], found)
            curves["valid_log_loss"] = LogLoss()(target.labels[valid], found)
            curves[f"valid_{target.metric.name}"] = score
            scores.append(target.metric.oriented(score))
        sink.epoch(epoch, curves)
        if recipe.early_stopping and recipe.early_stopping.should_stop(scores):
            break
    return learner.result, answers
