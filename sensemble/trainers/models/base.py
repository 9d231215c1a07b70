"""Every model family is a subclass of `Model` that is registered in `MODELS`."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, model_serializer
from torch import Tensor, nn

from ...data.sensors import Sensor, values_per_frame
from ..components import ComponentRegistry, StepComponent
from ..solver import Solver


@dataclass(frozen=True)
class Inputs:
    """This describes what a network will be fed."""

    sensors: tuple[Sensor, ...]
    """Those that the recipe reads, and the features derived from them."""
    frames: int | None
    """None where clips keep their own lengths."""
    size: tuple[int, int] | None
    """The recipe's `features.resize`."""
    classes: int = 0
    """The number of classes of the recipe's target."""

    @property
    def channels(self) -> int:
        """The number of values in one frame of all the sensors."""
        return values_per_frame(self.sensors)


@dataclass(frozen=True)
class Encoded:
    """This holds features for each step of time, which the heads pool or read step by step."""

    steps: Tensor
    """The features have the shape (B, steps, C)."""
    stride: float = 1
    """How many of the batch's frames make one step."""
    pooled: Tensor | None = None
    """The model's own summary of each clip, in place of the mean of its steps."""


class Model(StepComponent):
    """A model family declares its options as fields, and builds its network in `build`."""

    has_embedding: ClassVar[bool] = True
    """Whether its features are worth storing with the predictions."""
    pads: ClassVar[bool] = True
    """Whether padding costs it time, so that it gains from batches of similar length."""
    returns_logits: ClassVar[bool] = False
    """Whether its network classifies by itself, so that no classifying layer is added."""
    needs_one_length: ClassVar[bool] = False
    """Whether its network cannot tell padding from frames, so that clips must be resampled."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Applied to the embedding, before the classifying layer."""
    dropout_after: NonNegativeFloat = 0.0
    """The epochs that train without that dropout."""

    @abstractmethod
    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        """Build a module that maps a `Batch` to `Encoded`, or to (B, C) features.

        `fresh` is false when trained weights are about to be loaded, so nothing may be downloaded.
        """

    def build_solver(self) -> Solver | None:
        """Return the solver that fits this model, or None to train it by gradient descent."""
        return None

    def can_replay(self, padded: bool) -> bool:
        """Whether its steps can be replayed on batches with padding, or on those without."""
        return self.declares_replay()

    @property
    def family(self) -> str:
        """Groups similar models on the leaderboard."""
        return self.kind

    @model_serializer(mode="wrap")
    def _with_kind(self, dump: Callable[["Model"], dict[str, Any]]) -> dict[str, Any]:
        return {"kind": self.kind, **dump(self)}


MODELS: ComponentRegistry[Model] = ComponentRegistry("model")
