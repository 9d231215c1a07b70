"""This module tunes a blend's weights with Optuna."""

import numpy as np

from .mixtures import Mixtures
from .pool import Pool

TRIALS = 100


def tuned_weights(pool: Pool, members: list[int], rows: np.ndarray) -> np.ndarray:
    """Search for the best-scoring weights, starting from equal ones, which win any tie."""
    if len(members) == 1:
        return np.ones(1)
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    mixtures, names = Mixtures(pool, members, rows), [str(member) for member in members]

    def gain(trial: optuna.Trial) -> float:
        # Never quite 0, because a member may be alone on some rows.
        weights = np.array([[trial.suggest_float(name, 1e-3, 1) for name in names]])
        return pool.data.metric.oriented(float(mixtures.scores(weights)[0]))

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial(dict.fromkeys(names, 0.5))
    study.optimize(gain, n_trials=TRIALS)
    return np.array([study.best_params[name] for name in names])
