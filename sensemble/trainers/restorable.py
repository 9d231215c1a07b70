"""Checks that a plug-in's model is all in its weights, so that its stored copy predicts alike."""

import numpy as np
import torch
from torch import Tensor, nn

from ..core.errors import SensembleError, listing
from ..data.dataset import Dataset
from .classifier import Classifier

_CLIPS, _TOLERANCE = 4, 2e-3


def require_restorable(model: Classifier, data: Dataset) -> None:
    """Build the model anew, give it the weights, and compare what the two predict."""
    device, rows = model.pipeline.device, np.arange(min(_CLIPS, len(data)))
    was_training = model.training

    def predicted(classifier: Classifier) -> np.ndarray:
        torch.manual_seed(0)  # in case it draws random numbers even as it predicts
        return classifier.predict(data.clips, rows).probabilities[model.recipe.target]

    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(2**40 + 1)  # unlike any seed that the model was built with
        restored = Classifier(model.recipe, data, fresh=False).to(device)
        restored.load_state_dict(model.state_dict())
        is_alike = np.allclose(predicted(model), predicted(restored), 0, _TOLERANCE, True)
    model.train(was_training)
    if not is_alike:
        suspects = _unregistered(model.encoder)
        raise SensembleError(
            f"'{model.recipe.model.family}' would predict differently once it is stored, because "
            "its weights are not all that it depends on."
            + (f" Look at: {listing(suspects)}." if suspects else "")
            + " Keep lists of layers in `nn.ModuleList`, and tensors in `nn.Parameter` or "
            "`register_buffer`."
        )


def _unregistered(network: nn.Module) -> list[str]:
    """Name the attributes that hold layers or arrays which torch neither trains nor saves."""

    def holds_state(value: object) -> bool:
        if isinstance(value, list | tuple | dict):
            return any(map(holds_state, value.values() if isinstance(value, dict) else value))
        return isinstance(value, nn.Module | Tensor | np.ndarray)

    return [
        f"{type(module).__name__}.{name}"
        for module in network.modules()
        for name, value in vars(module).items()
        if name not in ("_modules", "_parameters", "_buffers") and holds_state(value)
    ]
