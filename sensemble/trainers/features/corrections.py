"""Corrections make every clip look as if the device had been worn in the same way."""

from abc import abstractmethod
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PositiveInt
from torch import Tensor

from ...core.errors import SensembleError, listing
from ...core.options import Options
from ...data.clips import Clips
from ...data.columns import as_text, find_column
from ..batch import Batch, on_host
from . import geometry


def _as_names(values: Any) -> list[str]:
    return as_text(values if isinstance(values, list | tuple) else [values])


class Correction(Options):
    """A change to the clips that a per-clip column singles out."""

    column: str
    """The per-clip column that tells which clips to correct."""
    values: Annotated[tuple[str, ...], BeforeValidator(_as_names)]
    """Clips with one of these in `column` are corrected."""
    swap: tuple[tuple[PositiveInt, PositiveInt], ...] = ()
    """Channels of plain and grid sensors, counted from 1, that change places."""
    optional: bool = False
    """Leave the correction out where no clip of the dataset needs it."""

    @abstractmethod
    def correct(self, batch: Batch) -> Batch:
        """Correct every clip of the batch."""

    def __call__(self, batch: Batch, applies: Tensor) -> Batch:
        """Correct the clips for which the (B,) `applies` is true."""
        return batch.changed_where(
            on_host(applies), lambda part: geometry.swapped(self.correct(part), self.swap)
        )

    def applies_to(self, clips: Clips, rows: np.ndarray) -> np.ndarray:
        """Tell from the clips' column which of these rows need the correction."""
        column = find_column("The clips", clips.columns, None, [self.column])
        if column is None:
            raise SensembleError(
                f"This model corrects each clip by its '{self.column}', which these clips lack. "
                "Give a file with that column. A dataset's test clips keep it if it describes "
                "the subject, or if the schema lists it under test_columns."
            )
        entries = clips.columns[column][rows]
        if (entries == "").any():
            raise SensembleError(
                f"'{column}' is missing for the clips {listing(clips.ids[rows][entries == ''])}."
            )
        return np.isin(entries, self.values)


class Handedness(Correction):
    """Mirror the clips of one hand."""

    column: str = "handedness"
    turn: float = 0.0
    """Degrees to turn the device about its own z before mirroring."""
    flip_grids: bool = False
    """Mirror the grids too, left to right."""
    pairs: tuple[tuple[int | str, int | str], ...] = ()
    """Landmarks that change sides, beyond those named left and right."""

    def correct(self, batch: Batch) -> Batch:
        if self.turn:
            batch = geometry.turned(batch, np.array([[0.0, 0.0, self.turn]]))
        batch = geometry.mirrored(batch, self.pairs)
        return batch.map(lambda _, grids: grids.flip(-1), of=["grid"]) if self.flip_grids else batch


class UpsideDown(Correction):
    """Turn the device by 180° about its own z, grids included."""

    column: str = "subject"

    def correct(self, batch: Batch) -> Batch:
        batch = geometry.turned(batch, np.array([[0.0, 0.0, 180.0]]))
        return batch.map(lambda _, grids: grids.flip(-2, -1), of=["grid"])
