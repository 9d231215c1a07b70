"""The training loop."""

import math
from collections.abc import Iterator

import numpy as np

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.metrics import LogLoss
from sensemble.trainers.batch import Batch
from sensemble.trainers.batching import batches_at_once, draw_batches, steps_per_epoch
from sensemble.trainers.classifier import Answers, Classifier
from sensemble.trainers.job import Job, Sink
from sensemble.trainers.losses import Outputs
from sensemble.trainers.objective import Objective
from sensemble.trainers.weights import Lookahead, MovingAverage


def descend(
    model: Classifier, job: Job, data: Dataset, sink: Sink
) -> tuple[Classifier, Answers | None]:
    """The model after its last epoch, and its answers for the job's validation rows."""
    recipe, clips = model.recipe, data.clips
    train, valid = clips.rows(job.train_ids), clips.rows(job.valid_ids)
    steps = steps_per_epoch(len(train), recipe.batch_size)
    at_once = batches_at_once(recipe, clips)
    objective, target = Objective(recipe, data, job), data.for_head(recipe.target)
    report_every = 1 if recipe.early_stopping else math.ceil(recipe.epochs / recipe.validations)
    optimizer, parameters = recipe.optimizer.build(model), list(model.parameters())
    lookahead = Lookahead(model, recipe.optimizer.lookahead)
    average = MovingAverage(model, recipe.ema)
    average.network.stopwatch = model.stopwatch
    scores, answers = [], None

    def augmented_batches(epoch: int) -> Iterator[tuple[np.ndarray, Batch]]:
        batches = draw_batches(recipe, clips, train, job.randomness(epoch))
        for first in range(0, steps, at_once):
            group, rng = batches[first : first + at_once], job.randomness(epoch, first, "augment")
            together = model.pipeline.for_training(
                clips, np.concatenate(group), objective.annotations, rng
            )
            for rows, end in zip(group, np.cumsum([len(rows) for rows in group]), strict=True):
                yield rows, together.select(slice(end - len(rows), end))

    def forward(batch: Batch) -> Outputs:
        with job.hardware.autocast():
            return model(batch)

    def require_finite(values: float | np.ndarray, epoch: int) -> None:
        if not np.isfinite(values).all():
            raise SensembleError(
                f"The loss turned NaN or infinite in epoch {epoch + 1} of {job.name}. Lower "
                f"optimizer.lr (now {recipe.optimizer.lr:g}) or the weights of the loss terms."
            )

    for epoch in range(recipe.epochs):
        model.train()
        model.heads.dropout.train(epoch >= recipe.model.dropout_after)
        total_loss = parameters[0].new_zeros(())
        for index, (rows, batch) in enumerate(augmented_batches(epoch)):
            step = epoch * steps + index
            batch, share = recipe.mixing(batch, job.randomness(epoch, index))
            loss_of = objective.of(batch, rows, share, step / (steps * recipe.epochs))
            rate = recipe.optimizer.rate(step, steps, recipe.epochs)
            for group in optimizer.param_groups:
                group["lr"] = rate

            with model.stopwatch:
                loss = loss_of(forward(batch))
                loss.backward()
                if recipe.awp is not None and epoch >= recipe.awp.after:
                    with recipe.awp.uphill(model):
                        loss_of(forward(batch)).backward()
                recipe.optimizer.clip_gradients(parameters)
                optimizer.step()
                optimizer.zero_grad()
                lookahead.update(step)
                average.update(step)
            total_loss += loss.detach()
            sink.step(epoch)

        curves = {"train_loss": total_loss.item() / steps, "learning_rate": rate}
        require_finite(curves["train_loss"], epoch)
        if (recipe.epochs - 1 - epoch) % report_every:
            continue
        if len(valid):
            answers = average.network.predict(clips, valid)
            found = answers.probabilities[recipe.target]
            require_finite(found, epoch)
            score = target.metric(target.labels[valid], found)
            curves["valid_log_loss"] = LogLoss()(target.labels[valid], found)
            curves[f"valid_{target.metric.name}"] = score
            scores.append(target.metric.oriented(score))
        sink.epoch(epoch, curves)
        if recipe.early_stopping and recipe.early_stopping.should_stop(scores):
            break
    return average.network, answers
