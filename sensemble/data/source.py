"""Defines `Source`, which every reader returns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from ..core import limits
from ..core.errors import SensembleError, listing, repeats
from ..core.progress import Progress
from .clips import Annotation, Clip, Clips
from .clock import Clock
from .columns import Keys
from .file_options import FileOptions
from .folds.subjects import group_columns
from .sensors import Sensor

_VALUES_A_PART = 2**23
_YES_OR_NO = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


@dataclass(frozen=True)
class Source:
    """The ids, labels and sensors in a user's files, with a function that streams the clips."""

    origin: str
    """The name by which messages call the source, such as its path."""
    ids: Sequence[str]
    sensors: Sequence[Sensor]
    clips: Callable[[], Iterator[Clip]]
    """Reads the clips one at a time, in the order of `ids`."""
    labels: Sequence[str] | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Other metadata about each clip, such as its subject. It never becomes input channels."""
    simulated: bool = False
    test: "Source | None" = None
    """The test clips, where the layout keeps them beside the training clips."""
    keys: Keys = field(default_factory=Keys)
    annotations: Mapping[str, Annotation] = field(default_factory=dict)
    unused: Sequence[str] = ()
    """The names of the columns that only count rows or time."""
    class_groups: dict[str, list[str]] = field(default_factory=dict)
    metric: str = "accuracy"
    """The default metric. A competition's format sets this and the class groups."""

    frame_labels: Annotation | None = None
    """A label for each frame, which replaces `labels` until recordings are cut into windows."""
    notes: Sequence[str] = ()
    """Sentences for the user about what was left out."""
    files: Sequence[str] = ()
    """The file of each clip, where there are several."""
    clock: Clock | None = None
    """The time of every frame, clip after clip. It is kept only until spans are cut."""
    file_options: FileOptions | None = None
    """How to read later files, where the reader learned more than the user said."""
    label_origin: str | None = None
    """Where the labels came from if not from a column, as in "the folders' names"."""
    proposal: str = ""
    """A sentence that proposes a pattern, if the files' names seem to hold unused facts."""
    is_cut: bool = False
    """Whether the clips are pieces of recordings, with ids such as `r1@8`."""
    read_from: Sequence[Path] = ()
    """The user's files that were read. A zip stands for the files in it."""
    span_files: Sequence[Path] = ()

    def __post_init__(self) -> None:
        limits.CLIPS.check(len(self.ids), self.origin)
        for texts in (self.ids, self.labels or (), *self.columns.values()):
            limits.CHARACTERS.check(max(map(len, texts), default=0), self.origin)
        if not self.ids:
            raise SensembleError(f"{self.origin} holds no clips.")
        if repeats(self.ids):
            object.__setattr__(self, "ids", self._prefixed_ids())
        if repeated := repeats(self.ids):
            raise SensembleError(
                f"{self.origin} repeats the ids {listing(repeated)}. Give each clip its own."
            )
        if "" in self.ids:
            raise SensembleError(f"{self.origin}: clip number {self.ids.index('')} has no id.")

    @classmethod
    def of(cls, clips: Clips, origin: str) -> "Source":
        """Stream stored clips again, with their metadata and annotations."""
        return cls(
            origin,
            clips.ids.tolist(),
            clips.sensors,
            lambda: (clips[row] for row in range(len(clips))),
            columns=clips.column_text,
            annotations=clips.annotations,
        )

    def subset(self, rows: np.ndarray) -> "Source":
        """Keep the clips of these rising rows, without what describes single frames."""
        is_kept = np.isin(np.arange(len(self.ids)), rows).tolist()

        def kept(values: Iterable[Any]) -> list[Any]:
            return list(compress(values, is_kept))

        return replace(
            self,
            ids=kept(self.ids),
            clips=lambda: compress(self.clips(), is_kept),
            labels=self.labels and kept(self.labels),
            columns={name: kept(values) for name, values in self.columns.items()},
            files=kept(self.files),
            annotations={},
            frame_labels=None,
            clock=None,
        )

    def _prefixed_ids(self) -> Sequence[str]:
        """Put the subject or session before ids that start again for each, as in `s1/7`."""
        ids = self.ids
        if "" not in ids and len(set(ids)) <= 0.75 * len(ids):  # a few repeats are a mistake
            for column in group_columns(self.columns):
                ids = list(map("/".join, zip(self.columns[column], ids, strict=True)))
                if not repeats(ids):
                    return ids
        return self.ids

    @contextmanager
    def proposing(self) -> Iterator[None]:
        """Add the proposed pattern to any refusal, since the facts in the names may mend it."""
        try:
            yield
        except SensembleError as error:
            error.args = (f"{error}{self.proposal}",)
            raise

    def require_filled(self, what: str, values: Sequence[str]) -> Sequence[str]:
        """Return `values`, one for each clip, or raise an error if any is empty."""
        if "" in values:
            empty = [clip for clip, value in zip(self.ids, values, strict=True) if not value]
            raise SensembleError(
                f"{self.origin}: the {what} is missing for the clips {listing(empty)}. "
                "Fill it in, or leave those clips out."
            )
        return values

    def store(self, folder: Path, progress: Progress, only: Collection[str] | None = None) -> Clips:
        """Write everything but the labels into a new folder.

        With `only`, just those metadata columns are stored, and no annotations.
        """
        columns, annotations = self.columns, self.annotations
        if only is not None:
            columns, annotations = {name: columns[name] for name in only}, {}
        with progress.task(f"Reading {self.origin}", len(self.ids)) as advance:

            def clips() -> Iterator[Clip]:
                for clip in self.clips():
                    advance("")
                    yield clip

            return Clips.write(
                folder,
                self.ids,
                self.sensors,
                clips(),
                columns,
                annotations,
                _lacking(self.columns),
            )

    def scaled(self, factors: Mapping[str, np.ndarray]) -> "Source":
        """Return a source in which each named sensor is multiplied by a factor for each clip."""

        def clips() -> Iterator[Clip]:
            for row, clip in enumerate(self.clips()):
                yield {**clip, **{name: clip[name] * factors[name][row] for name in factors}}

        return replace(self, clips=clips) if factors else self

    def lengths(self) -> np.ndarray:
        """Return each clip's number of frames. This reads all the clips."""
        return np.array([max(map(len, clip.values()), default=0) for clip in self.clips()])

    def in_chunks(self) -> Iterator[Clips]:
        """Yield the clips in chunks that are small enough to hold in memory."""
        part, size, start = [], 0, 0
        for end, clip in enumerate(self.clips(), 1):
            part.append(clip)
            size += sum(values.size for values in clip.values())
            if size >= _VALUES_A_PART or end == len(self.ids):
                columns = {name: values[start:end] for name, values in self.columns.items()}
                yield Clips.in_memory(
                    self.ids[start:end], self.sensors, part, columns, _lacking(columns)
                )
                part, size, start = [], 0, end


def _lacking(columns: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
    """Map each sensor to the rows whose column `has_<sensor>` says no."""
    lacking = {}
    for column, values in columns.items():
        if column.lower().startswith("has_"):
            answers = [_YES_OR_NO.get(value.lower()) for value in values]
            if None not in answers:
                lacking[column[4:]] = [row for row, yes in enumerate(answers) if not yes]
    return lacking
