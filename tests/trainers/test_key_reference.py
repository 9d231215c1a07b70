"""The reference of recipe keys describes each key by the docstring below its field."""

from sensemble.trainers.key_reference import reference
from sensemble.trainers.losses import Loss

OF_WEIGHT = "The term is multiplied by this in the total loss."


def test_a_key_whose_default_a_subclass_changes_keeps_its_description():
    assert f"| `triplet.weight` | `0.2` | {OF_WEIGHT} |" in reference()


def test_only_the_reference_pays_for_parsing_the_docstrings():
    assert f"| `*.weight` | `1.0` | {OF_WEIGHT} |" in reference()
    assert Loss.model_fields["weight"].description is None
