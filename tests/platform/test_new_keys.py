"""A later release that adds recipe keys keeps this one's runs, studies and models."""

from contextlib import contextmanager
from copy import deepcopy
from typing import Annotated

import numpy as np
import pytest
from pydantic import create_model

from sensemble import recipes
from sensemble.core.identity import Originally, identity
from sensemble.core.settings import to_yaml
from sensemble.platform.execution import recipe_training
from sensemble.trainers import FEATURES, MODELS
from sensemble.trainers.features.signals import FrameDifference
from sensemble.trainers.models.conv1d import Conv1d
from sensemble.trainers.recipe import Recipe
from tests.helpers import SMALL, TINY, Notes


class Doubled(FrameDifference):
    doubled: Annotated[bool, Originally(False)] = True

    def compute(self, values, sensor, batch):
        return super().compute(values, sensor, batch) * (1 + self.doubled)


@contextmanager
def shipping(registry, name, part):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_by_module", deepcopy(registry._by_module))
        patch.setattr(part, "__module__", "sensemble.later")
        registry.register(name)(part)
        yield


def identity_of(changes):
    original = {"model.kind": "conv1d", "features.bridge_invalid": False}
    return identity(Recipe.from_settings(recipes.resolve(original | changes)))


def test_an_identity_holds_what_differs_from_the_original_values():
    assert identity_of({"epochs": 20, "loss.cross_entropy.weight": 1}) == {
        "model": {"kind": "conv1d"}
    }
    assert identity_of({"awp": True, "augment.raw.noise": None, "optimizer.clip": None}) == {
        "augment": {"raw": {"noise": {}}},
        "awp": {},
        "model": {"kind": "conv1d"},
        "optimizer": {"clip": None},
    }


def test_the_order_of_transforms_counts():
    first, second = (
        identity_of({"augment.raw": dict.fromkeys(names)})["augment"]["raw"]
        for names in (["noise", "tilt"], ["tilt", "noise"])
    )
    assert list(first) == list(second)[::-1] == ["noise", "tilt"]


def test_runs_teachers_and_studies_go_on(ws, data, tmp_path):
    (study := tmp_path / "rates.yaml").write_text(
        to_yaml({"recipe": TINY, "space": {"optimizer.lr": {"low": 1e-3, "high": 1e-2}}})
    )
    scout = ws.train(TINY, soft_labels=0.3, folds=[0])
    (trial,) = ws.search(study, trials=1).trials
    ws.progress = notes = Notes()
    with shipping(MODELS, "conv1d", create_model("Later", __base__=Conv1d, gated=(bool, False))):
        assert ws.train(TINY, soft_labels=0.3).run_id == scout.run_id
        assert notes.lines[0].startswith("3 fits to run")  # two folds, and one of three teachers
        gated = ws.train(TINY, soft_labels=0.3, folds=[0], **{"model.gated": True})
        assert gated.run_id != scout.run_id
        reopened = ws.search(study, trials=1)  # a worker process would not know the later key
    assert reopened.name == "rates"
    assert [kept.run.run_id for kept in reopened.trials] == [trial.run.run_id]
    assert ws.search(study, trials=1, epochs=1).name == "rates-2"
    assert sum("a new study starts as" in line for line in notes.lines) == 1


def test_a_stored_model_keeps_its_preprocessing_when_a_new_default_changes_it(ws, data):
    old = ws.train(TINY, name="old")
    expected = old.predictions("test").probabilities
    with shipping(FEATURES, "difference", Doubled):
        predicted = ws.predict("old", SMALL.source()).predictions.probabilities
        np.testing.assert_allclose(predicted, expected, atol=1e-6)
        assert ws.train("old").run_id == old.run_id
        new = ws.train(TINY, name="new", folds=[0])
        assert new.run_id != old.run_id
        assert new.recipe()["features"]["derive"]["difference"]["doubled"] is True


def test_a_recipe_that_a_later_trainer_trains_again_enters_a_blend_once(ws, data, monkeypatch):
    ws.train(TINY, name="kept", seed=1)
    earlier = ws.train(TINY, name="redone")
    monkeypatch.setattr(recipe_training, "TRAINER_VERSION", recipe_training.TRAINER_VERSION + 1)
    with shipping(MODELS, "conv1d", create_model("Later", __base__=Conv1d, gated=(bool, False))):
        assert ws.train(TINY, name="later", folds=[0]).run_id != earlier.run_id
        assert set(ws.blend(method="uniform").members) == {"kept", "redone"}
        ws.train("later")
        assert set(ws.blend(method="uniform").members) == {"kept", "later"}
