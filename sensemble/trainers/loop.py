"""The training loop."""

import math
import time

import numpy as np
import torch

from sensemble.core.clips import Clips
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.hashing import derive_seed
from sensemble.core.metrics import LogLoss
from sensemble.core.outputs import ALL_SENSORS, Output
from sensemble.trainers.batch import Batch
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.losses import Outputs
from sensemble.trainers.objective import Objective
from sensemble.trainers.recipe import Recipe
from sensemble.trainers.weights import Lookahead, MovingAverage

_POINTS_ON_A_CURVE = 20


def fit(job: Job, data: Dataset, sink: Sink) -> Fit:
    """Train on the job's rows, and predict its other rows with the last epoch's weights."""
    if job.fingerprint != data.fingerprint:
        raise SensembleError(f"This job was made for other data than '{data.name}'.")
    started = time.perf_counter()
    recipe = Recipe.from_settings(job.recipe)
    train, valid = data.clips.rows(job.train_ids), data.clips.rows(job.valid_ids)
    steps = steps_per_epoch(len(train), recipe.batch_size)
    objective, target = Objective(recipe, data, job), data.for_head(recipe.target)
    report_every = 1 if recipe.early_stopping else math.ceil(recipe.epochs / _POINTS_ON_A_CURVE)

    def randomness(*moment: object) -> np.random.Generator:
        """Seed torch and NumPy from the moment alone, so no step depends on an earlier draw."""
        seed = derive_seed(recipe.seed, job.name, *moment)
        job.hardware.seed(seed)
        return np.random.default_rng(seed)

    def require_finite(values: float | np.ndarray, epoch: int) -> None:
        if not np.isfinite(values).all():
            raise SensembleError(
                f"The loss turned NaN or infinite in epoch {epoch + 1} of {job.name}. Lower "
                f"optimizer.lr (now {recipe.optimizer.lr:g}) or the weights of the loss terms."
            )

    with job.hardware.deterministic() as device:
        randomness("start")
        model = Classifier(recipe, data).to(device)
        model.pipeline.fit(data.clips, train)
        optimizer, parameters = recipe.optimizer.build(model), list(model.parameters())
        lookahead = Lookahead(model, recipe.optimizer.lookahead)
        average = MovingAverage(model, recipe.ema)
        scores = []

        def forward(batch: Batch) -> Outputs:
            with job.hardware.autocast():
                return model(batch)

        for epoch in range(recipe.epochs):
            model.train()
            model.heads.dropout.train(epoch >= recipe.model.dropout_after)
            total_loss = torch.zeros((), device=device)
            shuffled = randomness(epoch).permutation(train)
            for index, rows in enumerate(np.array_split(shuffled, steps)):
                rng, step = randomness(epoch, index), epoch * steps + index
                batch = model.pipeline.for_training(data.clips, rows, objective.annotations, rng)
                batch, share = recipe.mixing(batch, rng)
                loss_of = objective.of(batch, rows, share, step / (steps * recipe.epochs))

                loss = loss_of(forward(batch))
                loss.backward()
                if recipe.awp is not None and epoch >= recipe.awp.after:
                    with recipe.awp.uphill(model):
                        loss_of(forward(batch)).backward()

                rate = recipe.optimizer.rate(step, steps, recipe.epochs)
                for group in optimizer.param_groups:
                    group["lr"] = rate
                if recipe.optimizer.clip is not None:
                    torch.nn.utils.clip_grad_norm_(parameters, recipe.optimizer.clip, foreach=True)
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
                found = average.network.predict(data.clips, valid).probabilities[recipe.target]
                require_finite(found, epoch)
                score = target.metric(target.labels[valid], found)
                curves["valid_log_loss"] = LogLoss()(target.labels[valid], found)
                curves[f"valid_{target.metric.name}"] = score
                scores.append(target.metric.oriented(score))
            sink.epoch(epoch, curves)
            if recipe.early_stopping and recipe.early_stopping.should_stop(scores):
                break

        final = average.network
        oof, embeddings = _every_output(final, data.clips, job.valid_ids)
        test, _ = _every_output(final, data.test, job.test_ids)
        seconds, latency = time.perf_counter() - started, final.latency_ms(data.clips)
    return Fit(oof, embeddings, test, (final.weights(),), seconds, latency)


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are evened out: no row is dropped, and batch norm never meets a batch of one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))


def _every_output(
    model: Classifier, clips: Clips | None, ids: tuple[str, ...]
) -> tuple[dict[Output, np.ndarray], np.ndarray | None]:
    """The probabilities of each head in each view, and the embeddings with all the sensors."""
    if clips is None or not ids:
        return {}, None
    rows = clips.rows(ids)
    answers = {
        view: model.predict(clips, rows, view) for view in (ALL_SENSORS, *model.recipe.views)
    }
    probabilities = {
        Output(view, head): values
        for view, found in answers.items()
        for head, values in found.probabilities.items()
    }
    return probabilities, answers[ALL_SENSORS].embeddings
