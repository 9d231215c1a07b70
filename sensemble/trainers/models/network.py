"""A plain network is a user's `nn.Module` that maps a tensor of clips to class logits."""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from pydantic import create_model
from torch import Tensor, nn

from ...core.errors import SensembleError, counted
from ...core.opened_files import data_files_opened
from ..batch import Batch
from .base import MODELS, Inputs, Model
from .constructor import Constructor

_Arrange = Callable[[Tensor], Tensor]
"""Turns (B, T, channels) or (B, T, channels, bins) values into a network's input."""


def register_network(name: str, make: Callable[..., nn.Module], plugin_module: str) -> None:
    """Register a plain network as the model `name`, with its arguments as the options.

    The stored source of every plain network ends with this call, so its signature must not change.
    """
    constructor = Constructor(make)
    options = {
        option: field
        for option, field in constructor.fields().items()
        if not (option.startswith("_") or option == "kind" or hasattr(Network, option))
    }
    model = create_model(name, __base__=Network, __module__=plugin_module, **options)
    model.constructor, model.argument_names = constructor, tuple(options)
    MODELS.register(name)(model)


class Network(Model):
    """Each plain network has a subclass, whose further fields are its constructor's arguments."""

    has_embedding = False
    returns_logits = True
    needs_one_length = True
    constructor: ClassVar[Constructor]
    argument_names: ClassVar[tuple[str, ...]]
    channels_last: bool | None = None
    """Feed it (batch, frames, channels). By default, only if it cannot read channels first."""

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        assert inputs.frames is not None
        for key in ("dropout", "dropout_after"):
            if key not in self.argument_names and getattr(self, key):
                raise SensembleError(
                    f"'{self.kind}' takes no argument '{key}'. Remove model.{key}."
                )
        is_map = [sensor.kind for sensor in inputs.sensors] == ["map"]
        frame = inputs.sensors[0].shape if is_map else (inputs.channels,)
        # (2 batches, 3 clips, T, *frame). Its own generator leaves the seeded weights as they are.
        trial = torch.randn(2, 3, inputs.frames, *frame, generator=torch.Generator().manual_seed(0))
        failures: dict[str, Exception] = {}
        for arrange, channels in self._arrangements(frame, inputs.frames):
            sizes = {"channels": channels, "frames": inputs.frames, "classes": inputs.classes}
            options = {name: getattr(self, name) for name in self.argument_names}
            arguments = self.constructor.arguments(options, sizes)
            to_restore = arguments | self.constructor.without_pretraining()
            network = self._new_network(arguments if fresh else to_restore)
            clips = arrange(trial[0])
            try:
                with torch.no_grad():
                    output = network.eval()(clips.clone())
            except Exception as error:
                failures[f"{self._call(arguments)} on {_shape_of(clips)}"] = error
                continue
            self._require_logits(output, len(clips), inputs.classes)
            adapter = _Adapter(network, arrange, is_map, _are_probabilities(output))
            self._require_independent_clips(adapter, trial)
            with data_files_opened() as files:
                self._require_own_weights(network, self._new_network(to_restore))
            if fresh and files:
                raise SensembleError(
                    f"'{self.kind}' reads {files[0]} as it is built, so a stored or exported copy "
                    "would fail without that file. Give it an argument `pretrained=True`, and read "
                    "the file only if that is true. Keep what it needs as weights or buffers."
                )
            return adapter
        causes = "".join(f"\n  {call}: {_described(error)}" for call, error in failures.items())
        raise SensembleError(
            f"'{self.kind}' cannot read clips of {counted(inputs.channels, 'channel')} and "
            f"{counted(inputs.frames, 'frame')}:{causes}\nSize its layers by the arguments "
            "`in_channels` and `seq_len`, or choose the input with features.sensors and "
            "features.resample."
        ) from next(iter(failures.values()))

    def _arrangements(self, frame: tuple[int, ...], frames: int) -> list[tuple[_Arrange, int]]:
        """List the orders of axes to try, each with the number of channels that it has."""
        channels = torch.Size(frame).numel()
        if self.channels_last is None and frame == (frames,):
            raise SensembleError(
                f"Clips have as many channels as frames ({frames}), so it is unclear which come "
                f"first for '{self.kind}'. Set model.channels_last to true or false."
            )
        first: list[tuple[_Arrange, int]] = [(_channels_first, channels)]
        if len(frame) > 1:
            first.insert(0, (_as_pictures, frame[0]))
        last: list[tuple[_Arrange, int]] = [(_channels_last, channels)]
        return {None: first + last, False: first, True: last}[self.channels_last]

    def _new_network(self, arguments: dict[str, Any]) -> nn.Module:
        try:
            network = self.constructor.make(**arguments)
        except Exception as error:
            raise SensembleError(f"{self._call(arguments)} failed: {_described(error)}") from error
        if not (isinstance(network, nn.Module) and list(network.parameters())):
            raise SensembleError(
                f"{self._call(arguments)} must give an `nn.Module` that has parameters, and it "
                f"gave {network!r:.60}."
            )
        return network

    def _call(self, arguments: dict[str, Any]) -> str:
        return f"{self.kind}({', '.join(f'{key}={value!r}' for key, value in arguments.items())})"

    def _require_logits(self, output: object, clips: int, classes: int) -> None:
        if not isinstance(output, Tensor):
            problem = f"a {type(output).__name__}. Return just the logits"
        elif output.squeeze().shape == (clips, classes):
            return
        elif output.ndim > 2:
            problem = f"the shape {tuple(output.shape)}. Pool over time before the last layer"
        else:
            problem = (
                f"the shape {tuple(output.shape)}. Keep the batch as the first axis, and size the "
                "last layer by an argument `num_classes`"
            )
        raise SensembleError(
            f"'{self.kind}' must return one logit for each class: the shape ({clips}, {classes}) "
            f"for {clips} clips. It returned {problem}."
        )

    @torch.no_grad()
    def _require_independent_clips(self, adapter: "_Adapter", trial: Tensor) -> None:
        """A clip's prediction must not depend on the other clips in its batch, or on chance."""
        trial[1, 1] = trial[0, 1]
        first, second = (adapter.logits(clips.clone())[1] for clips in trial)
        if not torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True):
            raise SensembleError(
                f"'{self.kind}' gives one clip different logits in different batches, even in eval "
                "mode. Check that recurrent and attention layers have `batch_first=True`, that "
                "softmax has `dim=1`, and that `F.dropout` has `training=self.training`."
            )
        try:
            adapter.logits(trial[0, :1])
        except Exception as error:
            raise SensembleError(
                f"'{self.kind}' fails on a batch of one clip: {_described(error)}. If it calls "
                "`squeeze()`, name the axis, as in `squeeze(-1)`."
            ) from error

    def _require_own_weights(self, network: nn.Module, other: nn.Module) -> None:
        if set(network.parameters()) & set(other.parameters()):
            raise SensembleError(
                f"Every '{self.kind}' shares weights with the others, so one fold would start from "
                "what another has learnt. Create all of its layers inside its constructor."
            )


