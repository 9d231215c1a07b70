"""A fit resumes from a checkpoint to the same weights, bit for bit, as an uninterrupted one."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field

import safetensors.torch
import torch
from torch import Tensor

from .job import FitCallbacks, Job
from .runtime.timing import Clock, Stopwatch

_MOST_OF_THE_TIME = 0.015
_POSITION = "position"


@dataclass
class Position:
    """This says how far a fit has come. It has no random state, since every step seeds itself."""

    steps: int = 0
    scores: list[float] = field(default_factory=list)
    """Early stopping reads these validation scores."""
    seconds: float = 0.0
    network_seconds: float = 0.0


class Checkpoints:
    """This restores one fit's checkpoint and saves new ones as safetensors, through callbacks."""

    def __init__(self, job: Job, callbacks: FitCallbacks, clock: Clock) -> None:
        self._sink, self._clock, self._every = callbacks, clock, job.checkpoint_seconds
        self.restored: dict[str, Tensor] = {}
        self.position, self._costs = Position(), list[float]()
        if content := callbacks.last_checkpoint():
            self.restored = safetensors.torch.load(content)
            self.position = Position(**json.loads(self.restored.pop(_POSITION).numpy().tobytes()))
        self.stopwatch = Stopwatch(clock, self.position.network_seconds)
        self._started, self._due = clock() - self.position.seconds, time.monotonic() + self._every

    @property
    def seconds(self) -> float:
        """The fit has run for this long, including the time before any interruption."""
        return self._clock() - self._started

    def offer(
        self, steps: int, state: Callable[[], Mapping[str, Tensor]], now: bool = False
    ) -> None:
        """Save `state()`, reached after `steps` steps, if a checkpoint is due or `now` is set."""
        if (began := time.monotonic()) < self._due and not now:
            return
        position = Position(steps, self.position.scores, self.seconds, self.stopwatch.seconds)
        text = torch.tensor(list(json.dumps(asdict(position)).encode()), dtype=torch.uint8)
        self._sink.checkpoint(as_safetensors({**state(), _POSITION: text}))
        # Slow saves are spaced out. The quickest one counts, so a single stall changes nothing.
        self._costs.append(time.monotonic() - began)
        cost = min(self._costs) if len(self._costs) > 1 else 0.0
        self._due = began + max(self._every, cost / _MOST_OF_THE_TIME)


def as_safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    """Serialise copies of the tensors, since safetensors refuses tensors that share memory."""
    layout = torch.contiguous_format
    return safetensors.torch.save(
        {
            key: tensor.detach().to("cpu", copy=True, memory_format=layout)
            for key, tensor in tensors.items()
        }
    )
