"""Defines `Reading`, the options that every reader is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..columns import Keys
from ..file_options import FileOptions, split_names
from ..layout import Layout
from ..schema import Schema
from ..sensors import Sensor
from ..source import Source
from ..windows import Windowing
from .arrays.axes import X
from .paths.inventory import Inventory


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
    adds_training_clips: bool = False
    """Whether the clips will join the training data that `sensors` describes."""
    files: FileOptions = field(default_factory=FileOptions)
    spans: Sequence[Any] = ()
    """The files or DataFrames that list the labelled spans of the recordings."""
    inventory: Inventory = field(default_factory=Inventory)
    """Keeps account of the files that were read and passed over."""

    @classmethod
    def like(
        cls,
        layout: Layout,
        id: str | None = None,
        label: str | None = None,
        pattern: str | None = None,
    ) -> "Reading":
        """Build the options for reading clips to predict with a model of this layout."""
        return cls(
            Keys(id, label, like=layout.keys),
            sensors=layout.sensors,
            unused=[*layout.unused_columns, *layout.annotations],
            windowing=layout.windowing,
            files=replace(layout.file_options, pattern=pattern or layout.file_options.pattern),
        )

    def with_spans(self, spans: Any, columns: str | Sequence[str] | None) -> "Reading":
        """Add the user's spans: one table, a list of them, or None."""
        tables = spans if isinstance(spans, list | tuple) else [] if spans is None else [spans]
        names = split_names(columns, "span_columns") or self.files.span_columns
        return replace(self, spans=tables, files=replace(self.files, span_columns=names))

    def for_test(self, train: Source) -> "Reading":
        """Build the options for reading the test clips that belong to these training clips."""
        return replace(
            self,
            keys=Keys(like=train.keys),
            schema=Schema(),
            facts=(),
            sensors=train.sensors,
            unused=[*train.unused, *train.annotations],
            hides_labels=True,
            files=train.file_options or self.files,
        )

    @property
    def prefers_test_clips(self) -> bool:
        """Return whether only the test clips are wanted from input that has both splits."""
        return self.sensors is not None and not self.adds_training_clips

    @property
    def expects_x(self) -> bool:
        """Return whether the training data came as one array of clips, `X`."""
        return [sensor.name for sensor in self.sensors or ()] == [X]

    @property
    def is_continuous(self) -> bool:
        """Return whether the files hold long recordings, which windows or spans will cut."""
        return self.windowing is not None or bool(self.spans)

    @property
    def takes_one_recording(self) -> bool:
        """Return whether a table without a column of clip ids may be read as one recording."""
        return self.sensors is not None or self.is_continuous
