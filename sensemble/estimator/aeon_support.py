"""Lets aeon take an estimator for one of its own, although aeon need not be installed.

aeon's pipelines and ensembles refuse to give any other estimator several channels, missing values
or clips of unequal length.
"""

from contextlib import suppress
from typing import Any

_TAGS = {
    "capability:univariate": True,
    "capability:multivariate": True,
    "capability:unequal_length": True,
    "capability:missing_values": True,
    "capability:train_estimate": False,
    "non_deterministic": True,
}


class AeonTags:
    """Answers aeon's questions about the data that a classifier takes."""

    def get_tag(
        self, tag_name: str, raise_error: bool = True, tag_value_default: Any = None
    ) -> Any:
        """Look up one of aeon's tags.

        Args:
            tag_name: A tag such as `capability:multivariate`.
            raise_error: Whether an unknown tag is a ValueError.
            tag_value_default: What an unknown tag gives otherwise.

        Returns:
            The tag's value.
        """
        if raise_error and tag_name not in _TAGS:
            raise ValueError(f"Tag with name {tag_name} could not be found.")
        return _TAGS.get(tag_name, tag_value_default)


with suppress(ImportError):
    from aeon.classification.base import BaseClassifier

    BaseClassifier.register(AeonTags)
