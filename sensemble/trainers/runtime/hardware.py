"""This module says where a fit runs, and sets torch up so that it is repeatable there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch

from ...core.errors import SensembleError
from .torch_settings import default_tensors, full_precision
from .transfer import release_resident

_SIGNS_OF_A_FULL_GPU = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
"""These appear in the out-of-memory errors of torch's allocator, CUDA, cuBLAS and cuDNN."""


class GpuMemoryError(SensembleError):
    """A fit ran out of GPU memory, and may succeed if fewer fits share the GPU."""


@dataclass(frozen=True)
class Hardware:
    """A run's device, threads and precision are fixed at its start, since each changes results."""

    device: str
    threads: int
    precision: Literal["fp32", "bf16"] = "fp32"

    def autocast(self) -> torch.autocast:
        """Return an autocast context, which is enabled only if the precision is bf16."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")

    def seed(self, seed: int) -> None:
        """Seed the devices in use. `torch.manual_seed` spends a millisecond on absent ones."""
        torch.default_generator.manual_seed(seed)
        if self.device == "cuda":
            torch.cuda.manual_seed(seed)

    @contextmanager
    def deterministic(self) -> Iterator[torch.device]:
        """Set torch up for repeatable work, and give the caller's settings back afterwards."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        try:
            with default_tensors(), _using_gpu() if self.device == "cuda" else _using_cpu():
                yield torch.device(self.device)
        except RuntimeError as error:
            if self.device == "cuda" and any(sign in str(error) for sign in _SIGNS_OF_A_FULL_GPU):
                raise GpuMemoryError(
                    "The GPU ran out of memory. Lower batch_size, or end other programs on the GPU."
                ) from error
            raise
        finally:
            torch.set_num_threads(threads)


@contextmanager
def _using_cpu() -> Iterator[None]:
    with torch.random.fork_rng([]), full_precision(torch.device("cpu")):
        yield


@contextmanager
def _using_gpu() -> Iterator[None]:
    settings: Any = torch.utils.deterministic
    was_on = torch.are_deterministic_algorithms_enabled()
    only_warned = torch.is_deterministic_algorithms_warn_only_enabled()
    before = settings.fill_uninitialized_memory, torch.backends.cudnn.benchmark
    torch.use_deterministic_algorithms(True, warn_only=only_warned)
    # Filling costs a kernel for each new tensor, and benchmarking is not deterministic.
    settings.fill_uninitialized_memory = torch.backends.cudnn.benchmark = False
    try:
        with torch.random.fork_rng([torch.cuda.current_device()]):
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        settings.fill_uninitialized_memory, torch.backends.cudnn.benchmark = before
        release_resident()  # so that an idle worker leaves the memory to the others
        torch.cuda.empty_cache()
