"""The names under which things stand in MLflow."""

import re

from sensemble.core.hashing import fingerprint
from sensemble.scoring.outputs import MAIN, Output

RECIPE_FILE, BLEND_FILE = "recipe.yaml", "blend.yaml"
EMBEDDINGS_FILE = "embeddings.npz"
CROSS_FITTED = "cross-fitted"
WEIGHTS = re.compile(r"weights(-\d+)?\.safetensors")
COSTS = ("train_seconds", "latency_ms", "model_mb")
"""The metrics of a fold that add up to its run's."""


class Kind:
    CONFIGURATION, FOLD, BLEND = "configuration", "fold", "blend"
    DRAFT = "draft"
    """A configuration that is not yet described, and so is not listed."""


class Tag:
    KIND = "sensemble.kind"
    KEY = "sensemble.key"
    """Identifies the recipe of a run that our trainer made."""
    STATUS = "sensemble.status"
    LOCKS = "sensemble.locks"
    """Whose locks tell whether the run is alive."""
    FINGERPRINT = "sensemble.fingerprint"
    FAMILY = "sensemble.family"
    HARDWARE = "sensemble.hardware"
    TRAINER_VERSION = "version.trainer"
    TRIAL = "sensemble.trial/"
    """One for each trial that asked for the run: see `trial_tag`. It holds the study's name."""
    TRIALS = "sensemble.trials"
    """The JSON list in which earlier releases kept them, and which MLflow may have cut short."""
    ERROR, TRACEBACK = "sensemble.error", "sensemble.traceback"
    SIMULATED = "sensemble.simulated_data"
    STOPPED_ON_VALIDATION = "sensemble.stopped_on_validation"
    CV_TWIN = "sensemble.cv_twin"
    """Of a refit: the run whose folds gave it its score."""
    REFITTED = "sensemble.refitted"
    """Set once the refit's own weights and test predictions are stored."""
    TEACHER = "sensemble.teacher"
    """Identifies a soft-label teacher, and is set once its predictions are stored."""
    TOTALS = "sensemble.totals"
    """Summed costs, as JSON. Unlike metrics, tags change together with a fold's."""
    FILE = "sensemble.file/"
    """Followed by an artifact's path, and holds its checksum."""
    FREED = "sensemble.weights_freed"
    ORIGIN = "sensemble.origin"
    """Of what was pulled: its run id where it was made."""
    UNTRUSTED = "sensemble.untrusted_plugins"
    """Of a run whose plug-ins came from elsewhere. Only a workspace's own store relies on it."""
    PARENT, RUN_NAME, NOTE = "mlflow.parentRunId", "mlflow.runName", "mlflow.note.content"
    PLACE = "sensemble.place"
    """Of a fold's run: the parent's tag that will point to it."""

    # Each output has its own of these, named by `keyed`.
    FOLD_RUN = "sensemble.fold."
    """Followed by a fold's number, and set last: a fold without it does not count."""
    OOF = "sensemble.oof"
    """The score of the finished folds' rows pooled."""
    COMPLETE = "sensemble.complete"
    """Set once the parent run holds the predictions of all the folds."""
    TEST = "sensemble.test"
    """`folds` where each fold has test predictions, `whole` where the run has one set."""
    UNVERIFIED = "sensemble.unverified_folds"

    # Of experiments and model versions.
    IDENTITY = "sensemble.identity"
    EXPERIMENT = "sensemble.experiment"
    NAME = "sensemble.name"
    """Of runs too: the name that Sensemble gave, which a rename in MLflow leaves alone."""


def keyed(name: str, output: Output) -> str:
    """The name of an output's own tag, metric or artifact folder."""
    return name if output == MAIN else f"{name}/{output.view}/{output.head}"


def fold_tag(fold: int, output: Output) -> str:
    return keyed(f"{Tag.FOLD_RUN}{fold}", output)


def trial_tag(study: str, number: int) -> str:
    """A study's name may hold characters that a tag's may not."""
    return f"{Tag.TRIAL}{fingerprint(study)}/{number}"


def split_folder(split: str, output: Output) -> str:
    return split if output == MAIN else f"{keyed('outputs', output)}/{split}"


def weights_file(number: int) -> str:
    """A fold has one for each seed."""
    return f"weights-{number}.safetensors" if number else "weights.safetensors"
