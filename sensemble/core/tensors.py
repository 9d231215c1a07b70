"""Brings arrays of any framework and device to NumPy, without importing any framework."""

from typing import Any


def on_host(values: Any) -> Any:
    """Convert tensors, or a list of them, to NumPy. Anything else is returned as it is."""
    if hasattr(values, "detach"):  # torch
        tensor = values.detach().cpu()
        is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy lacks bfloat16
        return (tensor.float() if is_narrow else tensor).numpy()
    if hasattr(values, "__cuda_array_interface__") and hasattr(values, "get"):  # CuPy
        return values.get()
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return [on_host(value) for value in values]
    return values
