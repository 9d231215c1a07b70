"""The training loop."""

import math
import time

import numpy as np
import torch

from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.hashing import derive_seed
from sensemble.core.metrics import LogLoss
from sensemble.trainers.batch import Batch
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.job import Fit, Job, Sink
from sensemble.trainers.recipe import Recipe


def fit(job: Job, data: Dataset, sink: Sink) -> Fit:
    """Train on the job's rows, and predict its other rows with the last epoch's weights."""
    if job.fingerprint != data.fingerprint:
        raise SensembleError(f"This job was made for other data than '{data.name}'.")
    started = time.perf_counter()
    recipe = Recipe.from_settings(job.recipe)
    train, valid = data.clips.rows(job.train_ids), data.clips.rows(job.valid_ids)
    steps = steps_per_epoch(len(train), recipe.batch_size)

    def randomness(*moment: object) -> np.random.Generator:
        """Seed torch and NumPy from the moment alone, so no step depends on an earlier draw."""
        seed = derive_seed(recipe.seed, job.name, *moment)
        torch.manual_seed(seed)
        return np.random.default_rng(seed)

    with job.hardware.deterministic() as device:
        randomness("start")
        model = Classifier(recipe, data.clips, len(data.classes))
        model.standardize.fit(data.clips, train)
        optimizer = recipe.optimizer.build(model.to(device))
        scores = []

        for epoch in range(recipe.epochs):
            model.train()
            total_loss = torch.zeros((), device=device)
            shuffled = randomness(epoch).permutation(train)
            for index, rows in enumerate(np.array_split(shuffled, steps)):
                rng, step = randomness(epoch, index), epoch * steps + index
                batch = model.standardize(Batch.load(data.clips, rows, device))
                batch = recipe.features.apply_resize(recipe.augment(batch, rng))
                batch, targets = recipe.mixing(batch, data.labels[rows], rng)

                with job.hardware.autocast():
                    outputs = model(batch)
                progress = step / (steps * recipe.epochs)
                terms = [term.weight * term(outputs, targets, progress) for term in recipe.terms]
                loss = torch.stack(terms).sum()
                loss.backward()

                rate = recipe.optimizer.rate(step, steps, recipe.epochs)
                for group in optimizer.param_groups:
                    group["lr"] = rate
                if recipe.optimizer.clip is not None:
                    torch.nn.utils.clip_grad_norm_(model.parameters(), recipe.optimizer.clip)
                optimizer.step()
                optimizer.zero_grad()
                total_loss += loss.detach()
                sink.step(epoch)

            mean_loss = total_loss.item() / steps
            probabilities, embeddings = model.predict_and_embed(data.clips, valid)
            if not (math.isfinite(mean_loss) and np.isfinite(probabilities).all()):
                raise SensembleError(
                    f"The loss turned NaN or infinite in epoch {epoch + 1} of {job.name}. Lower "
                    f"optimizer.lr (now {recipe.optimizer.lr:g}) or the weights of the loss terms."
                )
            score = data.metric(data.labels[valid], probabilities)
            curves = {
                "train_loss": mean_loss,
                "valid_log_loss": LogLoss()(data.labels[valid], probabilities),
                f"valid_{data.metric.name}": score,
                "learning_rate": rate,
            }
            sink.epoch(epoch, curves)
            scores.append(data.metric.oriented(score))
            if recipe.early_stopping and recipe.early_stopping.should_stop(scores):
                break

        test = None
        if data.test is not None and job.test_ids:
            test = model.predict(data.test, data.test.rows(job.test_ids))
    return Fit(probabilities, embeddings, test, model.weights(), time.perf_counter() - started)


def steps_per_epoch(rows: int, batch_size: int) -> int:
    """Batches are evened out: no row is dropped, and batch norm never meets a batch of one."""
    return max(1, min(math.ceil(rows / batch_size), rows // 2))
