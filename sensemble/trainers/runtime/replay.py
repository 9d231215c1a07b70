"""A training step is recorded once as a CUDA graph, and replayed on later batches.

A GPU runs a small network's kernels faster than Python can launch them, and a replay launches them
all at once. It runs no Python, so whatever differs between steps must be in the input tensors or in
the key. A replay equals an eager step bit for bit, so a resumed fit may record at other steps.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, Protocol, Self, TypeVar

import torch
from torch import Tensor

from .transfer import forbidding_transfers

_EAGER_STEPS = 2
"""These warm-up steps create the optimiser's state and cuDNN's plans, which a recording cannot."""
_MOST_RECORDINGS = 32

Action = Callable[[], None]


class TensorInputs(Protocol):
    """The inputs of a replayed step must be able to list and to copy their tensors."""

    def tensors(self) -> list[Tensor]:
        """Return every tensor that the step reads, always in the same order."""

    def clone(self) -> Self:
        """Return inputs that share no memory with those of any other step."""


_Inputs = TypeVar("_Inputs", bound=TensorInputs)


class CudaGraphs:
    """This records a function without running it. Graphs share memory, so none returns a value."""

    def __init__(self) -> None:
        self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, function: Action) -> Action:
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        generator = torch.cuda.default_generators[stream.device_index]
        random_state = generator.clone_state()
        try:
            with torch.cuda.graph(graph, pool=self._pool), _forbidding_reads():
                function()
        except Exception:
            # When CUDA itself breaks off a capture, torch leaves these three in capture mode.
            torch.cuda.set_stream(stream)
            generator.graphsafe_set_state(random_state)
            with suppress(RuntimeError):
                torch._C._cuda_endAllocateToPool(stream.device_index, self._pool)
            raise
        return graph.replay


RECORDERS: dict[str, Callable[[], Callable[[Action], Action]]] = {"cuda": CudaGraphs}
"""Each type of device that can replay a step has a recorder here."""


class Replay(Generic[_Inputs]):
    """This runs a step eagerly until it has seen a key a few times, and then replays it."""

    def __init__(self, device: str, step: Callable[[_Inputs], None], undo: Action) -> None:
        """`undo` clears what a half-recorded step has left in Python, such as gradients."""
        self._step, self._undo = step, undo
        self._record: Callable[[Action], Action] | None = RECORDERS[device]()
        self._recordings: dict[Hashable, tuple[list[Tensor], Action]] = {}
        self._seen = Counter[Hashable]()

    def __call__(self, key: Hashable, inputs: _Inputs) -> None:
        """Run one step. `key` must hold every Python value that it branches on, except shapes."""
        tensors = inputs.tensors()
        key = key, *(values.shape for values in tensors)
        if key in self._recordings:
            recorded_inputs, replay = self._recordings[key]
            torch._foreach_copy_(recorded_inputs, tensors)
            replay()
            return
        # Eager steps get copies too, since kernels are chosen by how their inputs lie in memory.
        inputs = inputs.clone()
        self._seen[key] += 1
        is_due = self._seen[key] > _EAGER_STEPS and len(self._recordings) < _MOST_RECORDINGS
        if is_due and self._try_recording(key, inputs):
            self._recordings[key][1]()
        else:
            self._step(inputs)

    def _try_recording(self, key: Hashable, inputs: _Inputs) -> bool:
        if self._record is None:
            return False
        tensors = inputs.tensors()
        try:
            with torch.random.fork_rng([]), forbidding_transfers():
                self._recordings[key] = tensors, self._record(lambda: self._step(inputs))
        except Exception as error:
            self._record = None
            self._recordings.clear()
            self._undo()
            warnings.warn(
                "The training step could not be recorded, so the fit goes on more slowly, to the "
                f"same result. The cause: {error.__context__ or error}",
                RuntimeWarning,
                stacklevel=1,
            )
        return self._record is not None


@contextmanager
def _forbidding_reads() -> Iterator[None]:
    """Make a device-to-host read raise before CUDA sees it, which keeps the capture valid."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch warns that it may miss some reads
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
