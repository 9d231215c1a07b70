"""Turns a user's plain network, given as `FILE.py:NAME` or as a live class, into a plug-in."""

import inspect
import re
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from sensemble.core.errors import SensembleError
from sensemble.core.plugins import Plugin
from sensemble.core.script_parts import part_that_defines
from sensemble.core.standalone_source import StandaloneSource

Network = Callable[..., Any]
"""A subclass of `nn.Module`, or a function that returns a module."""

_IN_FILE = re.compile(r".+\.py:[^\W\d]\w*")
_REGISTRATION = """
from sensemble.trainers import register_network

register_network({name!r}, {network}, __name__)
"""


def is_network(reference: object) -> bool:
    """Tell whether a recipe's value names a plain network."""
    is_text = isinstance(reference, str | Path)
    return bool(_IN_FILE.fullmatch(str(reference))) if is_text else callable(reference)


def is_network_plugin(source: str) -> bool:
    """Tell whether `network_plugin` wrote this source."""
    return _REGISTRATION.partition("(")[0] in source


def network_name(reference: str | Path | Network) -> str:
    """Return the name that the network has as a kind of model."""
    if not callable(reference):
        return str(reference).rpartition(":")[2]
    name = getattr(_unwrapped(reference), "__name__", "")
    return name if name.isidentifier() else "network"


def network_plugin(reference: str | Path | Network, folder: Path) -> Plugin:
    """Make a plug-in of just the code that the network needs, which registers it by its name."""
    name, origin = network_name(reference), None
    if callable(reference):
        network = reference
    else:
        origin = folder / Path(str(reference).rpartition(":")[0]).expanduser()
        network = _from_file(origin, name)
    definition = _unwrapped(network)
    if not (inspect.isclass(definition) or inspect.isfunction(inspect.unwrap(definition))):
        raise _not_a_definition(definition)
    if origin is None:
        file = getattr(sys.modules.get(definition.__module__), "__file__", None)
        origin = Path(file or "notebook")  # whose modules lie in the working directory
    source = StandaloneSource(home=definition.__module__)
    registration = _REGISTRATION.format(name=name, network=source.add(network, name))
    # Named after the network, so that moving it to another file makes no new run.
    return Plugin.of(f"{name}.py", source.text() + registration, origin)


def _unwrapped(network: Any) -> Any:
    return network.func if isinstance(network, partial) else network


def _from_file(path: Path, name: str) -> Any:
    """Run only those statements of a file that the network needs, and return the network."""
    if not path.is_file():
        raise SensembleError(f"There is no file '{path}'. Check the path.")
    part = part_that_defines(name, decode_source(path.read_bytes()), path)
    try:
        module = Plugin.of(path.name, part, path).load()
    except SystemExit:  # as from argparse, which has read our command line
        raise SensembleError(
            f"{path} ended the program while '{name}' was read from it. If the network reads "
            "command-line options, make them arguments of its constructor."
        ) from None
    if not hasattr(module, name):
        raise SensembleError(f"{path} defines no class or function '{name}'.")
    return getattr(module, name)


def _not_a_definition(value: object) -> SensembleError:
    kind = type(value).__name__
    if not hasattr(value, "forward"):
        return SensembleError(
            f"A network must be a class or a function, and this is an object of the type {kind}."
        )
    is_torchs = type(value).__module__.startswith("torch.nn.")
    advice = (
        f"Give a function that builds it, such as `def network(): return nn.{kind}(...)`."
        if is_torchs
        else f"Give its class, `{kind}`, with the arguments as keys of `model`, or a function "
        f"that builds it, such as `def network(): return {kind}(...)`."
    )
    return SensembleError(
        f"This network is an instance of {kind}, and each fold needs a new one with untrained "
        f"weights. {advice}"
    )
