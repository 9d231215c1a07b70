"""These checks compare a recipe with a dataset before anything is trained."""

import numpy as np

from ..core.errors import SensembleError, listing, option, unknown
from ..core.limits import MOST_FRAMES
from ..data.columns import find_column
from ..data.dataset import Dataset
from ..data.sensors import select
from ..scoring.outputs import CLASS_GROUP, LABEL, Output
from .features import Features
from .features.corrections import Correction
from .features.signals import Duration
from .losses import Hierarchical
from .models.frozen import DilatedModel
from .pipeline import Pipeline
from .recipe import Recipe


def adapted_to_data(recipe: Recipe, data: Dataset) -> tuple[Recipe, list[str]]:
    """Return the recipe without the optional parts that the data cannot support, and their keys.

    A model that needs clips of one length gets the median, unless the recipe sets a length.
    Raise a SensembleError if the data cannot support a part that is not optional.
    """
    require_sensors(data)
    left_out = []

    def keeps(key: str, optional: bool, problem: str | None) -> bool:
        if problem and not optional:
            raise SensembleError(f"{key} does not suit '{data.name}'. {problem}")
        if problem:
            left_out.append(key)
        return not problem

    keeps("target", False, column_problem(data, recipe.target))
    heads = {
        name: head
        for name, head in recipe.heads.items()
        if name in data.clips.annotations
        or keeps(f"heads.{name}", head.optional, column_problem(data, name))
    }
    no_groups = column_problem(data, CLASS_GROUP)
    if recipe.target != LABEL:
        no_groups = "Class groups are of the label, and this recipe has another target."
    loss = {
        name: term
        for name, term in recipe.loss.items()
        if not isinstance(term, Hierarchical) or keeps(f"loss.{name}", term.optional, no_groups)
    }
    off = {
        name: None
        for name, correction in recipe.features.corrections.items()
        if not keeps(f"features.{name}", correction.optional, _correction_problem(data, correction))
    }
    if recipe.soft_labels and len(data.folds) < 3:
        keeps("soft_labels", False, "A teacher leaves out two folds, so three are needed.")
    for name, selectors in recipe.views.items():
        Output(view=name)  # refuses a name that cannot be stored
        if not select(data.clips.sensors, selectors):
            keeps(f"views.{name}", False, f"None of its sensors is {listing(selectors)}.")

    features = _with_durations(recipe.features.model_copy(update=off), data)
    median = min(int(np.median(data.clips.lengths)), MOST_FRAMES)
    if recipe.model.needs_one_length and features.frames is None:
        features = features.model_copy(update={"resample": median})
    model = recipe.model
    if isinstance(model, DilatedModel) and model.span is None and features.frames is None:
        model = model.model_copy(update={"span": median})
    changes = {"heads": heads, "loss": loss, "features": features, "model": model}
    recipe = recipe.model_copy(update=changes)
    Pipeline(recipe, data.clips.sensors)  # refuses features that cannot be derived
    return recipe, left_out


def _with_durations(features: Features, data: Dataset) -> Features:
    """Bound `duration` by the lengths that training sees, or drop it if they are equal."""
    derive, clips = dict(features.derive), data.clips
    for name, feature in features.derive.items():
        if isinstance(feature, Duration) and feature.within is None:
            rows = np.arange(len(clips))
            lengths = clips.trimmed_lengths(rows) if features.trim else clips.lengths
            shortest, longest = np.quantile(lengths, [0.01, 0.99]).round().astype(int).tolist()
            derive[name] = feature.model_copy(update={"within": (shortest, longest)})
            if shortest == longest:
                del derive[name]
    return features.model_copy(update={"derive": derive})


def require_sensors(data: Dataset) -> None:
    """Raise a SensembleError if the dataset holds only labels."""
    if not data.clips.sensors:
        raise SensembleError("This dataset has labels but no sensors, so nothing can train on it.")


def column_problem(data: Dataset, column: str) -> str | None:
    """Return the reason why a model cannot learn this column, or None if it can."""
    if column == LABEL:
        return None
    if column == CLASS_GROUP:
        return (
            None
            if data.class_groups
            else f"It has no class groups, which {option('schema')} declares."
        )
    if column in data.clips.annotations:
        return f"'{column}' changes within a clip, so only a head can learn it."
    if column not in data.columns:
        return unknown("column", column, [CLASS_GROUP, *data.columns, *data.clips.annotations])
    if len(empty := data.ids[data.columns[column] == ""]):
        return f"'{column}' is missing for the clips {listing(empty)}."
    Output(head=column)  # refuses a name that cannot be stored
    return None


def _correction_problem(data: Dataset, correction: Correction) -> str | None:
    if find_column(data.name, data.columns, None, [correction.column]) is None:
        return unknown("column", correction.column, data.columns)
    splits = [clips for clips in (data.clips, data.test) if clips is not None]
    # A gap in the column is refused here, and not after the first fold has trained.
    corrected = [correction.applies_to(clips, np.arange(len(clips))) for clips in splits]
    if not np.concatenate(corrected).any():
        return f"No clip's '{correction.column}' is {listing(correction.values)}."
    return None
