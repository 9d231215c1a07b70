"""Checkpoints within a fit, from which it goes on to the very bytes of an undisturbed one."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from .job import Job, Sink
from .runtime.timing import Clock, Stopwatch

_MOST_OF_THE_TIME = 0.015
_POSITION = "position"


@dataclass
class Position:
    """No random state is needed, since every step seeds itself."""

    steps: int = 0
    scores: list[float] = field(default_factory=list)
    """Of the validations so far, for early stopping."""
    seconds: float = 0.0
    network_seconds: float = 0.0


class Checkpoints:
    """Of one fit. They are safetensors, and leave through its sink."""

    def __init__(self, job: Job, sink: Sink, clock: Clock) -> None:
        self._sink, self._clock, self._every = sink, clock, job.checkpoint_seconds
        self.restored: dict[str, Tensor] = {}
        self.position, self._costs = Position(), list[float]()
        if content := sink.last_checkpoint():
            self.restored = safetensors.torch.load(content)
            self.position = Position(**json.loads(self.restored.pop(_POSITION).numpy().tobytes()))
        self.stopwatch = Stopwatch(clock, self.position.network_seconds)
        self._started, self._due = clock() - self.position.seconds, time.monotonic() + self._every

    @property
    def seconds(self) -> float:
        """Of the fit so far, with those before an interruption."""
        return self._clock() - self._started

    def offer(
        self, steps: int, state: Callable[[], Mapping[str, Tensor]], now: bool = False
    ) -> None:
        """Save the state after so many steps, if that is due."""
        if (began := time.monotonic()) < self._due and not now:
            return
        position = Position(steps, self.position.scores, self.seconds, self.stopwatch.seconds)
        text = torch.tensor(list(json.dumps(asdict(position)).encode()), dtype=torch.uint8)
        self._sink.checkpoint(as_safetensors({**state(), _POSITION: text}))
        # By the quickest so far, since a sink that stalls once says nothing of the cost.
        self._costs.append(time.monotonic() - began)
        cost = min(self._costs) if len(self._costs) > 1 else 0.0
        self._due = began + max(self._every, cost / _MOST_OF_THE_TIME)


def as_safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    """Each is copied, since the format refuses tensors that share memory."""
    layout = torch.contiguous_format
    return safetensors.torch.save(
        {
            key: its.detach().to("cpu", copy=True, memory_format=layout)
            for key, its in tensors.items()
        }
    )
