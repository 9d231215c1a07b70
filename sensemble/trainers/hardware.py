"""Where a fit runs, and the torch settings that make it repeatable there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch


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
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        threads = torch.get_num_threads()
        torch.set_num_threads(self.threads)
        # The CPU kernels repeat as they are, and the switch would slow every allocation.
        if switches := self.device == "cuda" and not torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(True)
        try:
            with torch.random.fork_rng([0] if self.device == "cuda" else []):
                yield torch.device(self.device)
        finally:
            torch.set_num_threads(threads)
            if switches:
                torch.use_deterministic_algorithms(False)
