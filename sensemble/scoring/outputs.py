"""Which of a model's sets of predictions is meant."""

import re
from dataclasses import dataclass

from ..core.errors import SensembleError

ALL_SENSORS = "all"
LABEL = "label"
CLASS_GROUP = "class_group"


@dataclass(frozen=True, order=True)
class Output:
    view: str = ALL_SENSORS
    """Names the sensors that the model was given, such as `imu`."""
    head: str = LABEL
    """What it predicts: the label, the label's `class_group`, or a column of the dataset."""

    def __post_init__(self) -> None:
        for what, name in (("view", self.view), ("head", self.head)):
            if not re.fullmatch(r"[\w-]+( [\w-]+)*", name):
                raise SensembleError(
                    f"'{name}' cannot name a {what}. Use letters, digits, _ and -."
                )

    def __str__(self) -> str:
        """Nothing for the main output."""
        parts = [f"view {self.view}"] * (self.view != ALL_SENSORS)
        return ", ".join(parts + [f"head {self.head}"] * (self.head != LABEL))

    def qualify(self, name: str) -> str:
        return f"{name} ({self})" if str(self) else name


MAIN = Output()
