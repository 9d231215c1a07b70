"""`shapelets` looks for pieces of the training clips, after RDST (Guillaume, Vrain and Elloumi)."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..batch import Batch
from .base import MODELS, Inputs
from .frozen import DilatedModel, FixedFeatures, random_mixes, visited

_TAPS = 11
_MOST_CHANNELS = 3
_FLAT = 1e-3
"""A piece whose spread is below this, in standard deviations of the data, counts as flat."""
_CLOSE = 0.05, 0.1
"""A match is as close as a share in this range of the pieces of the shapelet's own clip."""
_STEEPNESS = 10


@MODELS.register("shapelets")
class Shapelets(DilatedModel):
    """It measures how closely and how often a clip matches each of many random pieces."""

    clips_to_draw_from = 256
    shapelets: PositiveInt = 128
    """For each dilation, this many are compared by shape alone, and as many with their level."""
    dilations: PositiveInt = 16
    """From 1 up to the one whose shapelets cover `span`."""
    places: PositiveInt | None = 256
    """To save time, a wide shapelet skips frames, but still visits this many places of `span`."""

    def build_features(self, inputs: Inputs) -> FixedFeatures:
        return _Matches(self, inputs)


class _Matches(FixedFeatures):
    def __init__(self, options: Shapelets, inputs: Inputs) -> None:
        super().__init__()
        scales = options.dilations_and_strides(_TAPS, inputs)
        self.banks = nn.ModuleList(
            _Bank(inputs.channels, options.shapelets, *scale, by_shape)
            for scale in scales
            for by_shape in (True, False)
        )

    def draw(self, batch: Batch) -> None:
        x = batch.flat()
        for bank in self.banks:
            assert isinstance(bank, _Bank)
            bank.draw(x, batch.device_lengths)

    def features(self, batch: Batch) -> Tensor:
        x = batch.flat()
        return torch.cat([bank(x, batch.device_lengths) for bank in self.banks], dim=1)


class _Bank(nn.Module):
    """Holds K shapelets of one dilation, each of D values. A clip has S pieces."""

    mix: Tensor
    shapelets: Tensor
    reach: Tensor

    def __init__(
        self, channels: int, count: int, dilation: int, stride: int, by_shape: bool
    ) -> None:
        super().__init__()
        self._dilation, self._stride, self._by_shape = dilation, stride, by_shape
        is_few = channels <= _MOST_CHANNELS
        mix = torch.eye(channels) if is_few else random_mixes(channels, _MOST_CHANNELS)
        self.register_buffer("mix", mix)
        self.register_buffer("shapelets", torch.randn(count, _TAPS * mix.shape[1]))
        self.register_buffer("reach", torch.ones(count))

    def draw(self, x: Tensor, lengths: Tensor) -> None:
        """Take each shapelet from a random clip, and set how far from it a match may be."""
        count, device = len(self.reach), x.device
        clips = torch.randint(len(x), (count,), device=device)
        pieces, real = self._pieces((x @ self.mix)[clips], lengths[clips])
        places, shares = torch.rand(2, count, device=device)
        each, steps = torch.arange(count, device=device), real.sum(dim=1)
        self.shapelets.copy_(pieces[each, (places * steps).long()])
        distances = (pieces - self.shapelets[:, None]).square().sum(dim=2)
        nearest_first = distances.masked_fill(real == 0, torch.inf).sort(dim=1).values
        ranks = (steps * (_CLOSE[0] + shares * (_CLOSE[1] - _CLOSE[0]))).ceil().minimum(steps - 1)
        self.reach.copy_(nearest_first[each, ranks.long()] + _FLAT)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        pieces, real = self._pieces(x @ self.mix, lengths)
        # One product gives (B, S, K) squared distances, in units of each shapelet's reach.
        ones, own = torch.ones_like(real)[..., None], self.shapelets.square().sum(1, keepdim=True)
        terms = torch.cat([pieces, pieces.square().sum(dim=2, keepdim=True), ones], dim=2)
        factors = torch.cat([-2 * self.shapelets, torch.ones_like(own), own], dim=1)
        distances = terms @ (factors.T / self.reach)
        nearest = (distances.amin(dim=1) * self.reach).clamp(min=0).add(_FLAT).sqrt()
        # A steep ramp, so that a rounding error cannot flip a count.
        misses = distances.clamp_(1 - 1 / _STEEPNESS, 1)
        share = (real / real.sum(dim=1, keepdim=True))[:, None] @ misses
        return torch.cat([nearest, _STEEPNESS * (1 - share[:, 0])], dim=1)

    def _pieces(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Cut (B, S, D) pieces, and mark the real ones. Those on padding repeat the first."""
        device, last = x.device, lengths[:, None] - 1
        centres = visited(x.shape[1], self._stride, device)
        real = centres <= last  # (B, S)
        taps = self._dilation * (torch.arange(_TAPS, device=device) - _TAPS // 2)
        frames = ((centres * real)[..., None] + taps).clamp(min=0).minimum(last[..., None])
        starts = x.shape[1] * torch.arange(x.shape[0], device=device)[:, None, None]
        pieces = nn.functional.embedding(frames + starts, x.flatten(0, 1))  # (B, S, taps, C)
        if self._by_shape:
            pieces = pieces - pieces.mean(dim=2, keepdim=True)
            pieces = pieces / (pieces.square().mean(dim=(2, 3), keepdim=True).sqrt() + _FLAT)
        return pieces.flatten(2), real.float()
