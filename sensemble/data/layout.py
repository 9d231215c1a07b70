"""What a dataset's clips and classes are like, without any of its clips. Models need no more."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..scoring.outputs import LABEL
from .columns import Keys
from .sensors import Sensor
from .windows import Windowing


@dataclass(frozen=True)
class Layout:
    fingerprint: str
    sensors: tuple[Sensor, ...]
    heads: dict[str, tuple[str, ...]]
    """The classes of the label, and of each other column that is predicted."""
    annotations: dict[str, int]
    """How many values each label of frames has."""
    class_groups: dict[str, list[str]]
    keys: Keys
    unused_columns: list[str]
    windowing: Windowing | None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.heads[LABEL]

    @property
    def group_of_class(self) -> np.ndarray | None:
        return group_numbers(self.classes, self.class_groups)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "sensors": tuple(map(Sensor.from_json, fields["sensors"])),
            "heads": {head: tuple(classes) for head, classes in fields["heads"].items()},
            "keys": Keys(**fields["keys"] | {"within": tuple(fields["keys"].get("within", ()))}),
            "windowing": fields["windowing"] and Windowing(**fields["windowing"]),
        }
        return cls(**fields | typed)


def group_numbers(classes: tuple[str, ...], groups: dict[str, list[str]]) -> np.ndarray | None:
    """Each class's position among the groups, if there are any."""
    number = {name: index for index, members in enumerate(groups.values()) for name in members}
    return np.array([number[name] for name in classes]) if number else None
