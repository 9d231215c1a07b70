"""`torch.export` traces a classifier here, from raw clips of any length to probabilities."""

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from ..scoring.outputs import ALL_SENSORS
from .classifier import Classifier
from .raw_clips import RawClips
from .runtime.torch_settings import default_tensors

# `torch.export` takes a size of 1 for a constant, and two equal sizes for the same one.
_EXAMPLE_CLIPS, _EXAMPLE_FRAMES = 3, 23


def trace(classifier: Classifier, view: str = ALL_SENSORS) -> ExportedProgram:
    """Trace a classifier that is on the CPU, for any number of clips and frames.

    The program takes the `values` of every sensor of the dataset, the `lengths` and the `facts`,
    as `RawClips` describes them. It returns the target's (B, classes) probabilities in `view`.
    """
    clips, frames = Dim("clips", min=1), Dim("frames", min=1)
    with default_tensors(), torch.no_grad():
        values = {
            sensor.name: torch.zeros(_EXAMPLE_CLIPS, _EXAMPLE_FRAMES, *sensor.shape)
            for sensor in classifier.pipeline.dataset_sensors
        }
        lengths = torch.full((_EXAMPLE_CLIPS,), _EXAMPLE_FRAMES)
        facts = {
            name: torch.zeros(_EXAMPLE_CLIPS, dtype=torch.bool)
            for name in classifier.recipe.features.corrections
        }
        return torch.export.export(
            _Probabilities(classifier, view).eval(),
            (values, lengths, facts),
            dynamic_shapes=(
                {name: {0: clips, 1: frames} for name in values},
                {0: clips},
                {name: {0: clips} for name in facts},
            ),
        )


class _Probabilities(nn.Module):
    def __init__(self, classifier: Classifier, view: str) -> None:
        super().__init__()
        self.classifier, self._view = classifier, view

    def forward(
        self, values: dict[str, Tensor], lengths: Tensor, facts: dict[str, Tensor]
    ) -> Tensor:
        probabilities, _ = self.classifier.classify(RawClips(values, lengths, facts), self._view)
        return probabilities[self.classifier.recipe.target]
