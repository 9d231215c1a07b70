"""`StudyResult` and `Trial` describe a study's outcome to its user."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

import optuna

from sensemble.core.errors import counted
from sensemble.core.notebook import MOST_ROWS, html_card, html_table
from sensemble.ensemble.blend import Scores
from sensemble.platform.tracking.records import Run
from sensemble.scoring.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd

_FEWEST_FOR_IMPORTANCE = 5


@dataclass(frozen=True)
class Trial:
    """Describes one set of values that a study tried, and how it scored.

    Attributes:
        number: The trial's position in the study, counted from 0.
        state: Optuna's name for its state: "COMPLETE", "PRUNED", "FAIL" or "RUNNING". A pruned
            or failed trial is "COMPLETE" once `Workspace.train` has completed its run.
        params: The value of each searched recipe key, or of each parameter that it suggested.
        run: The trial's run, or None if it failed before it had one or the run was deleted.
        fold_scores: The score of each of its folds, by the fold's index. They include those
            that `Workspace.train` added to its run later.
        error: Why the trial failed, or None.
        drawn: Optuna's record of the trial, which does not change when its run is completed.
        status: Its state in the words of a run's `status`: "complete", "pruned", "failed",
            "running", or "interrupted" if no process is running its study.
    """

    number: int
    state: str
    params: dict[str, Any]
    run: Run | None
    fold_scores: dict[int, float]
    error: str | None
    drawn: optuna.trial.FrozenTrial = field(repr=False, compare=False)
    status: str

    @property
    def folds(self) -> list[float]:
        """The values of `fold_scores`, in order of fold."""
        return list(self.fold_scores.values())

    @property
    def score(self) -> float | None:
        """The mean of its folds' scores, which for a complete trial is its CV score, or None."""
        return fmean(self.folds) if self.folds else None

    def summary(self) -> dict[str, Any]:
        """Describe the trial in values that JSON can hold.

        Returns:
            Its `number`, `state`, `status`, `params`, `folds` and `error`, and its run's `name` and
            `run_id`.
        """
        return {
            "number": self.number,
            "state": self.state,
            "status": self.status,
            "params": self.params,
            "folds": self.folds,
            "name": self.run and self.run.name,
            "run_id": self.run and self.run.run_id,
            "error": self.error,
        }


