"""Defines `Reading`, the options that every reader is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..columns import Keys
from ..layout import Layout
from ..schema import Schema
from ..sensors import Sensor
from ..source import Source
from ..windows import Windowing


@dataclass(frozen=True)
class Reading:
    """The user's options for reading a file, and what is known from the training data."""

    keys: Keys = field(default_factory=Keys)
    schema: Schema = field(default_factory=Schema)
    facts: Sequence[str] = ()
    """The columns that the user named as metadata about a whole clip."""
    sensors: Sequence[Sensor] | None = None
    """The training data's sensors, which the file must have too. If None, they are inferred."""
    unused: Sequence[str] = ()
    """The training data's columns that were neither channels, keys nor metadata."""
    windowing: Windowing | None = None
    hides_labels: bool = False
    """Whether ids must not reveal classes, as for test clips that will be stored."""

    @classmethod
    def like(cls, layout: Layout, id: str | None = None, label: str | None = None) -> "Reading":
        """Build the options for reading clips to predict with a model of this layout."""
        keys = Keys(id, label, like=layout.keys)
        unused = [*layout.unused_columns, *layout.annotations]
        return cls(keys, sensors=layout.sensors, unused=unused, windowing=layout.windowing)

    def for_test(self, train: Source) -> "Reading":
        """Build the options for reading the test clips that belong to these training clips."""
        keys = Keys(like=train.keys)
        return Reading(
            keys,
            sensors=train.sensors,
            unused=[*train.unused, *train.annotations],
            windowing=self.windowing,
            hides_labels=True,
        )

    @property
    def takes_one_recording(self) -> bool:
        """Return whether a table without a column of clip ids may be read as one recording."""
        return self.sensors is not None or self.windowing is not None
