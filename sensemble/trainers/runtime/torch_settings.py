"""These contexts shield a model from the global torch settings of the program that runs it.

A setting is changed only if it has to be, and is put back afterwards.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


@contextmanager
def default_tensors() -> Iterator[None]:
    """Make new tensors float32 and on the CPU, and turn the caller's autocast off."""
    with ExitStack() as stack:
        if (dtype := torch.get_default_dtype()) != torch.float32:
            stack.callback(torch.set_default_dtype, dtype)
            torch.set_default_dtype(torch.float32)
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
            stack.enter_context(torch.autocast(device, enabled=False))
        yield


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Make the device's float32 kernels deterministic, without rounding to TF32 or bf16."""
    backends: Any = torch.backends
    with ExitStack() as stack:
        kernels = [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
        if device.type == "cuda":
            kernels = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
            for name, value in {"benchmark": False, "deterministic": True}.items():
                stack.callback(setattr, backends.cudnn, name, getattr(backends.cudnn, name))
                setattr(backends.cudnn, name, value)
        # `allow_tf32` is avoided, because it raises once a program has set `fp32_precision`.
        for kernel in kernels:
            if kernel.fp32_precision not in ("none", "ieee"):
                stack.callback(_restore_precision, kernel, kernel.fp32_precision)
                kernel.fp32_precision = "ieee"
        yield


def _restore_precision(kernel: Any, precision: str) -> None:
    kernel.fp32_precision = "none"  # a kernel that followed the global setting follows it again
    if kernel.fp32_precision != precision:
        kernel.fp32_precision = precision
