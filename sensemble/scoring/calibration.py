"""A temperature makes probabilities as confident as they are right. This fits and applies one."""

import numpy as np

COLDEST, HOTTEST = 0.25, 4.0
_DOUBT_WHEN_SHARPENING = 0.02
"""New clips are often harder than out-of-fold ones, so sharpening expects this many more errors."""
_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 2**17, 1_000, 10_000
_HALVINGS = 10
_BINS = 10


def tempered(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    """Raise (rows, classes) probabilities to the power 1 / temperature, and renormalise them.

    A zero stays zero, and each row keeps its top class.
    """
    top = probabilities.max(axis=1, keepdims=True)
    powers = np.divide(probabilities, top, dtype=np.float32)
    powers **= np.float32(1 / temperature)
    total = powers.sum(axis=1, keepdims=True)
    powers /= total
    # Rounding must not lift a close second into a tie with the top class.
    return np.minimum(powers, np.nextafter(1 / total, 0), out=powers, where=probabilities < top)


def sample_to_fit(rows: np.ndarray, classes: int) -> np.ndarray:
    """Return the rows, or a seeded sample of them if one number needs far fewer."""
    most = min(max(_SAMPLE_CELLS // classes, _FEWEST_SAMPLED), _MOST_SAMPLED)
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def fit_temperature(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Find the temperature, within its bounds, that gives the lowest log loss on smoothed labels.

    As in Platt scaling, n rows count as one more right and one more wrong. Without that, a perfect
    score would ask for certainty.
    """
    is_possible, doubt = probabilities > 0, 1 / (len(labels) + 2)
    logs = np.log(probabilities, out=np.zeros_like(probabilities), where=is_possible)

    def expected_log(distribution: np.ndarray) -> float:
        return float(np.einsum("rk,rk->r", distribution, logs).mean(dtype=np.float64))

    # The loss is convex in 1 / temperature, and is lowest where these two expectations agree.
    as_it_is = expected_log(probabilities)
    if (wanted := expected_log(_smoothed(labels, probabilities, doubt))) < as_it_is:
        low, high = 1.0, HOTTEST
    else:
        wanted = expected_log(_smoothed(labels, probabilities, max(doubt, _DOUBT_WHEN_SHARPENING)))
        if wanted <= as_it_is:
            return 1.0
        low, high = COLDEST, 1.0
    exponents = np.where(is_possible, logs, -np.inf)
    for _ in range(_HALVINGS):
        middle = (low * high) ** 0.5
        powers = np.exp(exponents * np.float32(1 / middle))
        expected = np.einsum("rk,rk->r", powers, logs) / powers.sum(axis=1)
        is_too_cold = expected.mean(dtype=np.float64) > wanted
        low, high = (middle, high) if is_too_cold else (low, middle)
    return round((low * high) ** 0.5, 3)


def _smoothed(labels: np.ndarray, probabilities: np.ndarray, doubt: float) -> np.ndarray:
    """Make one-hot targets, and move the share `doubt` of each to the classes likeliest to win it.

    A class with no probability gets no target, since no temperature can give it any.
    """
    rows, targets = np.arange(len(labels)), probabilities.astype(np.float64)
    targets[rows, labels] = 0
    targets *= doubt / targets.sum(axis=1, keepdims=True).clip(min=1e-300)
    targets[rows, labels] = (1 - doubt) * (probabilities[rows, labels] > 0)
    return targets / targets.sum(axis=1, keepdims=True)


def calibration_error(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean gap between the top class's probability and its accuracy, over equal bins."""
    decisions = probabilities.argmax(axis=1)
    confidence = probabilities[np.arange(len(labels)), decisions].astype(np.float64)
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - (decisions == labels))).sum() / len(labels))
