"""A blend is a small tree. The same tree runs on stored predictions and on live models."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat, SerializeAsAny, model_validator

from ..core.errors import SensembleError
from ..core.options import Options
from ..data.clips import Clips
from ..data.dataset import Dataset
from ..data.layout import Layout
from ..data.sensors import Selectors
from ..scoring.calibration import tempered
from ..scoring.outputs import ALL_SENSORS, CLASS_GROUP, LABEL, Output
from ..scoring.predictions import Predictions, average

_Data = TypeVar("_Data", Dataset, Layout)


@dataclass(frozen=True)
class Context(Generic[_Data]):
    """A context supplies the samples for a tree: OOF rows, stored test clips, or new clips."""

    data: _Data
    clips: Clips | None
    """The clips, from which a route learns which sensors each sample has."""
    predictions: Callable[["Member"], Predictions]


Rebuild = Callable[["Node", str], "Node"]
"""A rebuild returns a node's replacement, given the node and the head that it predicts."""


class Node(Options):
    """A node is one run, or a way to combine the predictions of other nodes."""

    weight: PositiveFloat | None = None
    """The node's weight within a mean. If it is None, the blend's method chooses it."""
    temperature: PositiveFloat = 1.0
    """Above 1 this softens the probabilities, and below 1 it sharpens. A blend fits its root's."""

    def evaluate(self, context: Context) -> Predictions:
        """Return this node's predictions for the context's samples."""
        combined = self._combined(context)
        if self.temperature == 1:
            return combined
        return replace(combined, probabilities=tempered(combined.probabilities, self.temperature))

    @abstractmethod
    def _combined(self, context: Context) -> Predictions:
        """Return this node's predictions before its temperature is applied."""

    @property
    @abstractmethod
    def children(self) -> tuple["Node", ...]:
        """These are the nodes that this one combines."""

    @abstractmethod
    def rebuilt(self, rebuild: Rebuild, head: str) -> "Node":
        """Return a copy of this node with each child replaced."""

    def transformed(self, change: Rebuild, head: str = LABEL) -> "Node":
        """Return a copy of the tree with `change` applied to every node, children first."""
        node = self.rebuilt(lambda child, child_head: child.transformed(change, child_head), head)
        return change(node, head)

    def weighted(self, weight: float | None) -> Self:
        """Return a copy of this node with another weight."""
        return self.model_copy(update={"weight": weight})

    def at_temperature(self, temperature: float) -> Self:
        """Return a copy of this node with another temperature."""
        return self.model_copy(update={"temperature": temperature})

    def without(self, member: "Member") -> "Node | None":
        """Return the tree without a member, or None if some samples would get no prediction."""
        remaining = [child.without(member) for child in self.children]
        if None in remaining:
            return None
        replacements = iter(filter(None, remaining))
        return self.rebuilt(lambda *_: next(replacements), LABEL)

    def routed_by(self) -> set[str]:
        """Return the selectors of the sensors that a route in this tree allows to be missing."""
        return {selector for child in self.children for selector in child.routed_by()}

    def shares(self) -> Iterator[tuple["Member", float]]:
        """Yield each member with its share. The parts of a product or a route count equally."""
        total = sum(child.weight or 1 for child in self.children)
        for child in self.children:
            for member, share in child.shares():
                yield member, share * (child.weight or 1) / total


def _parse_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    if isinstance(value, str | int):
        return Member(run=str(value))
    for key, kind in (("run", Member), ("mean", Mean), ("product", Product), ("route", Route)):
        if isinstance(value, dict) and key in value:
            return kind.model_validate(value)
    raise ValueError("Give a run's name, or one of the keys run, mean, product and route.")


AnyNode = Annotated[SerializeAsAny[Node], BeforeValidator(_parse_node)]


class Member(Node):
    """A member is one run. Its `run_id` and `folds` pin it, so later training changes nothing."""

    run: str
    view: str = ALL_SENSORS
    head: str = LABEL
    version: int | None = None
    run_id: str | None = None
    folds: tuple[int, ...] = ()

    @property
    def output(self) -> Output:
        """This is the view and head of the run's predictions that the member uses."""
        return Output(self.view, self.head)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    def rebuilt(self, rebuild: Rebuild, head: str) -> Node:
        return self

    def _combined(self, context: Context) -> Predictions:
        return context.predictions(self.weighted(None))  # so that caches ignore the weight

    def without(self, member: "Member") -> Node | None:
        return None if self.weighted(None) == member else self

    def shares(self) -> Iterator[tuple["Member", float]]:
        yield self, 1.0


