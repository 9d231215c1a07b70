"""A `Classifier` is the whole model of a recipe, from raw clips to probabilities."""

import timeit
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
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
from .raw_clips import RawClips
from .recipe import Recipe
from .runtime.shapes import prefers_static_shapes, rounded_up
from .runtime.timing import Clock
from .runtime.torch_settings import default_tensors, full_precision


@dataclass(frozen=True)
class ClassifierOutput:
    """What a classifier predicts for some rows."""

    probabilities: dict[str, np.ndarray]
    """(rows, classes), for the target and for each head that labels a whole clip."""
    embeddings: np.ndarray | None


class Classifier(nn.Module):
    """The preprocessing, the encoder and the heads of a recipe, which are saved together."""

    def __init__(self, recipe: Recipe, data: Dataset | Layout, fresh: bool = True) -> None:
        """`data` says which sensors and classes there are; nothing is learnt from it."""
        super().__init__()
        self.recipe = recipe
        layout = data if isinstance(data, Layout) else data.layout([recipe.target, *recipe.heads])
        self.pipeline = Pipeline(recipe, layout.sensors)
        batch, features = self.pipeline.example(), recipe.features
        classes = len(layout.heads[recipe.target])
        inputs = Inputs(tuple(batch.layout.values()), features.frames, features.resize, classes)
        self.encoder = recipe.model.build(inputs, fresh)
        try:
            with torch.no_grad():
                example = self.encoder.eval()(batch)
        except (AssertionError, RuntimeError) as error:
            shapes = ", ".join(str(tuple(values.shape[1:])) for values in batch.sensors.values())
            raise SensembleError(
                f"The model '{recipe.model.family}' cannot read clips of shape {shapes}: "
                f"{error}. Try another size or, in a model of your own, size the first layer "
                "by `inputs.channels`."
            ) from error
        if isinstance(example, Tensor) and example.ndim != 2:
            raise SensembleError(
                f"The model '{recipe.model.family}' returned a tensor of {example.ndim} axes. "
                "Return (B, features), or wrap (B, steps, features) in `Encoded`."
            )
        scales = [term.scale for term in recipe.terms if isinstance(term, AngularLoss)]
        self.heads = Heads(
            example,
            batch,
            None if recipe.model.returns_logits else classes,
            {name: _shape(layout, name, head.pool) for name, head in recipe.heads.items()},
            recipe.model.dropout,
            next(iter(scales), None),
        )

    def forward(self, batch: Batch) -> Outputs:
        """Run the network on a batch that has been through the pipeline."""
        return self.heads(self.encoder(batch), batch)

    def classify(
        self,
        raw: RawClips,
        view: str = ALL_SENSORS,
        bf16: bool = False,
        timer: AbstractContextManager[None] | None = None,
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Compute each clip head's (B, classes) probabilities, and the (B, C) embeddings.

        This is the whole way from raw clips: `predict` calls it, and `traced.trace` traces it.
        """
        batch = self.pipeline(raw, view)
        autocast = torch.autocast(batch.device.type, torch.bfloat16) if bf16 else nullcontext()
        with timer or nullcontext(), autocast:
            outputs = self(self.with_static_shapes(batch))
        heads = {self.recipe.target: outputs.logits, **outputs.heads}
        by_clip = {name: logits for name, logits in heads.items() if logits.ndim == 2}
        return {name: logits.softmax(dim=1) for name, logits in by_clip.items()}, outputs.embeddings

    def with_static_shapes(self, batch: Batch) -> Batch:
        """Round a padded batch's length up, where that lets a GPU use its kernels again."""
        rounds = prefers_static_shapes(batch.device) and self.recipe.model.can_replay(padded=True)
        if rounds and batch.is_padded:
            return batch.with_frames(rounded_up(batch.frames, per_doubling=2, least_step=16))
        return batch

    @torch.no_grad()
    def predict(
        self,
        clips: Clips,
        rows: np.ndarray,
        view: str = ALL_SENSORS,
        bf16: bool = False,
        timer: AbstractContextManager[None] | None = None,
    ) -> ClassifierOutput:
        """Predict these rows of stored clips, with the sensors of `view`.

        It runs in full precision, so that no clip's result depends on the others in its batch.
        `bf16` is quicker, for learning curves. `timer` is entered whenever the network runs.
        """
        self.eval()
        device = self.pipeline.device
        size = clips_without_gradients(self.recipe, device)
        order = clips.lengths[rows].argsort(kind="stable")  # similar lengths need less padding
        rows = rows[order]
        if prefers_static_shapes(device):  # the last batch is filled up with its last clip
            size = min(size, rounded_up(len(rows), per_doubling=1))
            rows = np.pad(rows, (0, -len(rows) % size), mode="edge")
        probabilities, embeddings = defaultdict(list), []
        with default_tensors(), full_precision(device):
            for start in range(0, len(rows), size):
                raw = self.pipeline.load(clips, rows[start : start + size])
                heads, embedded = self.classify(raw, view, bf16, timer)
                for name, values in heads.items():
                    probabilities[name].append(values)
                if self.recipe.model.has_embedding:
                    embeddings.append(embedded)

        def in_order(parts: list[Tensor]) -> np.ndarray:
            return torch.cat(parts).cpu().numpy()[order.argsort()]

        return ClassifierOutput(
            {name: in_order(parts) for name, parts in probabilities.items()},
            in_order(embeddings) if embeddings else None,
        )

    def latency_ms(self, clips: Clips, clock: Clock) -> float:
        """Time the best of three predictions of one clip, whose length is the median."""
        row = clips.lengths.argsort()[[len(clips) // 2]]
        times = timeit.repeat(lambda: self.predict(clips, row), timer=clock, number=1, repeat=3)
        return 1000 * min(times)

    def weights(self) -> bytes:
        """Return every parameter and buffer, in the safetensors format."""
        return as_safetensors(self.state_dict())

    @classmethod
    def trained(cls, recipe: Recipe, data: Dataset | Layout, weights: Path) -> "Classifier":
        """Build the classifier, and load its trained weights from a safetensors file."""
        # Loading must not move its caller's random numbers.
        with torch.random.fork_rng([]), default_tensors():
            classifier = cls(recipe, data, fresh=False)
        classifier.load_state_dict(safetensors.torch.load_file(weights))
        return classifier


def _shape(layout: Layout, head: str, pools: bool) -> HeadShape:
    if head in layout.annotations:
        return HeadShape(layout.annotations[head], by_frame=True, pools=pools)
    return HeadShape(len(layout.heads[head]), by_frame=False, pools=False)
