"""`run_recurrent` runs a bidirectional LSTM or GRU over padded clips."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ..scan import Tensors, scan
from .layers import Padding


def run_recurrent(network: nn.LSTM | nn.GRU, x: Tensor, padding: Padding) -> Tensor:
    """Map (B, T, C) to (B, T, 2 * hidden). The backward direction starts at each clip's end."""
    if padding.is_traced:
        return _step_by_step(network, x, padding)
    # Autocast would run cuDNN's RNNs in fp16 whatever it is asked for, and nothing scales the loss.
    with torch.autocast(x.device.type, enabled=False):
        if not padding.is_padded:
            return network(x.float())[0]
        lengths = torch.from_numpy(padding.lengths)
        packed = pack_padded_sequence(x.float(), lengths, batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(network(packed)[0], batch_first=True, total_length=x.shape[1])[0]


def _step_by_step(network: nn.LSTM | nn.GRU, x: Tensor, padding: Padding) -> Tensor:
    """Compute the same with cells, since torch's own layers are traced at one length only."""
    assert padding.mask is not None
    is_real, is_lstm = padding.mask[:, :, None], isinstance(network, nn.LSTM)

    def one_way(x: Tensor, weights: list[nn.Parameter], reverse: bool) -> Tensor:
        def step(state: Tensors, frame: Tensors) -> Tensors:
            values, is_real = frame
            if is_lstm:
                state = torch.lstm_cell(values, state, *weights)
            else:
                state = (torch.gru_cell(values, state[0], *weights),)
            return tuple(part * is_real for part in state)  # padding leaves the initial zeros

        start = tuple(x.new_zeros(x.shape[0], network.hidden_size) for _ in range(1 + is_lstm))
        return scan(step, start, (x, is_real), reverse)[0]

    weights = network.all_weights
    for forwards, backwards in zip(weights[::2], weights[1::2], strict=True):
        x = torch.cat([one_way(x, forwards, False), one_way(x, backwards, True)], dim=2)
    return x
