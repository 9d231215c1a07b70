"""Cuts continuous recordings into windows of one length, each of which becomes a clip."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core import limits
from ..core.errors import SensembleError, counted, option
from .clips import UNKNOWN, Annotation, Clip
from .sensors import values_per_frame
from .source import Source

RECORDING = "from_recording"
"""The name of the column that says which recording a window was cut from."""
_MIXED = -2


@dataclass(frozen=True)
class Windowing:
    """A sliding window's length and stride, both in frames."""

    frames: int
    stride: int

    @classmethod
    def asked(cls, window: int | None, stride: int | None) -> "Windowing | None":
        """Validate the user's options. The result is None if no window was asked for."""
        if window is None and stride is not None:
            raise SensembleError(
                f"{option('stride')} belongs to {option('window')}, which is missing."
            )
        if window is None:
            return None
        if window < 2 or (stride is not None and stride < 1):
            raise SensembleError(
                f"{option('window')} needs at least 2 frames, and {option('stride')} at least 1."
            )
        return cls(window, stride or window)

    def for_training(self, source: Source) -> Source:
        """Cut the recordings, keeping only full windows that have one label throughout."""
        lengths = _lengths(source)
        recordings, starts = self._places(source, lengths, keeps_short=False)
        labels = self._labels(source, lengths, recordings, starts)
        dropped = {
            "of mixed labels": int((labels.codes == _MIXED).sum()),
            "without a label": int((labels.codes == UNKNOWN).sum()),
        }
        notes = [
            f"Dropped {counted(count, 'window')} {why}." for why, count in dropped.items() if count
        ]
        if short := int((lengths < self.frames).sum()):
            what = "span" if source.is_cut else "recording"
            notes.append(f"Dropped {counted(short, what)} shorter than the window.")
        if not (kept := labels.codes >= 0).any():
            raise SensembleError(
                f"{source.origin} has no window of {self.frames} frames with one label. "
                f"{' '.join(notes)} Lower {option('window')}, or name the labels with "
                f"{option('label', next(iter(source.annotations), None))}.{source.proposal}"
            )
        labels = replace(labels, codes=labels.codes[kept])
        return replace(
            self._cut(source, lengths, recordings[kept], starts[kept], labels),
            notes=[*source.notes, *notes],
        )

    def for_predicting(self, source: Source) -> Source:
        """Cut the recordings, keeping every window. A recording that is too short is kept whole."""
        lengths = _lengths(source)
        places = self._places(source, lengths, keeps_short=True)
        return self._cut(source, lengths, *places, self._labels(source, lengths, *places))

    def _places(
        self, source: Source, lengths: np.ndarray, keeps_short: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's recording and first frame, as two arrays of shape (windows,)."""
        counts = np.maximum((lengths - self.frames) // self.stride + 1, int(keeps_short))
        origin, total = f"{source.origin}, cut into windows,", int(counts.sum())
        limits.CLIPS.check(total, origin)
        frames = min(self.frames, int(lengths.max()))
        limits.BYTES.check(4 * total * frames * values_per_frame(source.sensors), origin)
        recordings = np.repeat(np.arange(len(lengths)), counts)
        return recordings, (np.arange(total) - (counts.cumsum() - counts)[recordings]) * self.stride

    def _labels(
        self, source: Source, lengths: np.ndarray, recordings: np.ndarray, starts: np.ndarray
    ) -> Annotation:
        """Return an annotation with one code for each window."""
        if (by_frame := source.frame_labels) is None:
            values, codes = np.unique(source.labels or [""] * len(lengths), return_inverse=True)
            return Annotation(
                values.tolist(),
                np.where(values == "", UNKNOWN, np.arange(len(values)))[codes][recordings],
            )
        first = (lengths.cumsum() - lengths)[recordings] + starts
        last = first + np.minimum(self.frames, lengths[recordings]) - 1
        changes = np.concatenate([[0], np.cumsum(np.diff(by_frame.codes) != 0)])
        codes = np.where(changes[first] == changes[last], by_frame.codes[first], _MIXED)
        return Annotation(by_frame.values, codes)

    def _cut(
        self,
        source: Source,
        lengths: np.ndarray,
        recordings: np.ndarray,
        starts: np.ndarray,
        labels: Annotation,
    ) -> Source:
        ends = np.minimum(starts + self.frames, lengths[recordings])
        names = [labels.values[code] if code >= 0 else "" for code in labels.codes]
        return replace(pieces(source, lengths, recordings, starts, ends), labels=names)


def pieces(
    source: Source, lengths: np.ndarray, rows: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> Source:
    """Cut pieces out of the clips of these rising rows. The result has no labels yet."""

    def clips() -> Iterator[Clip]:
        bounds = np.searchsorted(rows, np.arange(len(lengths) + 1))
        for number, recording in enumerate(source.clips()):
            for piece in range(bounds[number], bounds[number + 1]):
                frames = slice(starts[piece], ends[piece])
                yield {name: values[frames] for name, values in recording.items()}

    def in_pieces(annotation: Annotation) -> Annotation:
        firsts = (lengths.cumsum() - lengths)[rows]
        bounds = zip(firsts + starts, firsts + ends, strict=True)
        parts = [annotation.codes[start:end] for start, end in bounds]
        return replace(annotation, codes=np.concatenate(parts))

    recordings, offsets = source.ids, starts
    if source.is_cut:  # windows of spans keep their place in the whole recording
        recordings, offsets = source.columns[RECORDING], starts + window_starts(source.ids)[rows]
    columns = {**source.columns, RECORDING: recordings}
    return replace(
        source,
        ids=[f"{recordings[row]}@{start}" for row, start in zip(rows, offsets, strict=True)],
        clips=clips,
        labels=None,
        frame_labels=None,
        files=source.files and [source.files[row] for row in rows],
        columns={name: [values[row] for row in rows] for name, values in columns.items()},
        annotations={
            name: in_pieces(annotation) for name, annotation in source.annotations.items()
        },
        clock=None,
        is_cut=True,
    )


def recording_names(ids: Sequence[str]) -> list[str]:
    """Read each window's recording from its id."""
    return [name.rpartition("@")[0] for name in ids]


def window_starts(ids: Sequence[str]) -> np.ndarray:
    """Read each window's first frame from its id."""
    return np.array([int(name.rpartition("@")[2]) for name in ids])


def _lengths(source: Source) -> np.ndarray:
    if not source.sensors:
        raise SensembleError(f"{source.origin} has no sensors to cut into windows.")
    return source.lengths()
