import functools
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sensemble.search.function_identity import FunctionIdentity

SOURCE = """
import functools
import numpy as np

X, LOW, KINDS, calls = np.arange(6.0), 0.1, ["a", "b"], []

class Net:
    def fit(self, rate):
        return rate * 2

def helper(rate):
    return Net().fit(rate) + 1

def objective(trial, run, depth=3):
    global last
    rate = trial.suggest_float("rate", LOW, 10, log=True)
    kind = trial.suggest_categorical("kind", KINDS)
    last = Net()
    calls.append(last)
    for fold in range(depth):
        if kind in {"a", "c", "d"}:
            run.log_fold(fold, [helper(rate) * row for row in X])
"""


def identity(source):
    exec(source, scope := {})
    return FunctionIdentity(scope["objective"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    global last", '    """Tune it."""\n\n    # A comment.\n    global last'),
        ('("rate", LOW, 10, log=True)', "(\n'rate',\n LOW,\n 10,\n log=True,\n)"),
        ("fold", "index"),
        ("row", "clip"),
        ("trial", "t"),
        ("def helper", "def log_fold(): return 1\nlast = 5\ndef helper"),
    ],
)
def test_a_cosmetic_edit_keeps_the_identity(old, new):
    edited = SOURCE.replace(old, new).replace("log_index", "log_fold")
    assert edited != SOURCE
    before, after = identity(SOURCE), identity(edited)
    assert (before.code, before.inputs) == (after.code, after.inputs)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("LOW, 10", "LOW, 20"),
        ("log=True", "step=True"),
        ("depth=3", "depth=4"),
        ("+ 1", "- 1"),
        ("rate * 2", "rate * 3"),
        ("helper(rate) * row", "helper(kind) * row"),
        ("kind in", "kind not in"),
    ],
)
def test_an_edit_to_it_or_to_the_code_that_it_calls_changes_the_identity(old, new):
    assert identity(SOURCE.replace(old, new)).code != identity(SOURCE).code


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("arange(6.0)", "ones(6)", "X"), ("0.1", "0.2", "LOW"), ('"b"]', '"c"]', "KINDS")],
)
def test_a_changed_variable_is_named(old, new, name):
    before, after = identity(SOURCE), identity(SOURCE.replace(old, new))
    assert before.code == after.code
    assert [key for key in before.inputs if before.inputs[key] != after.inputs[key]] == [name]


def test_a_table_is_compared_by_its_content():
    def reading(table):
        return FunctionIdentity(lambda trial, run: table).inputs

    first, same, other = (reading(pd.DataFrame({"a": ["x"], "b": [b]})) for b in (1, 1, 2))
    assert first == same != other


def test_partials_decorators_and_callable_objects_are_seen_through():
    def objective(trial, run, model=None):
        return model

    class Tuner:
        def __init__(self, epochs):
            self.epochs = epochs

        def __call__(self, trial, run):
            return self.epochs

    variants = [
        *(functools.partial(objective, model=model) for model in ("svc", "knn", np.sum, np.mean)),
        functools.cache(objective),
        functools.cache(lambda trial, run: 1),
        Tuner(1),
    ]
    assert len({FunctionIdentity(variant).code for variant in variants}) == len(variants)
    assert FunctionIdentity(Tuner(1)).inputs != FunctionIdentity(Tuner(2)).inputs


def test_another_process_agrees():
    script = (
        "from tests.search.test_function_identity import *\n"
        "print((found := identity(SOURCE)).code, found.inputs)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert printed.strip() == f"{identity(SOURCE).code} {identity(SOURCE).inputs}"
