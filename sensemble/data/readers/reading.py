"""What is known about a file before it is opened."""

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
    keys: Keys = field(default_factory=Keys)
    schema: Schema = field(default_factory=Schema)
    facts: Sequence[str] = ()
    """Columns that the user named as saying something about a whole clip."""
    sensors: Sequence[Sensor] | None = None
    """The training data's, which a later file must have too. Nothing is inferred then."""
    unused: Sequence[str] = ()
    """The columns of the training data that were no channels, keys or facts about a clip."""
    windowing: Windowing | None = None
    hides_labels: bool = False
    """For test clips that will be stored, whose ids must not tell their classes."""

    @classmethod
    def like(cls, layout: Layout, id: str | None = None, label: str | None = None) -> "Reading":
        """For clips to predict."""
        keys = Keys(id, label, like=layout.keys)
        unused = [*layout.unused_columns, *layout.annotations]
        return cls(keys, sensors=layout.sensors, unused=unused, windowing=layout.windowing)

    def for_test(self, train: Source) -> "Reading":
        """For the test clips of these training clips."""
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
        """Whether a table without a column of clips is one recording, and no mistake."""
        return self.sensors is not None or self.windowing is not None