class _Adapter(nn.Module):
    """Feeds a batch to a plain network, and returns (B, classes) logits."""

    def __init__(
        self, network: nn.Module, arrange: _Arrange, is_map: bool, gives_probabilities: bool
    ) -> None:
        super().__init__()
        self.network, self._arrange = network, arrange
        self._is_map, self._gives_probabilities = is_map, gives_probabilities

    def forward(self, batch: Batch) -> Tensor:
        return self.logits(next(iter(batch.sensors.values())) if self._is_map else batch.flat())

    def logits(self, values: Tensor) -> Tensor:
        output = self.network(self._arrange(values)).reshape(values.shape[0], -1)
        # The loss applies softmax itself. It leaves the output of log_softmax as it is.
        return output.float().clamp(min=1e-30).log() if self._gives_probabilities else output


def _as_pictures(values: Tensor) -> Tensor:
    return values.transpose(1, 2).contiguous()  # (B, T, C, bins) -> (B, C, T, bins)


def _channels_first(values: Tensor) -> Tensor:
    return _as_pictures(values.flatten(2))  # (B, T, C) -> (B, C, T)


def _channels_last(values: Tensor) -> Tensor:
    return values.flatten(2).contiguous()


def _are_probabilities(output: Tensor) -> bool:
    rows = output.flatten(1)
    return bool((rows >= 0).all() and ((rows.sum(dim=1) - 1).abs() < 1e-4).all())


def _shape_of(clips: Tensor) -> str:
    return f"(batch, {', '.join(map(str, clips.shape[1:]))})"


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
