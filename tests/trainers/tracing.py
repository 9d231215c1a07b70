"""Recording and replay on a CPU, with the rules of a CUDA graph.

A recording is the list of torch's operations with the very tensors and Python numbers that they
were given. Recording changes no tensor, and a replay runs no Python of the step.
"""

import sys
from contextlib import contextmanager

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from sensemble.trainers import step
from sensemble.trainers.runtime import replay, shapes


class Recording(TorchDispatchMode):
    replays = 0

    def __init__(self):
        super().__init__()
        self.operations, self.made, self.before = [], set(), {}

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing operation")
        for tensor in _tensors((args, kwargs)):
            if id(tensor) not in self.made and id(tensor) not in self.before:
                self.before[id(tensor)] = tensor, tensor.clone()
        result = operation(*args, **(kwargs or {}))
        self.made |= {id(tensor) for tensor in _tensors(result)} - self.before.keys()
        self.operations.append((operation, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def undo(self):
        for tensor, values in reversed(self.before.values()):
            if not torch.equal(tensor, values):
                tensor.copy_(values)

    def replay(self):
        Recording.replays += 1
        fresh = {}
        # Below autograd, as they were recorded. oneDNN's LSTM must see gradients as enabled.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            for operation, args, kwargs, recorded in self.operations:
                args, kwargs = tree_map_only(
                    torch.Tensor, lambda tensor: fresh.get(id(tensor), tensor), (args, kwargs)
                )
                results = _tensors(operation(*args, **kwargs))
                fresh.update(zip(map(id, _tensors(recorded)), results, strict=True))


class Watching(TorchDispatchMode):
    """Under any mode, a few of torch's gradients round differently. So eager steps get one too."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return operation(*args, **(kwargs or {}))


def _watched_step(*arguments, train_step=step._train_step):
    with Watching():
        train_step(*arguments)


def record(function):
    try:
        with Recording() as recording:
            function()
    finally:
        recording.undo()
    return recording.replay


@contextmanager
def as_on_a_gpu(replays=True):
    """The CPU follows a GPU's rules for shapes and optimisers, and gives a count of the replays."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shapes, "FEW_SHAPES_ON", {"cpu"})
        patch.setitem(replay.RECORDERS, "cpu", lambda: record)
        radam = sys.modules["torch.optim.radam"]
        patch.setattr(radam, "_get_capturable_supported_devices", lambda **_: ["cpu"])
        patch.setattr(Recording, "replays", 0)
        patch.setattr(step, "_train_step", _watched_step)
        if not replays:
            patch.setattr(replay, "_MOST_RECORDINGS", 0)
        yield lambda: Recording.replays


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]
