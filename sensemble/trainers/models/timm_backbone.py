"""`timm` shows a clip to any timm image network as a picture of time × bins."""

from typing import Any

import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, field_validator
from torch import Tensor, nn

from ...core.errors import SensembleError, unknown
from ..batch import Batch
from ..runtime.backbone_tuning import tune
from .base import MODELS, Inputs, Model


class Backbone(Model):
    """These options choose and configure a timm image network."""

    backbone: str
    """A timm name, such as `resnet18.a1_in1k`."""
    pretrained: bool = True
    """Start from its published weights, which are downloaded once."""
    drop_stages: NonNegativeInt = 0
    """Leave out the last stages, which cost the most and see the least on small pictures."""
    options: dict[str, Any] = {}
    """Passed to `timm.create_model`, such as `drop_path_rate`."""

    @field_validator("backbone")
    @classmethod
    def _known_to_timm(cls, name: str) -> str:
        import timm  # here, so that other models start two seconds sooner

        if not timm.is_model(name):
            raise ValueError(unknown("timm backbone", name, timm.list_models()))
        if "." in name and name not in timm.list_pretrained():
            raise ValueError(unknown("timm weights", name, timm.list_pretrained()))
        return name

    @property
    def family(self) -> str:
        return self.backbone.partition(".")[0]

    def can_replay(self, padded: bool) -> bool:
        """Only timm's own backbones replay, and none that a plug-in has registered with it."""
        from timm.models import model_entrypoint

        is_timms = model_entrypoint(self.backbone).__module__.startswith("timm.")
        return super().can_replay(padded) and is_timms

    def create(self, channels: int, size: tuple[int, int], fresh: bool) -> "PictureNetwork":
        """Create the timm network, with its pretrained weights only if it is `fresh`."""
        import timm

        options = {"in_chans": channels, "num_classes": 0, **self.options}
        if getattr(timm.get_pretrained_cfg(self.backbone), "fixed_input_size", False):
            options.setdefault("img_size", size)
        download = self.pretrained and fresh
        try:
            network = timm.create_model(self.backbone, pretrained=download, **options)
        except TypeError as error:
            raise SensembleError(f"'{self.backbone}' refuses its model.options: {error}") from error
        except Exception as error:  # the hub's client and timm raise many kinds
            if not download:
                raise
            raise SensembleError(
                f"Could not get the pretrained weights of '{self.backbone}' from huggingface.co "
                f"({type(error).__name__}). Check the connection, choose another model.backbone, "
                "or train from scratch with model.pretrained=false."
            ) from error
        return PictureNetwork(network, self.drop_stages)


@MODELS.register("timm")
class TimmBackbone(Backbone):
    """Each channel of a map is a channel of the picture. Without a map, it sees time × channels."""

    replayable = True

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        if inputs.size is None:
            raise SensembleError(
                "An image network needs clips of one size. Set features.resize to [frames, bins]."
            )
        channels = sum(sensor.shape[0] for sensor in inputs.sensors if sensor.kind == "map") or 1
        return _MapEncoder(self.create(channels, inputs.size, fresh), inputs.size)


class _MapEncoder(nn.Module):
    def __init__(self, picture_network: "PictureNetwork", size: tuple[int, int]) -> None:
        super().__init__()
        self.look, self._size = picture_network, size

    def forward(self, batch: Batch) -> Tensor:
        if maps := [batch.sensors[sensor.name] for sensor in batch.matching(["map"])]:
            return self.look(torch.cat(maps, dim=2).transpose(1, 2))
        return self.look(F.adaptive_avg_pool2d(batch.flat()[:, None], self._size))


class PictureNetwork(nn.Module):
    """This wraps a timm network, which may have lost its last stages."""

    def __init__(self, network: Any, drop_stages: int) -> None:
        super().__init__()
        self._last_stage = None
        if drop_stages:
            stages = len(getattr(network, "feature_info", ()))
            if drop_stages >= stages or not hasattr(network, "prune_intermediate_layers"):
                raise SensembleError(
                    f"This backbone cannot lose {drop_stages} of its stages. "
                    "Lower model.drop_stages, or set it to 0."
                )
            self._last_stage = [stages - 1 - drop_stages]
            network.prune_intermediate_layers(self._last_stage, prune_norm=True)
        self.network, self._layout = network, tune(network)

    def forward(self, picture: Tensor) -> Tensor:
        if self._last_stage is None:
            return self.network(picture.contiguous(memory_format=self._layout))
        return self.with_map(picture)[0]

    def with_map(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (B, C) features, and the last stage's (B, C, height, width) map."""
        picture = picture.contiguous(memory_format=self._layout)
        if not hasattr(self.network, "forward_intermediates"):
            raise SensembleError("This backbone does not show its stages. Choose another.")
        if self._last_stage is None:
            final, (features,) = self.network.forward_intermediates(picture, indices=1)
            return self.network.forward_head(final), features
        (features,) = self.network.forward_intermediates(
            picture, indices=self._last_stage, stop_early=True, intermediates_only=True
        )
        return features.mean(dim=(2, 3)), features
