"""What a machine has, what a fit needs, and the fixed rules that match the two."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import numpy as np
import psutil
import torch
from torch import Tensor

from sensemble.core.dataset import Dataset
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.hardware import Hardware
from sensemble.trainers.models.timm_backbone import Backbone
from sensemble.trainers.precision import judging_convolutions
from sensemble.trainers.recipe import Recipe

_PROCESS_BYTES = 800_000_000
_SHARE_OF_MEMORY = 0.6
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ONE_AT_A_TIME = Lock()  # torch's thread count and random state belong to the whole process


@dataclass(frozen=True)
class Demand:
    memory: int
    """A worker's peak, in bytes, roughly."""
    suits_cpu_bf16: bool

    @classmethod
    def of(cls, recipe: Recipe, data: Dataset) -> "Demand":
        """From what a pass over the two longest clips keeps for its backward pass."""
        kept: dict[int, int] = {}

        def count(values: Tensor) -> Tensor:
            kept[values.untyped_storage().data_ptr()] = values.untyped_storage().nbytes()
            return values

        with _ONE_AT_A_TIME, Hardware("cpu", 1).deterministic():
            model = Classifier(recipe, data, fresh=False).eval()
            batch = model.pipeline.for_predicting(data.clips, np.argsort(data.clips.lengths)[-2:])
            with (
                torch.autograd.graph.saved_tensors_hooks(count, lambda values: values),
                judging_convolutions(model) as verdicts,
            ):
                model(batch)
        weights = {its.untyped_storage().data_ptr(): its.nbytes for its in model.parameters()}
        for_two = sum(size for place, size in kept.items() if place not in weights)
        memory = _PROCESS_BYTES + 6 * sum(weights.values()) + for_two * recipe.batch_size
        # A backbone's pictures have one size, so this pass has seen every shape that it will meet.
        return cls(memory, isinstance(recipe.model, Backbone) and all(verdicts))

    def taken_from(self, best: Hardware) -> Hardware:
        """What such a fit uses of the best that is on offer."""
        may_halve = best.device == "cuda" or self.suits_cpu_bf16
        return best if may_halve else replace(best, precision="fp32")


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    gpus: tuple[str, ...] = ()
    """Their names in CUDA_VISIBLE_DEVICES."""
    native_bf16: bool = False

    @classmethod
    def detect(cls) -> "Machine":
        """The cores are those that torch would use, so OMP_NUM_THREADS limits them."""
        cores, memory = torch.get_num_threads(), psutil.virtual_memory().total
        if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            memory = min(memory, int(limit))
        if not torch.cuda.is_available():
            return cls(cores, memory, (), torch.cpu.get_capabilities().get("avx512_bf16", False))
        count = torch.cuda.device_count()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return cls(cores, memory, tuple(visible.split(",")[:count]), native)

    @property
    def device(self) -> str:
        return "cuda" if self.gpus else "cpu"

    def room_for(self, demand: Demand) -> int:
        """How many such fits the memory holds."""
        return max(1, int(_SHARE_OF_MEMORY * self.memory // demand.memory))

    def hardware_for(self, demand: Demand, fits: int, workers: int | None = None) -> Hardware:
        """Fits side by side beat threads within a fit, so threads get only the cores left over."""
        side_by_side = workers or len(self.gpus) or min(fits, self.room_for(demand))
        threads = max(1, self.cores // side_by_side)
        best = Hardware(self.device, threads, "bf16" if self.native_bf16 else "fp32")
        return demand.taken_from(best)

    def lanes_for(self, demand: Demand, hardware: Hardware) -> int:
        """How many such fits run at once."""
        if hardware.device == "cuda":
            return max(1, len(self.gpus))
        return max(1, min(self.cores // hardware.threads, self.room_for(demand)))
