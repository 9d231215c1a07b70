"""`LiveBlend` runs the stored models of a run or a blend on new clips."""

from functools import partial

import numpy as np

from sensemble.core.errors import SensembleError, listing
from sensemble.data.clips import Clips
from sensemble.ensemble.tree import Member, Node
from sensemble.platform.registered import locate, spec_of
from sensemble.platform.tracking.experiment import Experiment
from sensemble.serving.predictor import Predictor


class LiveBlend(Predictor):
    """Predicts from a workspace. Members without models can serve only the stored test clips."""

    def __init__(self, experiment: Experiment, tree: Node, origin: str) -> None:
        spec, device = spec_of(experiment, tree), "cpu"
        self._experiment, test = experiment, experiment.data.test
        self._test_digests = (
            dict(zip(test.ids.tolist(), test.digests, strict=True)) if test and test.sensors else {}
        )
        self._refusal = SensembleError(
            "These members were imported without their models, or `gc` freed those, so they cannot "
            f"predict {origin}: {listing(spec.without_models, most=20)}."
        )
        if spec.without_models and not self._test_digests:
            raise self._refusal
        if spec.committees:
            from sensemble.trainers.runtime.machine import Machine

            device = Machine.detect().device
        super().__init__(spec, partial(locate, experiment), device=device)

    def imported(self, member: Member, clips: Clips, records: object) -> np.ndarray:
        """Return a member's stored test probabilities, if these clips are the test clips."""
        if list(map(self._test_digests.get, clips.ids.tolist())) != clips.digests:
            raise self._refusal
        stored = self._experiment.member(member).predictions("test", member.folds)
        return stored.select(clips.ids).in_class_order(self.layout.heads[member.head])
