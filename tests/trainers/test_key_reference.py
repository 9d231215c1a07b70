"""The reference of recipe keys describes each key by the docstring below its field."""

from sensemble.trainers.key_reference import reference

OF_WEIGHT = "The term is multiplied by this in the total loss."


def test_a_key_whose_default_a_subclass_changes_keeps_its_description():
    assert f"| `triplet.weight` | `0.2` | {OF_WEIGHT} |" in reference()
