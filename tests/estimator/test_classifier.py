"""`AutoClassifier` against scikit-learn's conventions, with a portfolio of one quick member."""

import copy
import shutil
import subprocess
import sys
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from sensemble import AutoClassifier, SensembleError, SensembleWarning, Workspace, recipes
from sensemble.core.settings import to_yaml
from sensemble.estimator import classifier as estimator_module
from sensemble.estimator.inputs import as_clips
from sensemble.platform.execution.local_workers import LocalWorkers

CODES = np.arange(12) % 3
WAVES = np.sin(np.arange(24) * (CODES[:, None, None] + 1) / 2)
X = 3 * WAVES + np.random.default_rng(0).normal(size=(12, 2, 24)) / 4
LABELS = np.array([10, 1, 2], np.int16)[CODES]
RAGGED = [clip[:, : 24 - row % 2] for row, clip in enumerate(X)]
ROCKET = {"recipe": {"extends": "rocket", "model.groups": 2}, "epochs": 1, "steps": 0}


@pytest.fixture(scope="module", autouse=True)
def quick(tmp_path_factory, new_workspace):
    """Fit in this process and copy an empty store, since starting either takes seconds."""
    portfolio = tmp_path_factory.mktemp("portfolio") / "portfolio.yaml"
    portfolio.write_text(to_yaml({"members": {"rocket": ROCKET}, "space": {}}))
    temporary_workspace = estimator_module.temporary_workspace

    @contextmanager
    def with_a_store():
        with temporary_workspace() as ws:
            shutil.copy(new_workspace().folder.mlflow_db, ws.folder.mlflow_db)
            yield ws

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipes, "PORTFOLIO", portfolio)
        patch.setattr(Workspace, "_workers", lambda *_, **__: LocalWorkers(1))
        yield patch, with_a_store


@pytest.fixture(scope="module")
def fitted(quick, tmp_path_factory):
    """The first fit has a real temporary workspace, and an environment that names another store."""
    here = tmp_path_factory.mktemp("here")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(here)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{here}/team.db")
        classifier = AutoClassifier(folds=2).fit(X, LABELS)
    quick[0].setattr(estimator_module, "temporary_workspace", quick[1])
    return classifier, here


def test_labels_keep_their_type_and_their_order(fitted):
    classifier, _ = fitted
    assert classifier.classes_.tolist() == [1, 2, 10]
    np.testing.assert_array_equal(classifier.predict(X), LABELS, strict=True)
    assert classifier.predict_proba(X).argmax(axis=1).tolist() == [2, 0, 1] * 4
    assert classifier.score(X, np.where(CODES, LABELS, 1), sample_weight=CODES + 1) == 5 / 6


def test_a_fit_leaves_no_file_and_no_open_database(fitted):
    assert list(fitted[1].iterdir()) == []
    assert [file for file in psutil.Process().open_files() if "/sensemble-" in file.path] == []


def test_a_copy_predicts_the_same_in_another_process(fitted, tmp_path):
    expected = fitted[0].predict_proba(X)
    np.testing.assert_array_equal(copy.deepcopy(fitted[0]).predict_proba(X), expected)
    joblib.dump((fitted[0], X), tmp_path / "saved")
    script = "import joblib; c, X = joblib.load('saved'); joblib.dump(c.predict_proba(X), 'out')"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_allclose(joblib.load(tmp_path / "out"), expected, atol=1e-6)


def test_every_form_of_x_gives_the_same_clips():
    index = pd.MultiIndex.from_product([range(12, 0, -1), range(24)])
    forms = [
        X.tolist(),
        [pd.DataFrame(clip) for clip in X],
        pd.Series(list(X)),
        pd.DataFrame(X.transpose(0, 2, 1).reshape(-1, 2), index),
        pd.DataFrame({name: [pd.Series(clip[name]) for clip in X] for name in range(2)}),
    ]
    for form in forms:
        np.testing.assert_array_equal(np.stack(as_clips(form)), X.astype(np.float32), strict=True)
    assert [clip.shape for clip in as_clips([[1, 2], [1, 2, 3]])] == [(1, 2), (1, 3)]


def test_clips_unlike_the_training_data_are_predicted_with_a_warning(fitted):
    with pytest.warns(SensembleWarning, match="unlike the training data"):
        assert fitted[0].predict(1000 * X).shape == (12,)


def test_clips_with_other_channels_are_refused(fitted):
    with pytest.raises(ValueError, match=r"fitted on clips of shape \(2, frames\)"):
        fitted[0].predict(X[0])


