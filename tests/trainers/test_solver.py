"""A plug-in brings a solver, which trains, resumes and predicts like a shipped one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestCentroid

from sensemble import SensembleError
from sensemble.scoring.outputs import MAIN
from sensemble.trainers import checkpoints
from sensemble.trainers.classifier import Classifier
from sensemble.trainers.fit import fit
from sensemble.trainers.job import Job
from tests.helpers import SMALL
from tests.trainers.fitting import ONE_THREAD, Keeper, recipe_with

PLUGIN = """
import torch
from torch import nn

from sensemble.trainers import MODELS, Encoded, Model, SolverContext


class Projection(nn.Module):
    def __init__(self, channels, fresh):
        super().__init__()
        self.project, self.dropout = nn.Linear(channels, 16), nn.Dropout(0.5)
        if fresh:  # stands for pretrained weights, which only a new fit downloads
            nn.init.normal_(self.project.weight)

    def forward(self, batch):
        return Encoded(self.dropout(self.project(batch.flat()).abs()))


def nearest_mean(context: SolverContext):
    head, labels = context.head, context.tensor(context.labels)
    sums = context.restored.get("sums", torch.zeros_like(head.weight))
    for indices in context.batches()[context.steps :]:
        sums.index_add_(0, labels[indices], context.embed(indices))
        context.checkpoint({"sums": sums})
    means = sums / labels.bincount(minlength=len(sums)).clamp(min=1)[:, None]
    head.weight.copy_(means)
    head.bias.copy_(-means.square().sum(dim=1) / 2)


@MODELS.register("nearest-mean")
class NearestMean(Model):
    def build(self, inputs, fresh):
        return Projection(inputs.channels, fresh)

    def build_solver(self):
        return nearest_mean


@MODELS.register("diverging")
class Diverging(NearestMean):
    def build_solver(self):
        return lambda context: context.head.bias.fill_(torch.nan)
"""


@pytest.fixture
def settings(tmp_path):
    (path := tmp_path / "nearest.py").write_text(PLUGIN)
    return {"plugins": [str(path)], "model": {"kind": "nearest-mean"}, "batch_size": 8}


def job_for(settings, data):
    return Job.without([0], recipe_with({}, settings).settings(), data, ONE_THREAD)


def test_a_plugins_solver_finds_scikit_learns_nearest_centroids(small, settings, tmp_path):
    job = job_for(settings, small)
    result = fit(job, small, Keeper())
    (tmp_path / "weights").write_bytes(result.weights[0])
    model = Classifier.trained(recipe_with({}, settings), small, tmp_path / "weights")
    train, valid = small.clips.rows(job.train_ids), small.clips.rows(job.valid_ids)

    oracle = NearestCentroid().fit(
        model.predict(small.clips, train).embeddings, small.labels[train]
    )
    torch.testing.assert_close(
        model.heads.classify.weight, torch.tensor(oracle.centroids_, dtype=torch.float32)
    )
    expected = oracle.predict(result.embeddings)
    assert len(set(expected)) > 1
    np.testing.assert_array_equal(result.valid[MAIN].argmax(axis=1), expected)
    reloaded = model.predict(small.clips, valid).probabilities["label"]
    np.testing.assert_array_equal(reloaded, result.valid[MAIN])


def test_a_plugins_solver_resumes_from_any_checkpoint(small, settings, monkeypatch):
    monkeypatch.setattr(checkpoints, "_MOST_OF_THE_TIME", 1e9)
    job = replace(job_for(settings, small), checkpoint_seconds=0)
    expected = fit(job, small, whole := Keeper())
    assert len(whole.saved) == len(whole.steps) > 2
    for done, content in enumerate(whole.saved, 1):
        resumed = fit(job, small, rest := Keeper(content))
        assert resumed.weights == expected.weights
        assert rest.steps == whole.steps[done:]


def test_a_workspace_trains_a_plugins_solver_and_predicts_with_it(ws, settings):
    ws.add_data("signs", SMALL.source(), folds=2)
    ws.train(settings, name="nearest")
    Path(settings["plugins"][0]).unlink()
    stored = ws.predict("nearest").predictions.probabilities
    live = ws.predict("nearest", SMALL.source().test).predictions.probabilities
    np.testing.assert_allclose(live, stored, atol=1e-5)
    assert len(set(live.argmax(axis=1))) > 1


def test_keys_of_the_training_loop_are_refused_with_a_plugins_solver(settings):
    with pytest.raises(SensembleError, match=r"'nearest-mean' is fitted by a solver.*Remove ema"):
        recipe_with({"ema": 0.9}, settings)


def test_a_solution_that_is_not_finite_is_refused(small, settings):
    job = job_for(settings | {"model": {"kind": "diverging"}}, small)
    with pytest.raises(SensembleError, match="no finite solution for fold 0"):
        fit(job, small, Keeper())
