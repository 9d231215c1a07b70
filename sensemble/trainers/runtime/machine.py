"""Fixed rules match a machine's cores, memory and GPUs to the resources that a fit needs."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

import numpy as np
import psutil
import torch
from torch import Tensor

from ...data.dataset import Dataset
from ..batching import batches_at_once
from ..classifier import Classifier
from ..models.timm_backbone import Backbone
from ..recipe import Recipe
from .bf16 import judging_convolutions
from .hardware import Hardware
from .transfer import RESIDENT_SHARE

_PROCESS_BYTES = 800_000_000
_CUDA_PROCESS_BYTES = 2_500_000_000
"""A process takes this much host memory once CUDA's libraries are loaded."""
_CUDA_CONTEXT_BYTES = 800_000_000
_COPIES_IN_AUGMENTATION = 6
_SHARE_OF_MEMORY, _SHARE_OF_GPU_MEMORY = 0.6, 0.8
_KEEPS_A_GPU_BUSY = 8_000_000_000
"""A fit of more bytes than this saturates a GPU, so that sharing would only delay each result."""
_MOST_ON_A_GPU = 5
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ONE_AT_A_TIME = Lock()  # torch's thread count and random state belong to the whole process


@dataclass(frozen=True)
class ResourceEstimate:
    """This estimates the memory that one fit needs, and says whether it gains from bf16."""

    memory: int
    """A worker's host memory peaks at roughly this many bytes."""
    suits_cpu_bf16: bool
    gpu_memory: int = 0
    """GPU memory peaks at roughly this many bytes, not counting the data."""
    data_bytes: int = 0
    """The sensors that the fit reads take this many bytes, and stay on a GPU if there is room."""
    most_on_a_gpu: int | None = None
    """After an out-of-memory error, at most this many such fits may share a GPU."""

    @classmethod
    def of(cls, recipe: Recipe, data: Dataset) -> "ResourceEstimate":
        """Estimate a fit from the activations saved by a forward pass on the two longest clips."""
        saved: dict[int, int] = {}

        def count(values: Tensor) -> Tensor:
            saved[values.untyped_storage().data_ptr()] = values.untyped_storage().nbytes()
            return values

        with _ONE_AT_A_TIME, Hardware("cpu", 1).deterministic():
            model = Classifier(recipe, data, fresh=False).eval()
            batch = model.pipeline.for_predicting(data.clips, np.argsort(data.clips.lengths)[-2:])
            with (
                torch.autograd.graph.saved_tensors_hooks(count, lambda values: values),
                judging_convolutions(model) as verdicts,
            ):
                model(batch)
        weights = {
            tensor.untyped_storage().data_ptr(): tensor.nbytes for tensor in model.parameters()
        }
        for_two = sum(size for address, size in saved.items() if address not in weights)
        activations = for_two * recipe.batch_size
        network = 6 * sum(weights.values()) + activations
        values = model.pipeline.values_per_clip(data.clips)
        at_once = batches_at_once(recipe, data.clips, values, "cuda") * recipe.batch_size
        augmentation = _COPIES_IN_AUGMENTATION * 4 * values * min(at_once, len(data))
        splits = [data.clips] if data.test is None else [data.clips, data.test]
        return cls(
            _PROCESS_BYTES + network,
            # A backbone's pictures have one size, so this pass has seen every shape it will meet.
            isinstance(recipe.model, Backbone) and all(verdicts),
            _CUDA_CONTEXT_BYTES + network + augmentation,
            sum(map(model.pipeline.stored_bytes, splits)),
        )

    def taken_from(self, best: Hardware) -> Hardware:
        """Return the hardware `best`, in fp32 if this fit does not suit bf16 on its device."""
        may_use_bf16 = best.device == "cuda" or self.suits_cpu_bf16
        return best if may_use_bf16 else replace(best, precision="fp32")


SMALLEST = ResourceEstimate(memory=1, suits_cpu_bf16=False)
"""This estimate stands for a fit that memory does not limit."""


@dataclass(frozen=True)
class Machine:
    """A machine has cores, memory and GPUs, which decide how many fits run at once."""

    cores: int
    memory: int
    gpus: tuple[str, ...] = ()
    """The GPUs are named as in CUDA_VISIBLE_DEVICES."""
    native_bf16: bool = False
    gpu_memory: int = 0
    """The smallest GPU has this many bytes."""

    @classmethod
    def detect(cls) -> "Machine":
        """Describe this machine. The cores are torch's threads, so OMP_NUM_THREADS limits them."""
        cores, memory = torch.get_num_threads(), psutil.virtual_memory().total
        if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
            memory = min(memory, int(limit))
        if not torch.cuda.is_available():
            return cls(cores, memory, (), torch.cpu.get_capabilities().get("avx512_bf16", False))
        count = torch.cuda.device_count()
        visible = os.environ.get("CUDA_VISIBLE_DEVICES") or ",".join(map(str, range(count)))
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        smallest = min(torch.cuda.get_device_properties(at).total_memory for at in range(count))
        return cls(cores, memory, tuple(visible.split(",")[:count]), native, smallest)

    @property
    def device(self) -> str:
        """Fits run on `cuda` if there is a GPU, and otherwise on `cpu`."""
        return "cuda" if self.gpus else "cpu"

    @property
    def most_fits(self) -> int:
        """This many of the smallest fits can run at once."""
        return len(self.gpus) * self.fits_on_a_gpu(SMALLEST) if self.gpus else self.cores

    def room_for(self, estimate: ResourceEstimate) -> int:
        """Return how many such fits the host's memory holds."""
        return max(1, int(_SHARE_OF_MEMORY * self.memory // estimate.memory))

    def fits_on_a_gpu(self, estimate: ResourceEstimate) -> int:
        """Return how many such fits share a GPU, which one small fit would leave mostly idle."""
        if estimate.gpu_memory > _KEEPS_A_GPU_BUSY:
            return 1
        resident = min(estimate.data_bytes, RESIDENT_SHARE * self.gpu_memory)
        limits = (
            _SHARE_OF_GPU_MEMORY * self.gpu_memory // max(estimate.gpu_memory + resident, 1),
            _SHARE_OF_MEMORY * self.memory // _CUDA_PROCESS_BYTES // len(self.gpus),
            self.cores // len(self.gpus),
            _MOST_ON_A_GPU,
        )
        return max(1, int(min(limits)))

    def hardware_for(
        self, estimate: ResourceEstimate, fits: int, workers: int | None = None
    ) -> Hardware:
        """Choose a fit's hardware. Parallel fits beat threads, which get only the spare cores."""
        room = (
            len(self.gpus) * self.fits_on_a_gpu(estimate) if self.gpus else self.room_for(estimate)
        )
        threads = max(1, self.cores // (workers or min(fits, room)))
        return estimate.taken_from(self.best_hardware(threads))

    def best_hardware(self, threads: int) -> Hardware:
        """Return the fastest device and precision that this machine offers."""
        return Hardware(self.device, threads, "bf16" if self.native_bf16 else "fp32")

    def slots_for(self, estimate: ResourceEstimate, hardware: Hardware) -> int:
        """Return how many such fits run at once on the CPU."""
        return max(1, min(self.cores // hardware.threads, self.room_for(estimate)))
