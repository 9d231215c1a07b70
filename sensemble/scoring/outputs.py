"""Names the different sets of predictions that one model can produce."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.errors import SensembleError

ALL_SENSORS = "all"
LABEL = "label"
CLASS_GROUP = "class_group"


@dataclass(frozen=True, order=True)
class Output:
    """Identifies one set of a model's predictions by its input sensors and its prediction head."""

    view: str = ALL_SENSORS
    """The name of the subset of sensors that the model was given, such as `imu`."""
    head: str = LABEL
    """The target that is predicted: the label, its `class_group`, or a column of the dataset."""

    def __post_init__(self) -> None:
        for what, name in (("view", self.view), ("head", self.head)):
            if not re.fullmatch(r"[\w-]+( [\w-]+)*", name):
                raise SensembleError(
                    f"'{name}' cannot name a {what}. Use letters, digits, _ and -."
                )

    def __str__(self) -> str:
        """Describe the view and head where they are not the defaults, as in `view imu`."""
        parts = [f"view {self.view}"] * (self.view != ALL_SENSORS)
        return ", ".join(parts + [f"head {self.head}"] * (self.head != LABEL))

    def qualify(self, name: str) -> str:
        """Append the view and head to a run's name, unless this is the main output."""
        return f"{name} ({self})" if str(self) else name


MAIN = Output()


def common_view(outputs: Iterable[Output]) -> Output:
    """Return the one view in which these outputs predict the label, or else the main output."""
    views = {output.view for output in outputs if output.head == LABEL}
    return Output(*views) if len(views) == 1 else MAIN
