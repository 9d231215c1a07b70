"""Where a fit runs, and the torch settings that make it repeatable there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch

from ...core.errors import SensembleError
from .torch_settings import default_tensors, full_precision
from .transfer import release_resident

_SIGNS_OF_A_FULL_GPU = ("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED")
"""As torch's allocator, CUDA, cuBLAS and cuDNN each say it."""


class GpuMemoryError(SensembleError):
    """The fit may yet succeed with fewer others on its GPU."""


@dataclass(frozen=True)
class Hardware:
    """Fixed when a run is created, because each of these changes the bytes of the result."""

    device: str
    threads: int
    precision: Literal["fp32", "bf16"] = "fp32"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16")

    def seed(self, seed: int) -> None:
        """`torch.manual_seed` takes a millisecond, on devices that are not there."""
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
    # Filling costs a kernel for each new tensor, and benchmarking picks kernels by the clock.
    settings.fill_uninitialized_memory = torch.backends.cudnn.benchmark = False
    try:
        with torch.random.fork_rng([torch.cuda.current_device()]):
            yield
    finally:
        torch.use_deterministic_algorithms(was_on, warn_only=only_warned)
        settings.fill_uninitialized_memory, torch.backends.cudnn.benchmark = before
        release_resident()  # so that an idle worker leaves the memory to the others
        torch.cuda.empty_cache()
