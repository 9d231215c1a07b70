"""Reads a plain network's constructor: which arguments are sizes of the data, and which options."""

import inspect
import json
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue, PositiveInt

_SIZE_NAMES = {
    "channels": "in_channels input_channels in_chans in_ch c_in n_chans input_size input_dim "
    "in_dim in_features input_features num_inputs n_inputs n_channels num_channels nb_channels "
    "n_features num_features",
    "classes": "num_classes n_classes nb_classes num_class n_class classes num_labels n_labels "
    "n_cls num_cls c_out num_outputs n_outputs output_size output_dim",
    "frames": "seq_len seq_length sequence_length input_length n_times n_timesteps num_timesteps "
    "timesteps n_timepoints n_frames num_frames frames",
}
"""An argument with one of these names gets that size of the data. Earlier names come first."""
_SIZE_NAMES_IF_REQUIRED = {
    "channels": "channels features",
    "classes": "out_channels out_features out_dim",
    "frames": "length window_size",
}
"""With a default, these are as likely to be the sizes of a hidden layer."""


class Constructor:
    """Wraps a class or function that makes a network, and passes it its arguments by name."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self.make = make
        self._parameters = {
            name: parameter
            for name, parameter in inspect.signature(make).parameters.items()
            if parameter.kind in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
        }
        self._sizes = {name: size for size in _SIZE_NAMES if (name := self._argument_for(size))}

    def fields(self) -> dict[str, Any]:
        """Return a type and a default for each argument whose value YAML can hold."""
        fields: dict[str, Any] = {}
        for name, parameter in self._parameters.items():
            if name in self._sizes:
                fields[name] = PositiveInt | None, None
            elif parameter.default is Parameter.empty:
                fields[name] = _option_type(parameter), ...
            elif (default := _as_json(parameter.default)) is not ...:
                fields[name] = _option_type(parameter), default
        return fields

    def arguments(self, options: Mapping[str, Any], sizes: Mapping[str, int]) -> dict[str, Any]:
        """Return the sizes that the constructor takes, and the options that were changed."""
        arguments: dict[str, Any] = {name: sizes[size] for name, size in self._sizes.items()}
        for name, value in options.items():
            default = None if name in self._sizes else self._parameters[name].default
            if value != _as_json(default):
                is_tuple = isinstance(default, tuple) and isinstance(value, list)
                arguments[name] = tuple(value) if is_tuple else value
        return arguments

    def without_pretraining(self) -> dict[str, bool]:
        """Return the arguments for a network whose trained weights are about to be loaded."""
        return {"pretrained": False} if "pretrained" in self._parameters else {}

    def _argument_for(self, size: str) -> str | None:
        defaults = {name: parameter.default for name, parameter in self._parameters.items()}
        required = {name for name, default in defaults.items() if default is Parameter.empty}
        counts = {name for name, default in defaults.items() if type(default) in (int, type(None))}
        usual, ambiguous = _SIZE_NAMES[size].split(), _SIZE_NAMES_IF_REQUIRED[size].split()
        names = [name for name in usual if name in required | counts]
        return next(iter(names + [name for name in ambiguous if name in required]), None)


def _option_type(parameter: Parameter) -> Any:
    default = parameter.default
    if isinstance(default, bool):
        return bool
    if isinstance(default, float) or parameter.annotation in (float, "float"):
        return float | None
    # `dropout=0` must take 0.5, and a study tries `width=64` with the bound 16.0.
    return Annotated[JsonValue, BeforeValidator(_whole_as_int)]


def _whole_as_int(value: Any) -> Any:
    plain = value if (as_json := _as_json(value)) is ... else as_json
    return int(plain) if isinstance(plain, float) and plain.is_integer() else plain


def _as_json(value: Any) -> Any:
    """Return the value as a recipe stores it, or `...` if a recipe cannot hold it."""
    try:
        return json.loads(json.dumps(value, allow_nan=False, default=lambda array: array.tolist()))
    except (AttributeError, TypeError, ValueError):
        return ...