def test_a_refit_starts_afresh_and_keeps_subjects_apart(fitted, ws):
    classifier = AutoClassifier(folds=2, workspace=ws.folder.root)
    names = np.array(["a", "A", "b"], object)[CODES]
    first = classifier.fit(RAGGED, names, groups=np.arange(12) // 3).dataset_
    data = ws.data(first)
    assert (data.y.tolist(), data.population) == (names.tolist(), "new people")
    np.testing.assert_array_equal(classifier.predict(RAGGED), names, strict=True)

    table, halves = pd.DataFrame(X[:6, 0]).add_prefix("t"), CODES[:6] / 2
    assert classifier.set_params(folds=5).fit(table, halves).dataset_ != first
    assert (classifier.score(table, halves), len(ws.data(classifier.dataset_).folds)) == (1, 5)
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(table.iloc[:, ::-1])
    with pytest.raises(ValueError, match="one class"):
        classifier.fit(X, np.ones(12))
    with pytest.raises(NotFittedError):
        classifier.predict(table)


def test_one_clip_a_class_is_enough_and_a_short_budget_is_extended(fitted, monkeypatch):
    auto, budgets = Workspace.auto, []

    def too_slow_at_first(ws, data, budget, **options):
        budgets.append(budget)
        if len(budgets) > 1:
            return auto(ws, data, budget=600, **options)
        with monkeypatch.context() as patch:
            patch.setattr("sensemble.workflows.auto.Auto._train", lambda *_: None)
            return auto(ws, data, budget=budget, **options)

    monkeypatch.setattr(Workspace, "auto", too_slow_at_first)
    labels = np.array(["a", " a", ""])  # which a dataset could not tell apart
    with pytest.warns(SensembleWarning, match="too few for any model"):
        classifier = AutoClassifier(10).fit(X[:3], labels)
    assert budgets == [10, 20]
    assert classifier.predict(X[:3]).tolist() == labels.tolist()


def test_a_grid_search_tunes_it_inside_a_pipeline(fitted):
    pipeline = make_pipeline(FunctionTransformer(np.negative), AutoClassifier(folds=2))
    split = [(np.arange(9), np.arange(9, 12))]
    grid = {"autoclassifier__metric": ["log_loss"]}
    search = GridSearchCV(pipeline, grid, cv=split, refit=False, error_score="raise")
    assert search.fit(X, CODES > 0).best_score_ == 1


def test_a_pipeline_of_aeons_gives_it_several_channels_of_any_length(fitted):
    pipelines = pytest.importorskip("aeon.pipeline", reason="aeon is not a dependency")
    from aeon.transformations.collection import Normalizer

    pipeline = pipelines.make_pipeline(Normalizer(), AutoClassifier(folds=2))
    assert pipeline.fit(RAGGED, LABELS).score(RAGGED, LABELS) == 1


@pytest.mark.parametrize(
    ("parameters", "arguments", "message"),
    [
        ({"budget": "60"}, (X, LABELS), "budget= needs"),
        ({"folds": 1}, (X, LABELS), "folds= needs"),
        ({}, (X, LABELS[:5]), "12 clips, and y has 5 values"),
        ({}, (X, LABELS, [1]), "groups has 1 value"),
        ({}, (X, np.array([1, "a"] * 6, object)), "mixes numbers and strings"),
        ({}, (X, [None, "a"] * 6), "contains NaN or None"),
        ({}, (abs(X) * np.inf, LABELS), "infinity"),
        ({}, ([X[0].T, X[1].T[:9]], [0, 1]), "transpose them"),
    ],
)
def test_bad_input_is_both_our_error_and_a_value_error(parameters, arguments, message):
    with pytest.raises(SensembleError, match=message) as caught:
        AutoClassifier(**parameters).fit(*arguments)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    "check",
    """no_attributes_set_in_init parameters_default_constructible get_params_invariance set_params
    estimator_cloneable estimator_repr estimators_unfitted valid_tag_types mixin_order complex_data
    estimators_empty_data_messages fit1d requires_y_none supervised_y_no_nan fit2d_1sample
    classifiers_regression_target classifiers_one_label estimator_sparse_array""".split(),  # noqa: SIM905
)
def test_those_of_scikit_learns_checks_that_need_no_training(check):
    getattr(estimator_checks, f"check_{check}")("AutoClassifier", clone(AutoClassifier()))
