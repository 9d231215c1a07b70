"""Parses what the UEA and UCR formats share: text with one clip on each line, and no ids."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ...core.errors import SensembleError
from ..clips import Clip
from ..columns import as_text
from ..sensors import Sensor
from ..source import Source
from .arrays.axes import X, without_padding
from .formats.text_file import TextFile
from .refusals import damage_explained


def numbered_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each line that is not blank, after a phrase that locates it for error messages."""
    with damage_explained(path, "text"):
        for number, line in enumerate(TextFile(path).lines(longest=-1), start=1):
            if line.strip():
                yield f"{path}, line {number}", line.strip()


def parse_numbers(cells: Sequence[str], place: str) -> np.ndarray:
    """Parse cells as float32, with NaN for an empty cell or a question mark."""
    try:
        return np.array(
            ["nan" if cell.strip() in ("", "?") else cell.replace(",", ".") for cell in cells],
            dtype=np.float32,
        )
    except ValueError as error:
        raise SensembleError(f"{place}: {error}.") from error


def source_of_lines(
    path: Path,
    parsed: Callable[[], Iterator[tuple[str, np.ndarray]]],
    labels: Sequence[str],
    has_labels: bool,
) -> Source:
    """Build a source whose ids are row numbers.

    `parsed` yields each clip's place in the file and its values, of shape (frames, channels).
    """
    channels = next(parsed())[1].shape[1] if labels else 0

    def clips() -> Iterator[Clip]:
        for place, values in parsed():
            if values.shape[1] != channels or not len(values):
                raise SensembleError(
                    f"{place} has {len(values)} frames of {values.shape[1]} channels, and the "
                    f"first clip has {channels} channels."
                )
            yield {X: without_padding(values)}

    ids = [str(row) for row in range(len(labels))]
    sensors = [Sensor(X, "plain", (channels,))]
    return Source(str(path), ids, sensors, clips, as_text(labels) if has_labels else None)
