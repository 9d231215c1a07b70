"""The whole model of a recipe, from raw clips to probabilities."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from sensemble.core.clips import Clips
from sensemble.core.errors import SensembleError
from sensemble.trainers.batch import Batch
from sensemble.trainers.features import Standardizer
from sensemble.trainers.losses import AngularLoss, Outputs
from sensemble.trainers.models import Inputs
from sensemble.trainers.recipe import Recipe


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, clips: Clips, classes: int, fresh: bool = True) -> None:
        """`clips` show what the input looks like; nothing is learnt from them."""
        super().__init__()
        if not clips.sensors:
            raise SensembleError(
                "This dataset has labels but no sensors, so nothing can train on it."
            )
        self.recipe = recipe
        self.standardize = Standardizer(recipe.features, clips.sensors)
        self.encoder = recipe.model.build(_inputs(recipe, clips), fresh)
        self.dropout = nn.Dropout(recipe.model.dropout)
        width = self._embedding_width(clips)
        angular = [term for term in recipe.terms if isinstance(term, AngularLoss)]
        self.head = (
            _CosineHead(width, classes, angular[0].scale) if angular else nn.Linear(width, classes)
        )

    def forward(self, batch: Batch) -> Outputs:
        """`batch` is standardised and resized."""
        embeddings = self.encoder(batch)
        return Outputs(self.head(self.dropout(embeddings)).float(), embeddings.float())

    def predict(self, clips: Clips, rows: np.ndarray) -> np.ndarray:
        """rows × classes."""
        return self.predict_and_embed(clips, rows)[0]

    @torch.no_grad()
    def predict_and_embed(self, clips: Clips, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Always in full precision, so that batch mates have no say."""
        self.eval()
        size = self.recipe.batch_size
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            chunks = [
                self(self._prepare(clips, rows[start : start + size]))
                for start in range(0, len(rows), size)
            ]
        probabilities = torch.cat([chunk.logits for chunk in chunks]).softmax(dim=1)
        embeddings = torch.cat([chunk.embeddings for chunk in chunks])
        return probabilities.cpu().numpy(), embeddings.cpu().numpy()

    def weights(self) -> bytes:
        """Every parameter and buffer, in the safetensors format."""
        state = self.state_dict()
        return safetensors.torch.save({key: state[key].cpu().contiguous().clone() for key in state})

    @classmethod
    def trained(cls, recipe: Recipe, clips: Clips, classes: int, weights: Path) -> "Classifier":
        classifier = cls(recipe, clips, classes, fresh=False)
        classifier.load_state_dict(safetensors.torch.load_file(weights))
        return classifier

    def _prepare(self, clips: Clips, rows: np.ndarray) -> Batch:
        batch = Batch.load(clips, rows, next(self.buffers()).device)
        return self.recipe.features.apply_resize(self.standardize(batch))

    @torch.no_grad()
    def _embedding_width(self, clips: Clips) -> int:
        self.encoder.eval()
        batch = self._prepare(clips, np.array([0]))
        try:
            return self.encoder(batch).shape[1]
        except (AssertionError, RuntimeError) as error:
            shapes = ", ".join(str(tuple(values.shape[1:])) for values in batch.sensors.values())
            raise SensembleError(
                f"The model '{self.recipe.model.family}' cannot read clips of shape {shapes}: "
                f"{error}. Try another features.resize."
            ) from error


class _CosineHead(nn.Module):
    """Logits that are scaled cosines, for the angular losses."""

    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__()
        # Pooled ReLU features all point the same way until they are centred.
        self.centre = nn.BatchNorm1d(width, affine=False)
        self.directions = nn.Linear(width, classes, bias=False)
        self._scale = scale

    def forward(self, embeddings: Tensor) -> Tensor:
        unit = F.normalize(self.centre(embeddings), dim=1)
        return self._scale * F.linear(unit, F.normalize(self.directions.weight, dim=1))


def _inputs(recipe: Recipe, clips: Clips) -> Inputs:
    size = recipe.features.resize
    sensors = tuple(
        replace(sensor, shape=(sensor.shape[0], size[1]))
        if size and sensor.kind == "map"
        else sensor
        for sensor in clips.sensors
    )
    return Inputs(sensors, size)
