"""Defines `Predictor`, which runs a blend's models on new clips."""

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
from ..data.readers.arrays.nested import as_given
from ..data.readers.reading import Reading
from ..data.source import Source
from ..ensemble.tree import Context, Member
from ..scoring import checks
from ..scoring.predictions import Predictions, average
from .spec import Spec, fold_models_key

if TYPE_CHECKING:
    from ..trainers.classifier import Classifier

Record = dict[str, Any]
"""A record maps the names of one clip's sensors and metadata columns to their values."""
MemberFunction = Callable[[Record], Any]
"""A user's function that returns an imported member's probabilities for one clip."""


class Predictor:
    """A blend with its models loaded, ready to predict raw clips.

    The `load()` function of an exported folder returns one, as does `Predictor.load`.

    Args:
        spec: The description of the blend, as it is stored in `model.json`.
        locate: A function that returns the local path of a file that `spec` names.
        members: A function for each member that was imported as predictions, by the member's name.
            See `load`.
        device: The PyTorch device to run the models on, such as `"cpu"` or `"cuda"`.

    Attributes:
        classes: The class names, in the order of the columns of probabilities.
        layout: The sensors and classes of the training data.
        spec: The description of the blend.
        members: The function for each imported member, by the member's name.
        units: The input's unit for each sensor named, such as `{"gyro": "rad/s"}`. It applies to
            every call.
        insist: Whether every call predicts input that is unlike the training data, instead of
            refusing it.
    """

    def __init__(
        self,
        spec: Spec,
        locate: Callable[[str], Path],
        members: Mapping[str, MemberFunction] | None = None,
        device: str = "cpu",
    ) -> None:
        self.spec, self.layout, self.classes = spec, spec.layout, spec.layout.classes
        self.members = dict(members or {})
        for name in self.members.keys() - set(spec.without_models):
            raise SensembleError(unknown("imported member", name, spec.without_models))
        self.units: dict[str, str] = {}
        self.insist = False
        self._networks = {key: self._loaded(key, locate, device) for key in spec.committees}

    @classmethod
    def load(
        cls,
        folder: str | Path,
        members: Mapping[str, MemberFunction] | None = None,
        device: str = "cpu",
        units: Mapping[str, str] | None = None,
        insist: bool = False,
    ) -> Self:
        """Load a blend from its files, after verifying their checksums.

        Args:
            folder: The folder that holds `model.json`, which in an export is `data/blend`.
            members: A function for each member that was imported as predictions, by the member's
                name. It takes a dict of one clip's arrays and metadata, and returns probabilities,
                either in the order of the classes or as a dict by class name.
            device: The PyTorch device to run the models on, such as `"cpu"` or `"cuda"`.
            units: The input's unit for each sensor named, such as `{"gyro": "rad/s"}`. Values are
                converted to the training data's unit.
            insist: Whether to predict input that is unlike the training data, instead of refusing
                it.

        Returns:
            The predictor, with all its models in memory.

        Raises:
            SensembleError: If a member's file is missing or damaged, or if `members` has a name
                that is not an imported member's.
        """
        model = cls(Spec.load(Path(folder)), Path(folder).joinpath, members, device)
        model.units, model.insist = dict(units or {}), insist
        return model

    def predict(
        self, clips: readers.Readable, units: Mapping[str, str] | None = None, insist: bool = False
    ) -> FlaggedPredictions:
        """Predict the class probabilities of many clips.

        Args:
            clips: A file, a folder, a list of those, a DataFrame, a dict of columns, or an array of
                shape (clips, channels, frames). It needs the training data's sensors.
            units: The input's unit for each sensor named, such as `{"gyro": "rad/s"}`. These add to
                the predictor's `units`, and take precedence.
            insist: Whether to predict even if the input as a whole is unlike the training data.

        Returns:
            One row for each clip, in the input's order, with flags for the clips that are unlike
            the training data. If the training recordings were cut into windows, there is one row
            for each window.

        Raises:
            SensembleError: If the input cannot be read, lacks a sensor, or is unlike the training
                data while `insist` is off.
        """
        return self._predict(clips, self.screening(units, insist))

    def predict_clip(self, clip: Any, **facts: Any) -> dict[str, float]:
        """Predict the class probabilities of one clip.

        Args:
            clip: A DataFrame with one row for each frame, or a dict with an array for each sensor
                or channel, frames first. If the training data has one sensor, its array alone will
                do. A sensor that was added as the array `X` has the shape (channels, frames) or
                (channels, frames, bins).
            **facts: Metadata about the clip that the blend uses, such as `handedness=0`.

        Returns:
            The probability of each class, by class name. For a recording that is cut into windows,
            this is the mean over its windows.

        Raises:
            SensembleError: If the clip lacks a sensor, or if gravity shows that its unit is not the
                training data's and neither `units` nor `insist` is set.
        """
        row = dict(clip) if isinstance(clip, Mapping) else {"X": clip}
        if self.layout.sensors:
            columns = {name: [cell] for name, cell in (row | facts).items()}
            predictions: Predictions = self._predict(columns, self.screening(), is_one_clip=True)
        else:  # the dataset had no sensors, so only the members' functions can read the clip
            has_sensor = {
                name: as_text([cell])
                for name, cell in (row | facts).items()
                if name.startswith("has_")
            }
            (clips,) = Source(
                "The clip", ["0"], [], lambda: iter([{}]), columns=has_sensor
            ).in_chunks()
            predictions = self.spec.tree.evaluate(self._context(clips, [row | facts]))
        return dict(
            zip(predictions.classes, predictions.probabilities.mean(axis=0).tolist(), strict=True)
        )

    def screening(self, units: Mapping[str, str] | None = None, insist: bool = False) -> Screening:
        """Build the check that compares new clips with the training data.

        `predict` runs this check itself. It covers only the sensors that the members read.

        Args:
            units: The input's unit for each sensor named, in addition to the predictor's `units`.
            insist: Whether the check lets input pass that is unlike the training data.

        Returns:
            A callable that takes a `Source`, converts its units, and flags or refuses its clips.
        """
        read, optional = self._sensors_needed
        units, insist = {**self.units, **(units or {})}, insist or self.insist
        return Screening(self.layout.sensors, self.spec.profile, read, optional, units, insist)

    def contexts(self, source: Source) -> Iterator[Context]:
        """Split clips into chunks for the blend's tree to evaluate, so that memory stays bounded.

        Args:
            source: The clips, already in the training data's units.

        Returns:
            An iterator with one `Context` for each chunk, which runs a member when it is asked for
            that member's predictions.
        """
        return map(self._context, source.in_chunks())

    def _predict(
        self, clips: readers.Readable, screening: Screening, is_one_clip: bool = False
    ) -> FlaggedPredictions:
        source = readers.read_held_out(clips, Reading.like(self.layout))
        if is_one_clip and len(source.ids) > 1 and not self.layout.windowing:
            raise SensembleError(
                f"The table holds {len(source.ids):,} clips ({listing(source.ids, most=3)}), and "
                "`predict_clip` takes one. Pass it to `predict`."
            )
        for note in source.notes:
            Progress().warn(note)
        screened = screening(source, is_one_clip)
        screened.report(Progress())
        parts = [self.spec.tree.evaluate(context) for context in self.contexts(screened.source)]
        return screened.flagged(average(parts))

    @cached_property
    def _sensors_needed(self) -> tuple[set[str], set[str]]:
        """Return the names of the sensors that members read, and of those that a clip may lack."""
        read, required = set[str](), set[str]()
        for member, _ in self.spec.tree.shares():
            if networks := self._networks.get(fold_models_key(member)):
                read |= (shown := networks[0].pipeline.sensors_read(member.view))
                required |= shown - networks[0].pipeline.sensors_spared()
            else:  # an imported member may read any of them, and may do without any
                read |= {sensor.name for sensor in self.layout.sensors}
        routed = self.spec.tree.routed_by()
        required -= {
            sensor.name for sensor in self.layout.sensors if any(map(sensor.matches, routed))
        }
        return read, read - required

    def _context(self, clips: Clips, given: Sequence[Record] | None = None) -> Context:
        @cache
        def every_head(key: str, view: str) -> dict[str, np.ndarray]:
            rows = np.arange(len(clips))
            folds = [
                model.predict(clips, rows, view).probabilities for model in self._networks[key]
            ]
            # For each head: (folds, clips, classes) -> (clips, classes)
            return {head: np.mean([fold[head] for fold in folds], axis=0) for head in folds[0]}

        def predictions(member: Member) -> Predictions:
            if (key := fold_models_key(member)) in self._networks:
                values = every_head(key, member.view)[member.head]
            else:
                values = self.imported(
                    member, clips, given or _records(clips, self.layout.file_options.channels)
                )
            classes = self.layout.heads[member.head]
            return Predictions(clips.ids, classes, values, self.layout.fingerprint, member.folds)

        return Context(self.layout, clips, predictions)

    def imported(self, member: Member, clips: Clips, records: Iterable[Record]) -> np.ndarray:
        """Compute an imported member's probabilities by calling its function on each clip.

        Args:
            member: The member of the blend that has no stored model.
            clips: The clips to predict, whose ids are used in error messages.
            records: What the function is given: a dict of arrays and metadata for each clip.

        Returns:
            A float32 array of shape (clips, classes).

        Raises:
            SensembleError: If a member has no function, or the function's result is not a
                probability for each class.
        """
        if lacking := [name for name in self.spec.without_models if name not in self.members]:
            raise SensembleError(f"Give a callable for each imported member: {listing(lacking)}.")
        name, classes = member.output.qualify(member.run), self.layout.heads[member.head]
        rows = []
        for result in map(self.members[name], records):
            if isinstance(result, Mapping):
                by_class = dict(zip(as_text(result), result.values(), strict=True))
                result = [by_class.get(label, np.nan) for label in classes]
            if len(row := np.asarray(result, dtype=float).ravel()) != len(classes):
                raise SensembleError(f"'{name}' gave {len(row)} values for {len(classes)} classes.")
            rows.append(row)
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
            Classifier.trained(recipe, self.layout, locate(file)).to(device)
            for file in committee.weights
        ]


def _records(clips: Clips, channels: str | None) -> Iterator[Record]:
    for row in range(len(clips)):
        yield {name: str(values[row]) for name, values in clips.columns.items()} | as_given(
            clips[row], channels
        )
