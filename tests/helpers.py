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

from sensemble.core.progress import Progress
from sensemble.data.ingest import write_dataset
from sensemble.data.sensors import Sensor
from sensemble.data.simulator import RadarSimulator
from sensemble.data.source import Source
from sensemble.data.validation import DatasetOptions
from sensemble.ensemble.evaluation import choice_from_pool, evaluate
from sensemble.ensemble.tree import Context, Member
from sensemble.scoring.predictions import Predictions

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
SMALL = RadarSimulator(clips=72, test_clips=12, classes=4, subjects=6, bins=16)
QUICK = {"extends": "radar-tiny", "epochs": 1, "batch_size": 16, "features.resize": [16, 16]}
TINY = {"extends": "conv1d", "epochs": 2, "features.resample": 16, "model.width": 8}
MISBEHAVING = """
import os, time
from sensemble.trainers import TRANSFORMS, Transform

@TRANSFORMS.register("misbehave")
class Misbehave(Transform):
    how: str = "print"
    def draw(self, batch, rng):
        print("a plug-in's print must not garble the worker's replies")
        if self.how == "die":
            os._exit(9)
        if self.how == "raise":
            raise KeyError("mine")
        if self.how == "dawdle":
            time.sleep(0.1)
    def apply(self, batch, drawn):
        return batch
"""


def misbehaving(how, **keys):
    plugins = [{"file": "bad.py", "source": MISBEHAVING}]
    return TINY | {"plugins": plugins, "augment.always.misbehave.how": how, **keys}


def store(folder, source, **validation):
    return write_dataset(
        folder, "data", source, source.test, DatasetOptions(**validation), Progress()
    )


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
    choice = choice_from_pool(pool, [Member(run=name) for name in pool.names], selection)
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


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, process=None, seconds=180):
    """Gives what `condition` gives, once that is true. `process` must live until then."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert process is None or process.poll() is None, "the process has ended"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def answers(url):
    try:
        urllib.request.urlopen(url, timeout=5).close()
    except OSError:
        return False
    return True


@contextmanager
def serving(name, workspace, health):
    """Start `sensemble NAME` on a free port of 127.0.0.1, and yield its address."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    process = subprocess.Popen(command(name, "--port", port, "--workspace", workspace))
    try:
        wait_until(lambda: answers(f"{url}/{health}"), process)
        yield url
    finally:
        process.terminate()
        process.wait(30)


def same_bytes(first, second, split="oof"):
    a, b = (its.predictions(split) for its in (first, second))
    return np.array_equal(a.ids, b.ids) and a.probabilities.tobytes() == b.probabilities.tobytes()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
