"""`PortableBlend` keeps a blend's files in memory, so that it outlives its workspace."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sensemble.platform.registered import locate, spec_of
from sensemble.platform.tracking.experiment import Experiment
from sensemble.platform.tracking.records import SavedBlend
from sensemble.serving.predictor import Predictor
from sensemble.serving.spec import SPEC_FILE


class PortableBlend:
    """Holds the files that an export would have. A copy or a pickle has only their bytes."""

    def __init__(self, experiment: Experiment, blend: SavedBlend) -> None:
        spec = spec_of(experiment, blend.tree)
        self._files = {
            name: locate(experiment, name).read_bytes()
            for models in spec.committees.values()
            for name in (models.recipe, *models.weights)
        }
        with TemporaryDirectory() as folder:
            spec.save(Path(folder))
            self._files[SPEC_FILE] = Path(folder, SPEC_FILE).read_bytes()

    @cached_property
    def predictor(self) -> Predictor:
        """The loaded models, which flag clips that are unlike the training data but refuse none."""
        from sensemble.trainers.runtime.machine import Machine

        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self._files.items():
                (file := Path(folder, name)).parent.mkdir(exist_ok=True)
                file.write_bytes(content)
            return Predictor.load(folder, device=Machine.detect().device, insist=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"_files": self._files}
