"""This module names the tags, metrics and artifacts that Sensemble stores in MLflow."""

import re
from collections.abc import Mapping

from sensemble.core.hashing import fingerprint
from sensemble.platform.storage import lengths
from sensemble.scoring.outputs import MAIN, Output

RECIPE_FILE, BLEND_FILE = "recipe.yaml", "blend.yaml"
EMBEDDINGS_FILE, DIFF_FILE = "embeddings.npz", "uncommitted.diff"
CROSS_FITTED = "cross-fitted"
WEIGHTS = re.compile(r"weights(-\d+)?\.safetensors")
COSTS = ("train_seconds", "latency_ms", "model_mb")
"""These metrics of a run are the sums of its folds' metrics."""
FOLD_MEAN = "mean/"
"""With this prefix, a run has the mean over its folds of the last value of each of their curves."""
OUR_METRICS = re.compile(rf"(fold_\d+|cv_mean|cv_std|oof)(/.*/.*)?|{'|'.join(COSTS)}")
OUR_FOLD_METRICS = re.compile("|".join(["score", *COSTS]))
OUR_FILES = re.compile(
    r"(outputs/[^/]+/[^/]+/)?((oof|test)(/index\.json|/probabilities\.npy)?"
    r"|plots(/(worst-classes|worst-subjects|confusions)\.svg)?)"
    rf"|outputs|{re.escape(RECIPE_FILE)}|{re.escape(EMBEDDINGS_FILE)}"
)
"""A user's artifact must not replace these files of a run, or block their folders."""
VERSION = "version."
PACKAGES = ("python", "sensemble", "torch", "timm", "numpy", "scikit-learn", "mlflow", "optuna")
"""`VERSION` and each of these name a tag with the version that a run was made with."""
_KEY = re.compile(r"(?!\.\.)(?!\.(/|$))[\w .-]+(/(?!\.\.?(/|$))[\w .-]+)*")


class Kind:
    """These are the values of `Tag.KIND`. A configuration is the parent run of some folds."""

    CONFIGURATION, FOLD, BLEND = "configuration", "fold", "blend"
    DRAFT = "draft"
    """A draft is still being created, or is being removed, and so is not listed."""


