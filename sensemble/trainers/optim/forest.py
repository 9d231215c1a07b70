"""Extremely randomised trees are grown by scikit-learn, and stored and run as tensors."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..batch import Batch
from ..solver import SolverContext

_TREES = 150
_MOST_ROWS = 2048
"""More rows are split into parts with trees of their own, which bounds the time and the memory."""
_SHARE_TRIED, _MOST_TRIED = 0.1, 200
"""Each split is the best of this share of the features, up to so many."""
_SHARPENING = 2.0
"""Shares of votes are too unsure. Raised to this power, they are about calibrated."""


class Forest(nn.Module):
    """Gives the logarithm of each class's share of the trees' votes."""

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    branches: Tensor
    vote: Tensor
    levels: Tensor

    def __init__(self, features: nn.Module, classes: int) -> None:
        super().__init__()
        self.features, self._classes = features, classes
        leaf = torch.zeros(1, dtype=torch.int32)  # until the trees are grown
        self._hold(roots=leaf, feature=leaf, branches=leaf.repeat(1, 2), vote=leaf)
        self._hold(threshold=torch.zeros(1), levels=torch.zeros(1))

    def plant(self, trees: Sequence[tuple[Any, np.ndarray]]) -> None:
        """Take over scikit-learn's trees, each given with the classes that it was grown on."""
        roots = np.cumsum([0, *(tree.node_count for tree, _ in trees[:-1])])
        branches = []
        for root, (tree, _) in zip(roots, trees, strict=True):
            both = np.stack([tree.children_left, tree.children_right], axis=1)
            branches.append(root + np.where(both < 0, np.arange(len(both))[:, None], both))
        arrays = {
            "feature": [tree.feature.clip(min=0) for tree, _ in trees],
            "threshold": [tree.threshold.astype(np.float32) for tree, _ in trees],
            "branches": branches,  # a leaf leads to itself
            "vote": [classes[tree.value[:, 0].argmax(axis=1)] for tree, classes in trees],
        }
        self._hold(
            roots=torch.from_numpy(roots),
            levels=torch.zeros(max(tree.max_depth for tree, _ in trees) + 1),
            **{name: torch.from_numpy(np.concatenate(parts)) for name, parts in arrays.items()},
        )

    def forward(self, batch: Batch) -> Tensor:
        x = self.features(batch)
        nodes = self.roots.long().expand(x.shape[0], -1)  # (B, trees)
        for _ in range(len(self.levels)):
            goes_right = x.gather(1, self.feature[nodes].long()) > self.threshold[nodes]
            nodes = self.branches[nodes, goes_right.long()].long()
        classes = torch.arange(self._classes, device=x.device)
        votes = (self.vote[nodes][:, :, None] == classes).sum(dim=1)
        return ((votes + 0.5) / len(self.roots)).log()

    def _hold(self, **tensors: Tensor) -> None:
        device = next(self.buffers(), torch.zeros(())).device
        for name, values in tensors.items():
            dtype = torch.float32 if values.is_floating_point() else torch.int32
            self.register_buffer(name, values.to(device, dtype, copy=True))

    def _load_from_state_dict(self, state: Mapping[str, Tensor], prefix: str, *rest: Any) -> None:
        """Take the stored trees' sizes, which the recipe does not fix."""
        self._hold(**{name: state[prefix + name] for name in self._buffers})
        super()._load_from_state_dict(state, prefix, *rest)


@dataclass(frozen=True)
class ForestSolver:
    """Grows the trees of a `Forest`. Each later epoch adds an augmented copy of a clip."""

    initialise: Callable[[Any, Batch], None]
    """It is called first, with the forest's features and a batch of random training clips."""
    clips_to_initialise: int

    def __call__(self, context: SolverContext) -> None:
        from sklearn.ensemble import ExtraTreesClassifier

        forest, head, epochs = context.encoder, context.head, context.epochs
        assert isinstance(forest, Forest)
        order = context.rng("rows").permutation(len(context.labels))
        self.initialise(forest.features, context.load(order[: self.clips_to_initialise]))
        parts, trees = math.ceil(len(order) * epochs / _MOST_ROWS), []
        for part, indices in enumerate(np.array_split(order, min(parts, len(order)))):
            x = context.embed_copies(indices, part, forest.features).T.contiguous().cpu().numpy().T
            labels = np.tile(context.labels[indices], epochs)
            grower = ExtraTreesClassifier(
                math.ceil(_TREES / parts),
                criterion="entropy",
                max_features=min(math.ceil(_SHARE_TRIED * x.shape[1]), _MOST_TRIED),
                random_state=context.rng("trees", part).integers(2**31),
            )
            with context.stopwatch, warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                grower.fit(x, labels, context.class_weights[labels])
            trees += [(tree.tree_, grower.classes_) for tree in grower.estimators_]
        forest.plant(trees)
        head.weight.copy_(_SHARPENING * torch.eye(head.out_features, device=head.weight.device))
        head.bias.zero_()
