"""What is known about a file before it is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sensemble.core.columns import Keys
from sensemble.core.schema import Schema
from sensemble.core.sensors import Sensor


@dataclass(frozen=True)
class Reading:
    keys: Keys = field(default_factory=Keys)
    schema: Schema = field(default_factory=Schema)
    facts: Sequence[str] = ()
    """Columns that the user named as saying something about a whole clip."""
    sensors: Sequence[Sensor] | None = None
    """The training data's, which a later file must have too. Nothing is inferred then."""
    unused: Sequence[str] = ()
    """The columns that the training data had no use for."""
