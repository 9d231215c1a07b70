"""The stored source of a definition behaves like it, and has nothing else of its script."""

import sys
from pathlib import Path
from types import ModuleType

import pytest

from sensemble import SensembleError
from sensemble.recipes.networks import network_plugin

SCRIPTS = {
    "computed constants": """
import numpy as np
UNUSED = 1
X = np.zeros((50, 3, 1000))
COUNT, SCALES = len(np.unique([1, 2, 2])), np.array([0.5, np.inf], "float32")
def f(): return X.shape[1], COUNT, SCALES
""",
    "changed constants": """
SIZES = {"a": [1]}
SIZES["b"] = {2, 3}
SIZES["a"].append((4,))
def f(): return SIZES
""",
    "defaults": """
UNUSED = 3
def f(width=UNUSED, *, depth=-UNUSED): return width, depth
UNUSED = 4
""",
    "options": """
import argparse, pathlib
parser = argparse.ArgumentParser()
parser.add_argument("--width", default=3)
parser.add_argument("--UNUSED", default=pathlib.Path())
args = parser.parse_args([])
def f(): return args.width
""",
    "a class of settings": """
class CFG:
    width, UNUSED = 1, 2
CFG.width = 5
def f(): return CFG.width
""",
    "classes that need each other": """
class Base:
    size = 1
    def child(self): return Child()
class Child(Base):
    doubled = [2 * n for n in range(3)]
    def __init__(self): super(Child, self).__init__()
def grow(self): return self.size + 1
Base.size, Base.grow = 7, grow
def f(): return Base().child().grow(), Child().doubled
""",
    "records": """
import enum
from dataclasses import dataclass, field
from typing import NamedTuple
class Mode(enum.Enum):
    A = 1
class Pair(NamedTuple):
    x: int = 0
@dataclass(frozen=True)
class Config:
    mode: Mode = Mode.A
    sizes: list = field(default_factory=list)
config = Config(sizes=[Pair(2)])
def f(given=config): return given
""",
    "decorators and lambdas": """
import functools
FACTOR = 2
def scaled(function):
    @functools.wraps(function)
    def wrapper(): return FACTOR * function()
    return wrapper
increment = lambda n: n + FACTOR
@scaled
def f(): return increment(1)
""",
    "imports": """
import xml.dom.minidom, os.path as paths
from math import *
try:
    from absent import fast as pick
except ImportError:
    from operator import itemgetter as pick
def f(): return xml.dom.minidom.__name__, paths.basename("a/b"), floor(pi), pick(0)("ab")
""",
    "modules of the user's": """
import my_parts.sizes
from my_parts import sizes as other
from my_parts.sizes import double
def f(): return double(my_parts.sizes.WIDTH), other.WIDTH
""",
    "torch": """
import torch
from torch.nn.functional import gelu
device = torch.device("cuda" if False else "cpu")
MEAN, KINDS = torch.tensor([1.5]), {"relu": torch.nn.ReLU, "gelu": gelu}
def f(): return KINDS["gelu"](MEAN.to(device)), KINDS["relu"]
""",
}


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_parts").mkdir()
    Path("my_parts/sizes.py").write_text("WIDTH = 4\ndef double(n): return 2 * n")

    def run(source):
        Path("script.py").write_text(source)
        monkeypatch.setitem(sys.modules, "script", module := ModuleType("script"))
        module.__file__ = str(tmp_path / "script.py")
        exec(compile(source, module.__file__, "exec"), vars(module))
        return module

    yield run
    for name in ("my_parts", "my_parts.sizes"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("case", SCRIPTS)
def test_stored_source_does_what_the_script_does(script, case):
    live = script(f"{SCRIPTS[case]}\nprint('UNUSED')\nfor UNUSED in range(1): f()").f
    plugin = network_plugin(live, Path())
    assert repr(plugin.load().f()) == repr(live())
    assert "UNUSED" not in plugin.source
    assert network_plugin("script.py:f", Path()) == plugin


def test_reading_a_file_does_none_of_its_work(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "far_away.py").write_text("class Store:\n    size = 5")
    (tmp_path / "script.py").write_text("""
import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib"))
from far_away import Store
store = Store()
if store.size:
    SIZE = store.size
    store.train()
def f(): return SIZE
store.train(f)
run = store.train(f)
if __name__ == "__main__":
    SIZE = store.train(f)
""")
    plugin = network_plugin("script.py:f", tmp_path)
    assert (plugin.load().f(), plugin.modules) == (5, {})


def test_a_local_class_keeps_the_variables_around_it(script):
    source = """
def main(width):
    from collections import UserList
    class Net(UserList):
        def __init__(self): super().__init__([width])
    return Net
"""
    assert network_plugin(script(source).main(9), Path()).load().Net() == [9]


def test_a_librarys_class_is_imported_and_not_copied():
    from torch.nn import Linear

    assert "register_network('Linear', torch.nn.Linear," in network_plugin(Linear, Path()).source


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def g(): pass", "Unknown class or function 'f'"),
        ("f = 3", "must be a class or a function"),
        ("def f(:", "line 1"),
        ("def f(): return n\nfor n in [1]: raise KeyError", "line 2: 'f' needs 'n'"),
        ("def f(): return n\nif __name__ == '__main__': n = 1", "line 2: 'f' needs 'n'"),
        ("import sys\nargs = sys.exit(2)\ndef f(): return args", "command-line options"),
        ("import threading\nLOCK = threading.Lock()\ndef f(): return LOCK", "'LOCK' holds"),
        ("import numpy\nX = numpy.zeros(10**5)\ndef f(): return X", "more than 10,000 values"),
        ("def f(): return __file__", "`__file__`"),
        ("def g(): pass\nold = g\ndef g(): pass\ndef f(): return old, g", "called 'g'"),
    ],
)
def test_what_cannot_be_stored_is_refused(tmp_path, source, message):
    (tmp_path / "script.py").write_text(source)
    with pytest.raises(SensembleError, match=message):
        network_plugin("script.py:f", tmp_path)


def test_a_definition_without_source_is_refused():
    exec("def f(): pass", names := {"__name__": "__main__"})
    with pytest.raises(SensembleError, match="source of 'f' cannot be read"):
        network_plugin(names["f"], Path())
