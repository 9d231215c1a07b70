"""Small stand-ins for data and models that many tests share."""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sensemble.core.ingest import Validation, write_dataset
from sensemble.core.predictions import Predictions
from sensemble.core.progress import Progress
from sensemble.core.sensors import Sensor
from sensemble.core.source import Source
from sensemble.ensemble.evaluation import among, evaluate
from sensemble.ensemble.tree import Context, Member
from sensemble.readers.simulator import RadarSimulator

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SMALL = RadarSimulator(clips=72, test_clips=12, classes=4, subjects=6, bins=16)
QUICK = {"extends": "radar-tiny", "epochs": 1, "batch_size": 16, "features.resize": [16, 16]}


def store(folder, source, **validation):
    return write_dataset(folder, "data", source, source.test, Validation(**validation), Progress())


def labelled(labels, **columns):
    """A source whose clips do not matter."""
    ids = [f"id{row}" for row in range(len(labels))]
    return Source(
        "the test",
        ids,
        [Sensor("X", "plain", (1,))],
        lambda: ({"X": np.zeros((1, 1))} for _ in ids),
        [str(label) for label in labels],
        {name: [str(value) for value in values] for name, values in columns.items()},
    )


def noisy_probabilities(labels, classes, skill, rng):
    logits = rng.normal(size=(len(labels), classes)) + skill * np.eye(classes)[labels]
    return (np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)).astype(np.float32)


@dataclass
class Stored:
    """A pool's candidate, made from probabilities for all the dataset's rows."""

    name: str
    data: object
    probabilities: np.ndarray
    folds: tuple = ()
    family: str = "model"

    @property
    def fold_scores(self):
        data = self.data
        return {
            fold.index: data.metric(data.labels[fold.valid], self.probabilities[fold.valid])
            for fold in data.folds
            if not self.folds or fold.index in self.folds
        }

    def predictions(self):
        data, folds = self.data, tuple(self.fold_scores)
        rows = np.isin(data.fold_of, folds)
        return Predictions(
            data.ids[rows], data.classes, self.probabilities[rows], data.fingerprint, folds
        )


def random_members(data, skills, seed=0):
    rng = np.random.default_rng(seed)
    return [
        Stored(f"m{index}", data, noisy_probabilities(data.labels, len(data.classes), skill, rng))
        for index, skill in enumerate(skills)
    ]


def log(ws, data, name, probabilities, *, folds=None, test=None, run=(), **output):
    """Make a run from probabilities for all the dataset's rows."""
    classes = data.for_head(output.get("head", "label")).classes
    with ws.run(data, name=name, **dict(run)) as logger:
        for fold in data.folds[:folds]:
            logger.log_fold(fold, probabilities[fold.valid], classes=classes, test=test, **output)
    return ws.find(logger.run_id, data, **output)


def blend_of(pool, selection):
    """The evaluation of a selection from a pool of `Stored` members."""
    by_name = {member.name: member.predictions() for member in pool.candidates}
    choice = among(pool, [Member(run=name) for name in pool.names], selection)
    return evaluate(
        choice, Context(pool.data, None, lambda member: by_name[member.run]), Progress()
    )


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)


def command(*words):
    return [sys.executable, "-m", "sensemble", *map(str, words)]


def in_new_process(*words, **options):
    return subprocess.run(command(*words), capture_output=True, text=True, **options)


@contextmanager
def serving(name, workspace, health):
    """Start `sensemble NAME` on a free port of 127.0.0.1, and yield its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen(command(name, "--port", port, "--workspace", workspace))
    try:
        for _ in range(240):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/{health}", timeout=5).close()
                break
            except OSError:
                assert process.poll() is None, "the server stopped"
                time.sleep(0.5)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.terminate()
        process.wait(30)
