"""Describes a dataset's sensors and classes, which is all that a model needs to know of it."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from ..scoring.outputs import LABEL
from .columns import Keys
from .file_options import FileOptions
from .sensors import Sensor
from .windows import Windowing


@dataclass(frozen=True)
class Layout:
    """A dataset's sensors, classes and key columns, without any of its clips."""

    fingerprint: str
    sensors: tuple[Sensor, ...]
    heads: dict[str, tuple[str, ...]]
    """Maps the label, and each other column that is predicted, to its class names."""
    annotations: dict[str, int]
    """Maps each per-frame label to its number of classes."""
    class_groups: dict[str, list[str]]
    keys: Keys
    unused_columns: list[str]
    windowing: Windowing | None
    file_options: FileOptions = field(default_factory=FileOptions)

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the class names of the label."""
        return self.heads[LABEL]

    @property
    def group_of_class(self) -> np.ndarray | None:
        """Return the index of each class's group, or None if there are no class groups."""
        return group_numbers(self.classes, self.class_groups)

    def to_json(self) -> dict[str, Any]:
        """Return the fields as values that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Rebuild a layout from the result of `to_json`."""
        typed: dict[str, Any] = {
            "sensors": tuple(map(Sensor.from_json, fields["sensors"])),
            "heads": {head: tuple(classes) for head, classes in fields["heads"].items()},
            "keys": Keys(**fields["keys"] | {"within": tuple(fields["keys"].get("within", ()))}),
            "windowing": fields["windowing"] and Windowing(**fields["windowing"]),
            "file_options": FileOptions.from_json(fields.get("file_options")),
        }
        return cls(**fields | typed)


def group_numbers(classes: tuple[str, ...], groups: dict[str, list[str]]) -> np.ndarray | None:
    """Return the index of each class's group, or None if there are no groups."""
    number = {name: index for index, members in enumerate(groups.values()) for name in members}
    return np.array([number[name] for name in classes]) if number else None
