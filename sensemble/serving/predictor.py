"""A blend that is ready to predict."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..core.errors import SensembleError, listing, unknown
from ..core.progress import Progress
from ..core.settings import read_yaml
from ..data import readers
from ..data.clips import Clips
from ..data.columns import as_text
from ..data.quality.screening import FlaggedPredictions, Screening
from ..data.readers.arrays import as_given
from ..data.readers.reading import Reading
from ..data.source import Source
from ..ensemble.tree import Context, Member
from ..scoring import checks
from ..scoring.predictions import Predictions, average
from .spec import Spec, committee_key

if TYPE_CHECKING:
    from ..trainers.classifier import Classifier

Record = dict[str, Any]
"""One clip's arrays and facts."""
StandIn = Callable[[Record], Any]
"""Gives an imported member's probabilities."""


class Predictor:
    def __init__(
        self,
        spec: Spec,
        locate: Callable[[str], Path],
        members: Mapping[str, StandIn] | None = None,
        device: str = "cpu",
    ) -> None:
        """`locate` finds the spec's files."""
        self.spec, self.layout, self.classes = spec, spec.layout, spec.layout.classes
        self.members = dict(members or {})
        """A callable for each imported member, by its name."""
        for name in self.members.keys() - set(spec.without_models):
            raise SensembleError(unknown("imported member", name, spec.without_models))
        self.units: dict[str, str] = {}
        """The input's unit for a sensor, such as `{"gyro": "rad/s"}`."""
        self.insist = False
        """Whether to predict input that is unlike the training data."""
        self._networks = {key: self._loaded(key, locate, device) for key in spec.committees}

    @classmethod
    def load(
        cls,
        folder: str | Path,
        members: Mapping[str, StandIn] | None = None,
        device: str = "cpu",
        units: Mapping[str, str] | None = None,
        insist: bool = False,
    ) -> Self:
        model = cls(Spec.load(Path(folder)), Path(folder).joinpath, members, device)
        model.units, model.insist = dict(units or {}), insist
        return model

    def predict(
        self, clips: readers.Readable, units: Mapping[str, str] | None = None, insist: bool = False
    ) -> FlaggedPredictions:
        """One row for each clip, or for each window of it, in the input's order."""
        return self._predict(clips, self.screening(units, insist))

    def predict_clip(self, clip: Any, **facts: Any) -> dict[str, float]:
        """Each class's probability. For a recording that is cut into windows, their mean."""
        row = dict(clip) if isinstance(clip, Mapping) else {"X": clip}
        if self.layout.sensors:
            columns = {name: [cell] for name, cell in (row | facts).items()}
            answer: Predictions = self._predict(columns, self.screening(), is_one_clip=True)
        else:  # only its members' callables know what a clip is like
            flags = {
                name: as_text([cell])
                for name, cell in (row | facts).items()
                if name.startswith("has_")
            }
            (clips,) = Source("The clip", ["0"], [], lambda: iter([{}]), columns=flags).in_parts()
            answer = self.spec.tree.evaluate(self._context(clips, [row | facts]))
        return dict(zip(answer.classes, answer.probabilities.mean(axis=0).tolist(), strict=True))

    def screening(self, units: Mapping[str, str] | None = None, insist: bool = False) -> Screening:
        """The check of new clips against the training data, on the sensors that members read."""
        read, spared = self._sensors_needed
        units, insist = {**self.units, **(units or {})}, insist or self.insist
        return Screening(self.layout.sensors, self.spec.profile, read, spared, units, insist)

    def contexts(self, source: Source) -> Iterator[Context]:
        """For the tree to run on, a part of the clips at a time, so that memory stays flat."""
        return map(self._context, source.in_parts())

    def _predict(
        self, clips: readers.Readable, screening: Screening, is_one_clip: bool = False
    ) -> FlaggedPredictions:
        screened = screening(readers.read_held_out(clips, Reading.like(self.layout)), is_one_clip)
        screened.report(Progress())
        parts = [self.spec.tree.evaluate(context) for context in self.contexts(screened.source)]
        return screened.flagged(average(parts))

    @cached_property
    def _sensors_needed(self) -> tuple[set[str], set[str]]:
        """The names of the sensors that members read, and of those that a clip may lack."""
        read, required = set[str](), set[str]()
        for member, _ in self.spec.tree.shares():
            if networks := self._networks.get(committee_key(member)):
                read |= (shown := networks[0].pipeline.sensors_read(member.view))
                required |= shown - networks[0].pipeline.sensors_spared()
            else:  # an imported member may read any of them, and may do without any
                read |= {sensor.name for sensor in self.layout.sensors}
        routed = self.spec.tree.routed_by()
        required -= {each.name for each in self.layout.sensors if any(map(each.matches, routed))}
        return read, read - required

    def _context(self, clips: Clips, given: Sequence[Record] | None = None) -> Context:
        @cache
        def every_head(key: str, view: str) -> dict[str, np.ndarray]:
            rows = np.arange(len(clips))
            found = [its.predict(clips, rows, view).probabilities for its in self._networks[key]]
            return {head: np.mean([its[head] for its in found], axis=0) for head in found[0]}

        def predictions(member: Member) -> Predictions:
            if (key := committee_key(member)) in self._networks:
                values = every_head(key, member.view)[member.head]
            else:
                values = self.imported(member, clips, given or _records(clips))
            classes = self.layout.heads[member.head]
            return Predictions(clips.ids, classes, values, self.layout.fingerprint, member.folds)

        return Context(self.layout, clips, predictions)

    def imported(self, member: Member, clips: Clips, records: Iterable[Record]) -> np.ndarray:
        if lacking := [name for name in self.spec.without_models if name not in self.members]:
            raise SensembleError(f"Give a callable for each imported member: {listing(lacking)}.")
        name, classes = member.output.qualify(member.run), self.layout.heads[member.head]
        rows = []
        for answer in map(self.members[name], records):
            if isinstance(answer, Mapping):
                by_class = dict(zip(as_text(answer), answer.values(), strict=True))
                answer = [by_class.get(its, np.nan) for its in classes]
            if len(found := np.asarray(answer, dtype=float).ravel()) != len(classes):
                raise SensembleError(
                    f"'{name}' gave {len(found)} values for {len(classes)} classes."
                )
            rows.append(found)
        checks.refuse(
            f"What '{name}' gave", checks.value_problems(clips.ids.tolist(), np.array(rows))
        )
        return checks.normalised(np.array(rows))

    def _loaded(self, key: str, locate: Callable[[str], Path], device: str) -> list["Classifier"]:
        from ..trainers.classifier import Classifier
        from ..trainers.recipe import Recipe

        committee = self.spec.committees[key]
        recipe = Recipe.from_stored(read_yaml(locate(committee.recipe)))
        return [
            Classifier.trained(recipe, self.layout, locate(its)).to(device)
            for its in committee.weights
        ]


def _records(clips: Clips) -> Iterator[Record]:
    for row in range(len(clips)):
        yield {name: str(its[row]) for name, its in clips.columns.items()} | as_given(clips[row])
