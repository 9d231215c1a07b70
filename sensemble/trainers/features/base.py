"""Every derived feature is a subclass of `Feature` that is registered in `FEATURES`."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, Literal

from torch import Tensor

from ...core.errors import SensembleError
from ...data.sensors import ALL, Selectors, Sensor, SensorKind
from ..batch import Batch
from ..components import Component, ComponentRegistry


class Feature(Component):
    """Derives new channels from each sensor that `of` selects, as the sensor `NAME_FEATURE`.

    It sees values as recorded and augmented, with NaN for padding and for what is missing. A clip's
    result must depend on that clip alone. To be traceable, it must use tensor operations only, and
    no Python branch or loop that depends on the lengths.
    """

    reads: ClassVar[tuple[str, ...]] = ()
    """The kinds that it can read, if not all."""
    yields: ClassVar[SensorKind | Literal["feature"]] = "feature"
    """Later features can select the result by this kind."""
    in_place: ClassVar[bool] = False
    comes_first: ClassVar[bool] = False
    """Whether it must see the values before augmentation and resampling blend them."""
    of: Selectors = (ALL,)
    """The sensors to read, by name or kind."""

    @abstractmethod
    def compute(self, values: Tensor, sensor: Sensor, batch: Batch) -> Tensor:
        """Compute the feature from one sensor's values: (B, T, *shape) -> (B, T, ...)."""

    def sources(self, batch: Batch) -> list[Sensor]:
        """Return the sensors that `of` selects, and refuse any that the feature cannot read."""
        sensors = batch.matching(self.of)
        for sensor in sensors:
            if self.reads and sensor.kind not in self.reads:
                raise SensembleError(
                    f"The feature '{self.kind}' cannot read the {sensor.kind} '{sensor.name}'. "
                    f"Set its 'of' to sensors of the kind {' or '.join(self.reads)}."
                )
        return sensors

    def __call__(self, batch: Batch) -> Batch:
        for sensor in self.sources(batch):
            values = self.compute(batch.sensors[sensor.name], sensor, batch)
            if self.in_place:
                batch = batch.with_sensor(sensor, values)
                continue
            derived = replace(
                sensor,
                name=f"{sensor.name}_{self.kind}",
                kind=self.yields,
                measures=None,
                source=sensor.recorded,
            )
            batch = batch.with_sensor(
                derived, values.flatten(2) if self.yields == "feature" else values
            )
        return batch


FEATURES: ComponentRegistry[Feature] = ComponentRegistry("feature")