class Mean(Node):
    """A mean is the weighted average of its children's probabilities."""

    mean: Annotated[tuple[AnyNode, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _all_weights_or_none(self) -> Self:
        if len({child.weight is None for child in self.mean}) > 1:
            raise ValueError("Give every part of a mean a weight, or none.")
        return self

    @property
    def children(self) -> tuple[Node, ...]:
        return self.mean

    def rebuilt(self, rebuild: Rebuild, head: str) -> Node:
        return self.model_copy(update={"mean": tuple(rebuild(child, head) for child in self.mean)})

    def without(self, member: Member) -> Node | None:
        remaining = tuple(filter(None, (child.without(member) for child in self.mean)))
        return self.model_copy(update={"mean": remaining}) if remaining else None

    def _combined(self, context: Context) -> Predictions:
        parts = [child.evaluate(context) for child in self.mean]
        return average(parts, [child.weight or 1.0 for child in self.mean])


class Product(Node):
    """A product multiplies each class's probability by a second model's for the class's group."""

    product: tuple[AnyNode, AnyNode]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.product

    def rebuilt(self, rebuild: Rebuild, head: str) -> Node:
        fine, coarse = self.product
        return self.model_copy(
            update={"product": (rebuild(fine, head), rebuild(coarse, CLASS_GROUP))}
        )

    def without(self, member: Member) -> Node | None:
        fine, coarse = (child.without(member) for child in self.product)
        if fine is not None and coarse is None:
            return fine.weighted(self.weight).at_temperature(fine.temperature * self.temperature)
        return super().without(member)

    def _combined(self, context: Context) -> Predictions:
        fine, coarse = (child.evaluate(context) for child in self.product)
        data, has_coarse = context.data, np.isin(fine.ids, coarse.ids)
        fine_values = fine.in_class_order(data.classes)
        groups = coarse.select(fine.ids[has_coarse]).in_class_order(tuple(data.class_groups))
        product = fine_values.astype(np.float64)  # (rows, classes)
        product[has_coarse] *= groups[:, data.group_of_class]  # (rows, groups) -> (rows, classes)
        # Where the product is zero for every class, keep the fine prediction.
        product = np.where(product.any(axis=1, keepdims=True), product, fine_values)
        product /= product.sum(axis=1, keepdims=True)
        return replace(fine, classes=data.classes, probabilities=product.astype(np.float32))


class Branch(Options):
    """A branch of a route predicts with `use` for samples that have the sensors in `needs`."""

    needs: Selectors = ()
    use: AnyNode


class Route(Node):
    """Each sample takes the first branch whose sensors it has."""

    route: Annotated[tuple[Branch, ...], Field(min_length=2)]

    @model_validator(mode="after")
    def _ends_with_a_branch_for_all(self) -> Self:
        if self.route[-1].needs or not all(branch.needs for branch in self.route[:-1]):
            raise ValueError(
                "Every branch of a route has 'needs', but the last, which takes the rest."
            )
        return self

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(branch.use for branch in self.route)

    def rebuilt(self, rebuild: Rebuild, head: str) -> Node:
        branches = (
            Branch(needs=branch.needs, use=rebuild(branch.use, head)) for branch in self.route
        )
        return self.model_copy(update={"route": tuple(branches)})

    def routed_by(self) -> set[str]:
        return super().routed_by().union(*(branch.needs for branch in self.route))

    def _combined(self, context: Context) -> Predictions:
        if (clips := context.clips) is None:
            raise SensembleError("A route needs test samples that say which sensors they have.")
        parts, waiting = [], np.ones(len(clips), dtype=bool)
        for branch in self.route:
            predictions = branch.use.evaluate(context)
            takes = waiting & np.isin(clips.ids, predictions.ids)
            for sensor in branch.needs:
                takes &= clips.has(sensor)
            parts.append(predictions.select(clips.ids[takes]))
            waiting &= ~takes
        return average(parts)


class TreeFile(Options):
    """A tree file is the YAML file in which a user writes a tree."""

    tree: AnyNode
