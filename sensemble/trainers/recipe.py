"""A recipe: everything that decides how one model is trained."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from ..core.errors import listing
from ..core.identity import as_stored
from ..core.limits import MOST_SEEDS
from ..core.options import Options, Switchable
from ..core.plugins import Plugin
from ..core.settings import Settings
from ..data.sensors import Selectors
from ..scoring.outputs import ALL_SENSORS, LABEL, Output
from .features import Features
from .heads import Head
from .losses import LOSSES, AngularLoss, CrossEntropy, Loss
from .models import MODELS, Model
from .optim.early_stopping import EarlyStopping
from .optim.optimizers import Optimizer
from .optim.weights import Perturbation
from .transforms.chain import Augment
from .transforms.mixing import Mixing

_TRAINING_LOOP_KEYS = (
    "mixing",
    "loss",
    "heads",
    "soft_labels",
    "optimizer",
    "ema",
    "awp",
    "early_stopping",
)


def _switched_on(entries: Any) -> Any:
    """`name: false` turns an entry off, and a bare `name:` means its defaults."""
    if not isinstance(entries, Mapping):
        return entries
    on = {name: options for name, options in entries.items() if options is not False}
    return {name: {} if its is None or its is True else its for name, its in on.items()}


class Recipe(Options):
    epochs: PositiveInt = 20
    """Passes over the training rows."""
    batch_size: Annotated[int, Field(ge=2)] = 32
    """Clips in each step."""
    similar_lengths: bool = True
    """Where clips keep their own lengths, batch those of a like length, to pad less."""
    validations: PositiveInt = 10
    """The most points on a fold's curves. Early stopping validates after every epoch."""
    seed: int = 42
    """Of the first weights, the batches and the augmentation. The folds are the dataset's."""
    seeds: Annotated[int, Field(ge=1, le=MOST_SEEDS)] = 1
    """Train this many models for each fold, from `seed` upwards, and average them."""
    refit: bool = False
    """Predict new clips with models trained on all the rows. The score is the CV twin's."""
    target: str = LABEL
    """What to learn: the label, its `class_group`, or another column."""
    views: dict[str, Selectors] = {}
    """Subsets of the sensors, with each of which the model is scored too."""
    features: Features = Features()
    augment: Augment = Augment()
    mixing: Mixing = Mixing()
    model: Annotated[SerializeAsAny[Model], BeforeValidator(MODELS.parse_one)]
    """Its `kind`, and that model's options."""
    loss: Annotated[dict[str, SerializeAsAny[Loss]], BeforeValidator(LOSSES.parse_many)] = {
        "cross_entropy": {}  # type: ignore[dict-item]
    }
    """The terms that are added up, each with its options."""
    heads: Annotated[dict[str, Head], BeforeValidator(_switched_on)] = {}
    soft_labels: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The weight, in each target, of teachers that saw neither the row nor the validation fold."""
    optimizer: Optimizer = Optimizer()
    ema: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The decay of a moving average of the weights, which is then the model."""
    awp: Switchable[Perturbation] = None
    early_stopping: Switchable[EarlyStopping] = None
    plugins: tuple[Plugin, ...] = ()
    """Python files that add models, features, transforms or losses."""

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.refit and self.early_stopping:
            raise ValueError("A refit has no validation fold. Turn off refit or early_stopping.")
        if ALL_SENSORS in self.views:
            raise ValueError(f"The view '{ALL_SENSORS}' always exists. Choose another name.")
        if self.target in self.heads:
            raise ValueError(f"'{self.target}' is the target, so it needs no head.")
        if self.model.build_solver() is not None and (
            ignored := [key for key in _TRAINING_LOOP_KEYS if self._differs_from_default(key)]
        ):
            raise ValueError(
                f"The model '{self.model.kind}' is fitted by a solver, not by gradient descent. "
                f"Remove {listing(ignored)}."
            )
        return self

    def _differs_from_default(self, key: str) -> bool:
        if key == "loss":
            return self.loss != {"cross_entropy": CrossEntropy()}
        return getattr(self, key) != Recipe.model_fields[key].default

    @field_validator("loss")
    @classmethod
    def _trains_the_classifier(cls, terms: dict[str, Loss]) -> dict[str, Loss]:
        used = [term for term in terms.values() if term.weight]
        if not any(term.trains_logits for term in used):
            raise ValueError("No term trains the classifier. Add one, such as cross_entropy.")
        if len({term.scale for term in used if isinstance(term, AngularLoss)}) > 1:
            raise ValueError("The angular terms share one classifier, so they need one scale.")
        return dict(sorted(terms.items()))  # their order must not make another recipe

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], name: str = "") -> Self:
        """Validate resolved settings, running their plug-ins first."""
        what = f"The recipe '{name}'" if name else "The recipe"
        plugins = [Plugin.parse(plugin, what) for plugin in settings.get("plugins", ())]
        return cls.parse(settings, what, context=[plugin.load().__package__ for plugin in plugins])

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any]) -> Self:
        """The recipe that a run was trained with, whatever keys have been added since."""
        return as_stored(cls.from_settings(settings))

    def settings(self) -> Settings:
        """Every key with its value, defaults included, as plain data."""
        return self.model_dump(mode="json")

    @property
    def output(self) -> Output:
        """The one that the recipe is ranked by."""
        return Output(head=self.target)

    @property
    def terms(self) -> list[Loss]:
        return [term for term in self.loss.values() if term.weight]
