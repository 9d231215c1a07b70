"""What the GPU benchmark compares with: a recipe's training steps, as a plain script has them.

It has torch's defaults and eager steps, a stock timm network, and a padded conv-transformer. The
other networks are Sensemble's own modules. Its batches wait ready in pinned memory, so its
augmentation costs it nothing, as with a DataLoader that always keeps up.
"""

import copy
import time
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import timm
import torch
from plain_conv_transformer import ConvTransformer
from torch import Tensor, nn

from sensemble.data.dataset import Dataset
from sensemble.trainers.batch import Batch
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.job import Job
from sensemble.trainers.models.layers import Padding
from sensemble.trainers.objective import Objective
from sensemble.trainers.optim.muon import Muon
from sensemble.trainers.recipe import Recipe

BATCHES = 3


class StockTimm(nn.Module):
    def __init__(self, backbone: str, channels: int) -> None:
        super().__init__()
        self.network = timm.create_model(backbone, in_chans=channels, num_classes=0)

    def forward(self, batch: Batch) -> Tensor:
        (maps,) = batch.sensors.values()
        return self.network(maps.transpose(1, 2).contiguous())


class Padded(ConvTransformer):
    def forward(self, batch: Batch) -> Tensor:
        padding = Padding.of(batch)
        return padding.mean(super().forward(batch.flat(), padding))


def network_for(recipe: Recipe, data: Dataset, autocast: torch.autocast) -> Classifier:
    model, options = Classifier(recipe, data), recipe.model.model_dump()
    if options["kind"] == "timm":
        model.encoder = StockTimm(options["backbone"], data.clips.sensors[0].shape[0])
    elif options["kind"] == "conv-transformer":
        model.encoder = Padded(model.pipeline.example().flat().shape[2], options)
    for layer in model.modules():
        if isinstance(layer, nn.RNNBase):  # which Sensemble's modules keep out of autocast
            layer.forward = autocast(layer.forward)
    return model


def optimizer_for(recipe: Recipe, model: nn.Module) -> torch.optim.Optimizer:
    options, parameters = recipe.optimizer, list(model.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": options.weight_decay},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optim = torch.optim
    kinds = {"adamw": optim.AdamW, "adam": optim.Adam, "radam": optim.RAdam, "muon": Muon}
    return kinds[options.algorithm](groups, options.lr)


def ms_a_step(job: Job, data: Dataset, use_autocast: bool, steps: int) -> float:
    recipe, device = Recipe.from_settings(job.recipe), job.hardware.device
    autocast = torch.autocast(device, torch.bfloat16, enabled=use_autocast)
    model, objective = network_for(recipe, data, autocast).to(device), Objective(recipe, data, job)
    optimizer, rng = optimizer_for(recipe, model), np.random.default_rng(0)
    average = copy.deepcopy(list(model.parameters())) if recipe.ema else []
    train = data.clips.rows(job.train_ids)
    model.pipeline.fit(data.clips, train)

    def prepared() -> tuple[Batch, np.ndarray, np.ndarray]:
        rows = rng.permutation(train)[: recipe.batch_size]
        batch = model.pipeline.for_training(data.clips, rows, objective.annotations, rng)
        batch, share = recipe.mixing(batch, rng)
        if device == "cuda":
            batch = batch.map(lambda _, values: values.contiguous().cpu().pin_memory())
        return batch, rows, share

    def step(batch: Batch, rows: np.ndarray, share: np.ndarray) -> None:
        sensors = {name: x.to(device, non_blocking=True) for name, x in batch.sensors.items()}
        batch = replace(batch, sensors=sensors)
        targets = objective.targets(batch, rows, share)

        def backward() -> None:
            with autocast:
                outputs = model(batch)
            objective.loss(outputs, targets, 0.5).backward()

        optimizer.zero_grad()
        backward()
        if recipe.awp:
            with recipe.awp.perturbed(model):
                backward()
        if recipe.optimizer.clip:
            nn.utils.clip_grad_norm_(model.parameters(), recipe.optimizer.clip)
        optimizer.step()
        if average:
            with torch.no_grad():
                torch._foreach_lerp_(average, list(model.parameters()), 1 - recipe.ema)

    def seconds_for(count: int) -> float:
        started = time.perf_counter()
        for inputs in islice(cycle(batches), count):
            step(*inputs)
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - started

    batches = [prepared() for _ in range(BATCHES)]
    model.train()
    seconds_for(BATCHES)  # every shape has now been met
    return 1000 * seconds_for(steps) / steps
