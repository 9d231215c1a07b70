from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, model_serializer
from torch import nn

from sensemble.core.clips import Sensor
from sensemble.trainers.components import Component, Registry


@dataclass(frozen=True)
class Inputs:
    """What a network will be fed."""

    sensors: tuple[Sensor, ...]
    size: tuple[int, int] | None
    """The recipe's `features.resize`, or None where clips keep their own lengths."""


class Model(Component):
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Applied to the embedding, before the classifying layer."""

    @abstractmethod
    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        """A module from a `Batch` to clips × features.

        `fresh` is false when trained weights are about to be loaded, so nothing may be downloaded.
        """

    @property
    def family(self) -> str:
        """Groups similar models on the leaderboard."""
        return self.kind

    @model_serializer(mode="wrap")
    def _with_kind(self, dump: Callable[["Model"], dict[str, Any]]) -> dict[str, Any]:
        return {"kind": self.kind, **dump(self)}


MODELS: Registry[Model] = Registry("model")