class Tag:
    """These are the names of MLflow tags. Workspaces store them, so they must not change."""

    KIND = "sensemble.kind"
    KEY = "sensemble.key"
    """This identifies the recipe of a run that Sensemble trained."""
    STATUS = "sensemble.status"
    LOCKS = "sensemble.locks"
    """This is the scope of the locks that tell whether the run is alive."""
    FINGERPRINT = "sensemble.fingerprint"
    FAMILY = "sensemble.family"
    HARDWARE = "sensemble.hardware"
    TRAINER_VERSION = "version.trainer"
    TRIAL = "sensemble.trial/"
    """There is one for each trial that used the run (see `trial_tag`), with the study's name."""
    TRIALS = "sensemble.trials"
    """Earlier releases kept the trials in this JSON list, which MLflow may have truncated."""
    ERROR, TRACEBACK = "sensemble.error", "sensemble.traceback"
    SIMULATED = "sensemble.simulated_data"
    STOPPED_ON_VALIDATION = "sensemble.stopped_on_validation"
    CV_RUN = "sensemble.cv_twin"
    """On a refit, this is the id of the CV run that its score comes from."""
    REFITTED = "sensemble.refitted"
    """This is set once the refit's weights and test predictions are stored."""
    TEACHER = "sensemble.teacher"
    """This identifies a soft-label teacher, and is set once its predictions are stored."""
    TOTALS = "sensemble.totals"
    """This holds the summed costs as JSON. Unlike a metric, it changes with the fold's tag."""
    FILE = "sensemble.file/"
    """This prefix starts the tag that holds an artifact's checksum. See `file_tag`."""
    COMMAND, CHANGED_FILES = "sensemble.command", "sensemble.changed_files"
    COMMIT = "mlflow.source.git.commit"
    EDITED = "sensemble.edited"
    """This changes with the user's tags and note, so that a listing knows to read them again."""
    RENAMED_FROM = "sensemble.renamed_from"
    """This is the name before the last `rename`, which the run may take back."""
    LEAST_VERSION = "sensemble.least_version"
    """On a run that moved from another store, this is the `NAME@VERSION` that it had there."""
    PROMOTED_RUN = "sensemble.promoted_run"
    """On a blend of one that `promote` saved, this is the id of the run that was promoted."""
    REMOVED_AS = "sensemble.removed_as"
    """On a draft that is being removed, this is the name by which that was asked for."""
    LAST_REMOVED = "sensemble.last_removed"
    """On the last draft that an `rm` hides and deletes, this is a hash of all that it was given."""
    FREED = "sensemble.weights_freed"
    ORIGIN = "sensemble.origin"
    """On a pulled run or blend, this is its run id in the workspace that made it."""
    UNTRUSTED = "sensemble.untrusted_plugins"
    """This marks a run whose plug-ins came from elsewhere. Only a local store relies on it."""
    PARENT, RUN_NAME, NOTE = "mlflow.parentRunId", "mlflow.runName", "mlflow.note.content"
    PLACE = "sensemble.place"
    """On a fold's run, this names the parent's tag that will point to it."""

    # Each output has its own of these, named by `keyed`.
    FOLD_RUN = "sensemble.fold."
    """This prefix and a fold's index name the tag set last. A fold without it does not count."""
    FOLD_SCORE = "sensemble.score."
    """With a fold's index, this holds its score, since other loggers may overwrite a metric."""
    OOF = "sensemble.oof"
    """This is the score over all the rows of the finished folds."""
    COMPLETE = "sensemble.complete"
    """This is set once the parent run holds the predictions of all the folds."""
    TEST = "sensemble.test"
    """This is `folds` if each fold has test predictions, or `whole` if the run has one set."""
    UNVERIFIED = "sensemble.unverified_folds"

    # These are set on experiments and model versions.
    IDENTITY = "sensemble.identity"
    EXPERIMENT = "sensemble.experiment"
    PROMOTION = "sensemble.promotion/"
    """This prefix and a number name an experiment's tag for each change of its champion."""
    NAME = "sensemble.name"
    """This is the name that Sensemble gave, which survives a rename in MLflow. Runs have it too."""


def keyed(name: str, output: Output) -> str:
    """Return the name of a tag, metric or artifact folder for one output."""
    return name if output == MAIN else f"{name}/{output.view}/{output.head}"


def fold_tag(fold: int, output: Output) -> str:
    """Return the name of the parent's tag that points to a fold's run."""
    return keyed(f"{Tag.FOLD_RUN}{fold}", output)


def is_valid_key(name: str) -> bool:
    """Return whether MLflow accepts this name for a tag or a metric, on every system."""
    return len(name) <= lengths.KEY and _KEY.fullmatch(name) is not None


def file_tag(name: str) -> str:
    """Return the name of an artifact's tag. It has the path, or its hash if MLflow would refuse."""
    return Tag.FILE + (name if is_valid_key(Tag.FILE + name) else fingerprint(name))


def file_tags(checksums: Mapping[str, str]) -> dict[str, str]:
    """Return the tags for artifacts' checksums. A path that is not in the name follows the sum."""
    return {
        file_tag(name): checksum if file_tag(name) == Tag.FILE + name else f"{checksum} {name}"
        for name, checksum in checksums.items()
    }


def trial_tag(study: str, number: int) -> str:
    """Return a trial's tag. The study's name is hashed, as tags forbid some characters."""
    return f"{Tag.TRIAL}{fingerprint(study)}/{number}"


def split_folder(split: str, output: Output) -> str:
    """Return the artifact folder of an output's `oof` or `test` predictions."""
    return split if output == MAIN else f"{keyed('outputs', output)}/{split}"


def weights_file(number: int) -> str:
    """Return the name of a fold's weights file. There is one for each seed."""
    return f"weights-{number}.safetensors" if number else "weights.safetensors"
