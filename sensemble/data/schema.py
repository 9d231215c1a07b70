"""Defines the schema file, in which a user declares what a dataset's files do not show."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import PositiveFloat, PositiveInt

from ..core.errors import SensembleError, listing, repeats
from ..core.options import Options
from ..core.settings import read_yaml
from .columns import as_text
from .sensors import Quantity, Selectors
from .spelling import respelled

OTHER = "other"


class DeclaredSensor(Options):
    """A sensor that the user declares by its kind and columns."""

    kind: Literal["vector", "quaternion", "grid", "landmarks", "plain"] = "plain"
    columns: Selectors
    """Column names in the order of a frame's values, or patterns such as `emg_*`."""
    shape: tuple[PositiveInt, ...] | None = None
    """A frame's shape: (channels, rows, columns) for a grid, or (points, axes) for landmarks."""
    measures: Quantity | None = None


class Schema(Options):
    """What a user declares about a dataset: sensors, per-frame labels, units and class groups."""

    sensors: dict[str, DeclaredSensor] = {}
    """The declared sensors by name. Sensors are inferred from the remaining columns."""
    annotations: Selectors = ()
    """Columns that label each frame."""
    ignore: Selectors = ()
    rate: PositiveFloat | None = None
    gravity: PositiveFloat | None = None
    test_columns: Selectors = ()
    """Columns to store with the test clips, beyond those that describe the subject."""
    class_groups: dict[str, list[Any]] = {}
    """Each group's classes. Those that are not listed form the group `other`."""

    @classmethod
    def load(cls, schema: str | Path | Mapping[str, Any] | None) -> Self:
        """Read a schema from a YAML file or a mapping. None gives the empty schema."""
        if isinstance(schema, str | Path):
            return cls.parse(read_yaml(Path(schema)), str(schema))
        return cls.parse(schema or {}, "The schema")

    def grouped(self, classes: Sequence[str]) -> dict[str, list[str]]:
        """Put every class in exactly one group. The result is empty if no groups are declared."""
        groups = {
            name: list(dict.fromkeys(respelled(as_text(members), classes)))
            for name, members in self.class_groups.items()
            if members
        }
        if not groups:
            return {}
        listed = [name for members in groups.values() for name in members]
        if unknown_classes := [name for name in dict.fromkeys(listed) if name not in classes]:
            raise SensembleError(
                f"class_groups lists {listing(unknown_classes)}, "
                f"but the classes are {listing(classes)}."
            )
        if repeated := repeats(listed):
            raise SensembleError(f"class_groups lists {listing(repeated)} more than once.")
        if rest := [name for name in classes if name not in listed]:
            groups[OTHER] = groups.get(OTHER, []) + rest
        if len(groups) < 2:
            raise SensembleError("class_groups puts every class in one group; two are needed.")
        return groups
