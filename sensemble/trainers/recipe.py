"""A recipe holds everything that decides how one model is trained."""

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
from ..core.options import Options, Probability, Switchable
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
    "balanced_sampling",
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
    """Drop each `name: false` entry, and give a bare `name:` its default options."""
    if not isinstance(entries, Mapping):
        return entries
    on = {name: options for name, options in entries.items() if options is not False}
    return {
        name: {} if options is None or options is True else options for name, options in on.items()
    }


class Recipe(Options):
    """A recipe is the validated configuration of a model, its features and its training."""

    epochs: PositiveInt = 20
    """Training makes this many passes over the training clips."""
    batch_size: Annotated[int, Field(ge=2)] = 32
    """Each training step uses this many clips."""
    similar_lengths: bool = True
    """Batch clips of similar length together, to pad less where lengths vary."""
    balanced_sampling: Probability = 0.0
    """An epoch draws each class in proportion to count^(1 - this): 0 is off, and 1 is equally."""
    validations: PositiveInt = 10
    """Validate at most this many times in a fit. Early stopping validates after every epoch."""
    seed: int = 42
    """This seeds the initial weights, the batches and the augmentation, but not the folds."""
    seeds: Annotated[int, Field(ge=1, le=MOST_SEEDS)] = 1
    """Train this many models for each fold, from `seed` upwards, and average them."""
    refit: bool = False
    """Predict new clips with models trained on all the data. The score is that of the CV run."""
    target: str = LABEL
    """The model predicts this column: the label, its `class_group`, or another."""
    views: dict[str, Selectors] = {}
    """The model is also scored on each of these named subsets of the sensors."""
    features: Features = Features()
    augment: Augment = Augment()
    mixing: Mixing = Mixing()
    model: Annotated[SerializeAsAny[Model], BeforeValidator(MODELS.parse_one)]
    """This section holds the model's `kind` and that model's options.

    The kind `FILE.py:NAME` is a plain network, whose options are its constructor's arguments.
    """
    loss: Annotated[dict[str, SerializeAsAny[Loss]], BeforeValidator(LOSSES.parse_many)] = {
        "cross_entropy": {}  # type: ignore[dict-item]
    }
    """The loss is the weighted sum of these terms, each given with its options."""
    class_weights: Probability = 0.0
    """Each class's loss is weighted by count^-this: 0 is off, and 1 is fully balanced."""
    heads: Annotated[dict[str, Head], BeforeValidator(_switched_on)] = {}
    soft_labels: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """This is the targets' weight on teachers that saw neither the clip nor the validation fold."""
    optimizer: Optimizer = Optimizer()
    ema: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Above 0, the saved model is an exponential moving average of the weights with this decay."""
    awp: Switchable[Perturbation] = None
    early_stopping: Switchable[EarlyStopping] = None
    plugins: tuple[Plugin, ...] = ()
    """These Python files add models, solvers, features, transforms or losses."""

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
        if self.model.returns_logits and (keys := self._keys_that_add_layers()):
            raise ValueError(
                f"The model '{self.model.kind}' returns logits, so there are no features for "
                f"another layer to read. Set {listing(keys)} to false."
            )
        return self

    def _keys_that_add_layers(self) -> list[str]:
        angular = [name for name, term in self.loss.items() if isinstance(term, AngularLoss)]
        return [*(f"heads.{name}" for name in self.heads), *(f"loss.{name}" for name in angular)]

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
        return dict(sorted(terms.items()))  # the order must not change the recipe's identity

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any], name: str = "") -> Self:
        """Validate resolved settings, running their plug-ins first."""
        what = f"The recipe '{name}'" if name else "The recipe"
        plugins = [Plugin.parse(plugin, what) for plugin in settings.get("plugins", ())]
        return cls.parse(settings, what, context=[plugin.load().__package__ for plugin in plugins])

    @classmethod
    def from_stored(cls, settings: Mapping[str, Any]) -> Self:
        """Load a stored run's recipe, giving keys added since then their original values."""
        return as_stored(cls.from_settings(settings))

    def settings(self) -> Settings:
        """Return every key with its value, defaults included, as plain data."""
        return self.model_dump(mode="json")

    @property
    def output(self) -> Output:
        """A run is ranked by this output: the target's head, with all the sensors."""
        return Output(head=self.target)

    @property
    def terms(self) -> list[Loss]:
        """These are the loss terms whose weight is not 0."""
        return [term for term in self.loss.values() if term.weight]
