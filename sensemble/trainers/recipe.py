"""A recipe: everything that decides how one model is trained."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveInt, SerializeAsAny, field_validator

from sensemble.core.options import Options
from sensemble.core.plugins import Plugin
from sensemble.core.settings import Settings
from sensemble.trainers.features import Features
from sensemble.trainers.losses import LOSSES, AngularLoss, Loss
from sensemble.trainers.models import MODELS, Model
from sensemble.trainers.optimizers import Optimizer
from sensemble.trainers.stopping import EarlyStopping
from sensemble.trainers.transforms.chain import Augment
from sensemble.trainers.transforms.mixing import Mixing


class Recipe(Options):
    epochs: PositiveInt = 20
    batch_size: Annotated[int, Field(ge=2)] = 32
    seed: int = 42
    features: Features = Features()
    augment: Augment = Augment()
    mixing: Mixing = Mixing()
    model: Annotated[SerializeAsAny[Model], BeforeValidator(MODELS.parse_one)]
    loss: Annotated[dict[str, SerializeAsAny[Loss]], BeforeValidator(LOSSES.parse_many)] = {
        "cross_entropy": {}  # type: ignore[dict-item]
    }
    optimizer: Optimizer = Optimizer()
    early_stopping: EarlyStopping | None = None
    plugins: tuple[Plugin, ...] = ()

    @field_validator("early_stopping", mode="before")
    @classmethod
    def _switch(cls, value: Any) -> Any:
        return ({} if value else None) if isinstance(value, bool) else value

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
        return cls.parse(settings, what, context=[plugin.load().__name__ for plugin in plugins])

    def settings(self) -> Settings:
        """Every key with its value, defaults included, as plain data."""
        return self.model_dump(mode="json")

    @property
    def terms(self) -> list[Loss]:
        return [term for term in self.loss.values() if term.weight]
