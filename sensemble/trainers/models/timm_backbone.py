"""Any image network of timm, looking at a clip as a picture of time × bins."""

from typing import Any

import timm
import torch
from pydantic import NonNegativeInt, field_validator
from torch import Tensor, nn

from sensemble.core.errors import SensembleError, unknown
from sensemble.trainers.batch import Batch
from sensemble.trainers.models.base import MODELS, Inputs, Model


@MODELS.register("timm")
class TimmBackbone(Model):
    """A timm image network. Each channel of a map is a channel of the picture."""

    backbone: str
    pretrained: bool = True
    drop_stages: NonNegativeInt = 0
    """Leave out the last stages, which cost the most and see the least on small pictures."""
    options: dict[str, Any] = {}
    """Passed to `timm.create_model`, such as `drop_path_rate`."""

    @field_validator("backbone")
    @classmethod
    def _known_to_timm(cls, name: str) -> str:
        if not timm.is_model(name):
            raise ValueError(unknown("timm backbone", name, timm.list_models()))
        if "." in name and name not in timm.list_pretrained():
            raise ValueError(unknown("timm weights", name, timm.list_pretrained()))
        return name

    @property
    def family(self) -> str:
        return self.backbone.partition(".")[0]

    def build(self, inputs: Inputs, fresh: bool) -> nn.Module:
        channels, size = _picture_shape(inputs)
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
        return _PictureEncoder(network, self.drop_stages)


class _PictureEncoder(nn.Module):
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
        self.network = network.to(memory_format=torch.channels_last)

    def forward(self, batch: Batch) -> Tensor:
        maps = [values for name, values in batch.sensors.items() if batch.kinds[name] == "map"]
        if maps:
            picture = torch.cat(maps, dim=2).transpose(1, 2)
        else:
            picture = torch.cat([values.flatten(2) for values in batch.sensors.values()], 2)[
                :, None
            ]
        picture = picture.contiguous(memory_format=torch.channels_last)
        if self._last_stage is None:
            return self.network(picture)
        (features,) = self.network.forward_intermediates(
            picture, indices=self._last_stage, stop_early=True, intermediates_only=True
        )
        return features.mean(dim=(2, 3))


def _picture_shape(inputs: Inputs) -> tuple[int, tuple[int, int]]:
    """Channels, and height and width. Without a map, the picture is time × channels."""
    if inputs.frames is None:
        raise SensembleError(
            "An image network needs clips of one size. Set features.resize to [frames, bins]."
        )
    if maps := [sensor for sensor in inputs.sensors if sensor.kind == "map"]:
        return sum(sensor.shape[0] for sensor in maps), (inputs.frames, maps[0].shape[1])
    return 1, (inputs.frames, sum(sensor.shape[0] for sensor in inputs.sensors))
