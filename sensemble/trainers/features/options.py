"""`Features` holds a recipe's preprocessing options, in the order in which they are applied."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny
from torch import Tensor

from ...core.errors import SensembleError
from ...core.identity import Originally
from ...core.options import FrameCount, Options, Switchable
from ...data.sensors import ALL, Selectors
from ..batch import Batch
from .base import FEATURES, Feature
from .corrections import Correction, Handedness, UpsideDown
from .gaps import bridged
from .geometry import with_continuous_quaternions
from .resampling import smoothed_for, stretched
from .scaling import Mode
from .sizing import Window, resized


class Features(Options):
    """These options say how raw clips are preprocessed for the model."""

    sensors: Selectors = (ALL,)
    """Those that the model reads."""
    trim: bool = False
    """Cut the frames off each clip's end that only repeat the one before: padding to one length."""
    upside_down: Switchable[UpsideDown] = None
    handedness: Switchable[Handedness] = None
    bridge_gaps: bool = True
    """Interpolate between the readings of a sensor that is logged at a lower rate."""
    bridge_invalid: Annotated[bool, Originally(False)] = True
    """Also bridge readings that are found invalid, such as a quaternion of four zeros."""
    resample: FrameCount | None = None
    """Stretch every clip to this many frames, before features are derived."""
    low_pass: bool = False
    """Smooth a clip that `resample` shortens by more than half, so that it does not alias."""
    derive: Annotated[dict[str, SerializeAsAny[Feature]], BeforeValidator(FEATURES.parse_many)] = {}
    """Features to add or apply, in this order."""
    omit: Selectors = ()
    """Sensors that only serve to derive features from."""
    standardize: Mode | dict[str, Mode] = "clip"
    """Z-score each channel by the clip's own statistics or the training rows', or by sensor."""
    window: Switchable[Window] = None
    resize: tuple[FrameCount, FrameCount] | None = None
    """Frames and bins."""

    @property
    def corrections(self) -> dict[str, Correction]:
        """The corrections that are switched on, by name and in the order of application."""
        both = {"upside_down": self.upside_down, "handedness": self.handedness}
        return {name: correction for name, correction in both.items() if correction is not None}

    @property
    def frames(self) -> int | None:
        """The length that every clip is predicted at, if there is one."""
        if self.resize is not None:
            return self.resize[0]
        if self.window is not None and self.window.short != "keep":
            return self.window.frames
        if self.window is not None and self.resample is not None:
            return min(self.window.frames, self.resample)
        return self.resample

    def cleaned(self, batch: Batch, with_gaps: Collection[str] | None) -> Batch:
        """Repair what must be right before any frames are blended.

        `with_gaps` names the only sensors that have gaps to bridge. None means that any may.
        """
        recorded = batch.sensors
        batch = with_continuous_quaternions(batch)
        for feature in self.derive.values():
            batch = feature(batch) if feature.comes_first else batch
        for name, sensor in batch.layout.items():
            may_be_invalid = self.bridge_invalid and batch.sensors[name] is not recorded.get(name)
            if self.bridge_gaps and (with_gaps is None or name in with_gaps or may_be_invalid):
                batch = batch.with_sensor(sensor, bridged(batch.sensors[name]))
        if self.low_pass and self.resample is not None:
            batch = smoothed_for(batch, self.resample)
        return batch

    def derived(self, batch: Batch, durations: Tensor | None = None) -> Batch:
        """Resample the clips, derive the features, and leave out the omitted sensors.

        `durations` has the clips' lengths from before an augmentation changed them.
        """
        batch = replace(batch, durations=batch.host_lengths if durations is None else durations)
        if self.resample is not None:
            batch = stretched(batch, self.resample)
        for feature in self.derive.values():
            batch = batch if feature.comes_first else feature(batch)
        omitted = batch.matching(self.omit)
        layout = {name: sensor for name, sensor in batch.layout.items() if sensor not in omitted}
        if not layout:
            raise SensembleError("features.omit leaves the model nothing to read.")
        sensors = {name: batch.sensors[name] for name in layout}
        return replace(batch, sensors=sensors, layout=layout, durations=None)

    def sized(self, batch: Batch) -> Batch:
        """Apply the window, and then the resize."""
        if self.window is not None:
            batch = self.window(batch)
        return batch if self.resize is None else resized(batch, *self.resize)