@dataclass(frozen=True, repr=False)
class StudyResult:
    """Describes a study at the moment when it was read.

    `Workspace.search` and `Workspace.study` return it.

    Attributes:
        name: The study's name.
        trials: Every trial, in order of number.
        best: The run of the best complete trial, or None if no trial is complete. Trials whose
            runs were deleted do not count.
        scores: The scores of picking that trial, or None. Their `estimate` is corrected for the
            pick, by repeating it without each fold and scoring on that fold.
        fits_saved: How many folds the pruned trials still lack.
        total: How many trials the study was last asked to reach.
        is_running: Whether a process was running the study.
    """

    name: str
    trials: list[Trial]
    best: Run | None
    scores: Scores | None
    fits_saved: int
    total: int
    is_running: bool

    @property
    def keys(self) -> list[str]:
        """The recipe keys or parameters that the trials searched, such as "optimizer.lr"."""
        return list(dict.fromkeys(key for trial in self.trials for key in trial.params))

    @property
    def best_trial(self) -> Trial | None:
        """The trial whose run is `best`, or None if no trial is complete."""
        complete = (trial for trial in self.trials if trial.state == "COMPLETE" and trial.run)
        return next((trial for trial in complete if trial.run is self.best), None)

    @property
    def best_params(self) -> dict[str, Any]:
        """The values of `best_trial`, with their own types. It is empty if there is none."""
        return dict(self.best_trial.params) if self.best_trial else {}

    @property
    def tally(self) -> str:
        """How many trials have each `status`, as in "4 complete, 1 pruned, 2 failed"."""
        counts = Counter(trial.status for trial in self.trials)
        return ", ".join(f"{count} {status}" for status, count in counts.items()) or "no trials"

    @property
    def failure(self) -> str | None:
        """A message with the first cause if the study has ended with only failures, or None."""
        if self.is_running or {trial.status for trial in self.trials} != {"failed"}:
            return None
        return f"Every trial failed. Trial 0: {self.trials[0].error}"

    def best_so_far(self, metric: Metric) -> list[tuple[int, float]]:
        """Trace how the best CV score improved over the study.

        Args:
            metric: The dataset's `metric`, which says whether higher is better.

        Returns:
            Pairs of a trial's number and the best CV score up to that trial, from the first
            complete trial on.
        """
        path, scores = [], []
        for trial in self.trials:
            if trial.state == "COMPLETE" and trial.score is not None:
                scores.append(trial.score)
            if scores:
                path.append((trial.number, max(scores, key=metric.oriented)))
        return path

    def importance(self) -> dict[str, float]:
        """Estimate how much each searched key matters, with Optuna's fANOVA.

        It explains the score on fold 0, which pruned trials have too. A parameter that only some
        trials suggest is left out.

        Returns:
            Each key's share of the importance, largest first. It is empty until five trials have
            a score and those scores differ.
        """
        scored = [trial for trial in self.trials if 0 in trial.fold_scores]
        if len(scored) < _FEWEST_FOR_IMPORTANCE or len({trial.folds[0] for trial in scored}) < 2:
            return {}
        study = optuna.create_study()
        study.add_trials(
            optuna.trial.create_trial(
                params=trial.drawn.params,
                distributions=trial.drawn.distributions,
                value=trial.folds[0],
            )
            for trial in scored
        )
        evaluator = optuna.importance.FanovaImportanceEvaluator(n_trees=32, seed=0)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)

    def summary(self) -> dict[str, Any]:
        """Describe the study in values that JSON can hold.

        Returns:
            The name of the `study`, the name of its `best` run, that pick's `estimate` and
            `interval`, `fits_saved`, and the summary of each of its `trials`.
        """
        return {
            "study": self.name,
            "best": self.best and self.best.name,
            "estimate": self.scores and self.scores.estimate,
            "interval": self.scores and self.scores.interval,
            "fits_saved": self.fits_saved,
            "trials": [trial.summary() for trial in self.trials],
        }

    def to_frame(self) -> "pd.DataFrame":
        """Convert the trials to a DataFrame.

        Returns:
            A row for each trial, indexed by `trial`. The columns are `state`, `score`, the number
            of `folds`, the name of its `run`, `error`, and one for each of `keys`. A key with the
            name of another column is called `params.KEY`.
        """
        import pandas as pd

        header, rows = self._table(self.trials)
        return pd.DataFrame(rows, columns=header).set_index("trial")

    def __repr__(self) -> str:
        best = f"; best {self.best.name}, cv {self.best.cv:.4f}" if self.best else ""
        corrected = f" ({self.scores.estimate:.4f} corrected)" if self.scores else ""
        return f"<StudyResult {self.name}: {self.tally}{best}{corrected}>"

    def _repr_html_(self) -> str:
        facts: dict[str, object] = {"trials": self.tally}
        if self.best and self.scores:
            facts |= {
                "best": f"{self.best.name}, cv {self.best.cv:.4f}",
                "its values": ", ".join(
                    f"{key}={value_text(value)}" for key, value in self.best_params.items()
                ),
                "corrected for that pick": self.scores.estimate,
                "95% interval": self.scores.interval_text,
                "always guessing": self.scores.baseline_text,
            }
        facts["pruning saved"] = counted(self.fits_saved, "fit")
        header, rows = self._table(self.trials[:MOST_ROWS], value_text)
        return html_card(f"Study {self.name}", facts, html_table(header, rows, len(self.trials)))

    def _table(
        self, trials: Sequence[Trial], shown: Callable[[Any], object] = lambda value: value
    ) -> tuple[list[str], list[list[object]]]:
        header, keys = ["trial", "state", "score", "folds", "run", "error"], self.keys
        rows: list[list[object]] = [
            [
                *(trial.number, trial.state, trial.score, len(trial.folds)),
                *(trial.run and trial.run.name, trial.error),
                *(shown(trial.params[key]) if key in trial.params else None for key in keys),
            ]
            for trial in trials
        ]
        return header + [f"params.{key}" if key in header else key for key in keys], rows


def value_text(value: object) -> str:
    """Format a searched value, with three significant digits for a float."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)
