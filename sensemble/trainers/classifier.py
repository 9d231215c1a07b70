"""The whole model of a recipe, from raw clips to probabilities."""

import timeit
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from ..core.errors import SensembleError
from ..data.clips import Clips
from ..data.dataset import Dataset
from ..data.layout import Layout
from ..scoring.outputs import ALL_SENSORS
from .batch import Batch
from .batching import clips_without_gradients
from .checkpoints import as_safetensors
from .heads import Heads, HeadShape
from .losses import AngularLoss, Outputs
from .models import Inputs
from .pipeline import Pipeline
from .recipe import Recipe
from .runtime.shapes import prefers_static_shapes, rounded_up
from .runtime.timing import Clock, Stopwatch
from .runtime.torch_settings import default_tensors, full_precision


@dataclass(frozen=True)
class ClassifierOutput:
    probabilities: dict[str, np.ndarray]
    """rows × classes, for the target and for each head that speaks of a whole clip."""
    embeddings: np.ndarray | None


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, data: Dataset | Layout, fresh: bool = True) -> None:
        """`data` says which sensors and classes there are; nothing is learnt from it."""
        super().__init__()
        self.recipe = recipe
        layout = data if isinstance(data, Layout) else data.layout([recipe.target, *recipe.heads])
        self.stopwatch = Stopwatch()
        """Runs while the network does."""
        self.pipeline = Pipeline(recipe, layout.sensors)
        batch, features = self.pipeline.example(), recipe.features
        inputs = Inputs(tuple(batch.layout.values()), features.frames, features.resize)
        self.encoder = recipe.model.build(inputs, fresh)
        try:
            with torch.no_grad():
                example = self.encoder.eval()(batch)
        except (AssertionError, RuntimeError) as error:
            shapes = ", ".join(str(tuple(values.shape[1:])) for values in batch.sensors.values())
            raise SensembleError(
                f"The model '{recipe.model.family}' cannot read clips of shape {shapes}: "
                f"{error}. Try another size."
            ) from error
        scales = [term.scale for term in recipe.terms if isinstance(term, AngularLoss)]
        self.heads = Heads(
            example,
            batch,
            len(layout.heads[recipe.target]),
            {name: _shape(layout, name, head.pool) for name, head in recipe.heads.items()},
            recipe.model.dropout,
            next(iter(scales), None),
        )

    def forward(self, batch: Batch) -> Outputs:
        """`batch` has been through the pipeline."""
        return self.heads(self.encoder(batch), batch)

    def in_few_shapes(self, batch: Batch) -> Batch:
        """With a padded batch's length rounded up, where that lets its kernels be used again."""
        rounds = prefers_static_shapes(batch.device) and self.recipe.model.can_replay(padded=True)
        if rounds and batch.is_padded:
            return batch.with_frames(rounded_up(batch.frames, per_doubling=2, least_step=16))
        return batch

    @torch.no_grad()
    def predict(
        self, clips: Clips, rows: np.ndarray, view: str = ALL_SENSORS, bf16: bool = False
    ) -> ClassifierOutput:
        """In full precision, so that batch mates have no say. `bf16` is for learning curves."""
        self.eval()
        device = self.pipeline.device
        size = clips_without_gradients(self.recipe, device)
        order = clips.lengths[rows].argsort(kind="stable")  # like lengths need less padding
        rows = rows[order]
        if prefers_static_shapes(device):  # the last batch is filled up with its last clip
            size = min(size, rounded_up(len(rows), per_doubling=1))
            rows = np.pad(rows, (0, -len(rows) % size), mode="edge")
        logits, embeddings = defaultdict(list), []
        with default_tensors(), full_precision(device):
            for start in range(0, len(rows), size):
                batch = self.pipeline.for_predicting(clips, rows[start : start + size], view)
                with self.stopwatch, torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                    outputs = self(self.in_few_shapes(batch))
                for name, values in {self.recipe.target: outputs.logits, **outputs.heads}.items():
                    if values.ndim == 2:
                        logits[name].append(values)
                if self.recipe.model.has_embedding:
                    embeddings.append(outputs.embeddings)

        def in_order(values: Tensor) -> np.ndarray:
            return values.cpu().numpy()[order.argsort()]

        return ClassifierOutput(
            {name: in_order(torch.cat(its).softmax(dim=1)) for name, its in logits.items()},
            in_order(torch.cat(embeddings)) if embeddings else None,
        )

    def latency_ms(self, clips: Clips, clock: Clock) -> float:
        """The best of three predictions of one clip, whose length is the median."""
        row = clips.lengths.argsort()[[len(clips) // 2]]
        times = timeit.repeat(lambda: self.predict(clips, row), timer=clock, number=1, repeat=3)
        return 1000 * min(times)

    def weights(self) -> bytes:
        """Every parameter and buffer, in the safetensors format."""
        return as_safetensors(self.state_dict())

    @classmethod
    def trained(cls, recipe: Recipe, data: Dataset | Layout, weights: Path) -> "Classifier":
        # Loading must not move its caller's random numbers.
        with torch.random.fork_rng([]), default_tensors():
            classifier = cls(recipe, data, fresh=False)
        classifier.load_state_dict(safetensors.torch.load_file(weights))
        return classifier


def _shape(layout: Layout, head: str, pools: bool) -> HeadShape:
    if head in layout.annotations:
        return HeadShape(layout.annotations[head], by_frame=True, pools=pools)
    return HeadShape(len(layout.heads[head]), by_frame=False, pools=False)
