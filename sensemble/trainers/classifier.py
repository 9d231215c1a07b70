"""The whole model of a recipe, from raw clips to probabilities."""

import timeit
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import nn

from sensemble.core.clips import Clips
from sensemble.core.dataset import Dataset
from sensemble.core.errors import SensembleError
from sensemble.core.outputs import ALL_SENSORS
from sensemble.trainers.batch import Batch
from sensemble.trainers.heads import Heads, HeadShape
from sensemble.trainers.losses import AngularLoss, Outputs
from sensemble.trainers.models import Inputs
from sensemble.trainers.pipeline import Pipeline
from sensemble.trainers.recipe import Recipe


@dataclass(frozen=True)
class Answers:
    probabilities: dict[str, np.ndarray]
    """rows × classes, for the target and for each head that speaks of a whole clip."""
    embeddings: np.ndarray


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, data: Dataset, fresh: bool = True) -> None:
        """`data` says which sensors and classes there are; nothing is learnt from it."""
        super().__init__()
        self.recipe = recipe
        self.pipeline = Pipeline(recipe, data.clips.sensors)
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
            len(data.for_head(recipe.target).classes),
            {name: _shape(data, name, head.pool) for name, head in recipe.heads.items()},
            recipe.model.dropout,
            next(iter(scales), None),
        )

    def forward(self, batch: Batch) -> Outputs:
        """`batch` has been through the pipeline."""
        return self.heads(self.encoder(batch), batch)

    @torch.no_grad()
    def predict(self, clips: Clips, rows: np.ndarray, view: str = ALL_SENSORS) -> Answers:
        """Always in full precision, so that batch mates have no say."""
        self.eval()
        size = self.recipe.batch_size
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            chunks = [
                self(self.pipeline.for_predicting(clips, rows[start : start + size], view))
                for start in range(0, len(rows), size)
            ]
        logits = {self.recipe.target: [chunk.logits for chunk in chunks]} | {
            name: [chunk.heads[name] for chunk in chunks]
            for name, first in chunks[0].heads.items()
            if first.ndim == 2
        }
        return Answers(
            {name: torch.cat(its).softmax(dim=1).cpu().numpy() for name, its in logits.items()},
            torch.cat([chunk.embeddings for chunk in chunks]).cpu().numpy(),
        )

    def latency_ms(self, clips: Clips) -> float:
        """The best of three predictions of one clip, whose length is the median."""
        row = clips.lengths.argsort()[[len(clips) // 2]]
        return 1000 * min(timeit.repeat(lambda: self.predict(clips, row), number=1, repeat=3))

    def weights(self) -> bytes:
        """Every parameter and buffer, in the safetensors format."""
        state = self.state_dict()
        return safetensors.torch.save({key: state[key].cpu().contiguous().clone() for key in state})

    @classmethod
    def trained(cls, recipe: Recipe, data: Dataset, weights: Path) -> "Classifier":
        classifier = cls(recipe, data, fresh=False)
        classifier.load_state_dict(safetensors.torch.load_file(weights))
        return classifier


def _shape(data: Dataset, head: str, pools: bool) -> HeadShape:
    if head in data.clips.annotations:
        return HeadShape(len(data.clips.annotations[head].values), by_frame=True, pools=pools)
    return HeadShape(len(data.for_head(head).classes), by_frame=False, pools=False)
